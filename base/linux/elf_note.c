#include "base/linux/elf_note.h"

#include <link.h>
#include <stddef.h>
#include <string.h>

struct note {
    ElfW(Nhdr) header;
    char name[8];
    int32_t distance; /* from this field */
};

struct search {
    struct note wanted;
    void (*visit)(void *context, uintptr_t target);
    void *context;
};

static void search_segment(const struct search *search, const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(struct note) <= size; at += 4) {
        if (memcmp(notes + at, &search->wanted, offsetof(struct note, distance)) != 0)
            continue;
        const int32_t *distance = &((const struct note *)(notes + at))->distance;
        search->visit(search->context, (uintptr_t)distance + (uintptr_t)*distance);
    }
}

static int search_module(struct dl_phdr_info *module, size_t size, void *search)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && segment->p_vaddr != 0)
            search_segment(search, (const char *)(module->dlpi_addr + segment->p_vaddr),
                           segment->p_memsz);
    }
    return 0;
}

void rp_elf_note_visit(uint32_t type, void (*visit)(void *context, uintptr_t target), void *context)
{
    struct search search = {{{8, 4, type}, "rumprof", 0}, visit, context};
    dl_iterate_phdr(search_module, &search);
}
