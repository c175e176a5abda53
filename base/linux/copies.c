#include "base/copies.h"

#include "base/linux/elf_note.h"

void rp_copies_visit(enum rp_copy_function function,
                     void (*visit)(void *context, uintptr_t address), void *context)
{
    static const uint32_t notes[RP_COPY_FUNCTION_COUNT] = {RP_NOTE_APP_IDENTITY,
                                                           RP_NOTE_APP_OPTIONS};
    rp_elf_note_visit(notes[function], visit, context);
}
