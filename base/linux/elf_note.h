/*
 * Finds rumprof's ELF notes in the loaded modules. Each holds the distance to something in its own
 * module, so that copies of the libraries find each other whatever is exported. They ask as they
 * start, on the app's thread.
 */
#ifndef RP_BASE_LINUX_ELF_NOTE_H
#define RP_BASE_LINUX_ELF_NOTE_H

#include <stdint.h>

/* Every release must keep these notes as they are. */
#define RP_NOTE_ACTIVE_FLAG 1
#define RP_NOTE_APP_IDENTITY 2
#define RP_NOTE_DISMISS_STUB 3 /* a function: void (bool is_consent_denied) */
#define RP_NOTE_APP_OPTIONS 4  /* rp_app_options_visit */

#define RP_NOTE_TEXT(number) #number
#define RP_NOTE_DEFINE(type, symbol)                                                               \
    __asm__(".pushsection .note.rumprof, \"a\", %note\n"                                           \
            ".balign 4\n"                                                                          \
            ".long 8, 4, " RP_NOTE_TEXT(type) "\n"                                                 \
                                              ".asciz \"rumprof\"\n"                               \
                                              ".long " #symbol " - .\n"                            \
                                              ".popsection")

/* `visit` runs under the loader's lock. */
void rp_elf_note_visit(uint32_t type, void (*visit)(void *context, uintptr_t target),
                       void *context);

#endif
