/* Each copy has an ELF note that points at its flag, so others find it whatever is exported. */
#include "sdk/host/single_instance.h"

#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Every release must keep this note as it is. */
struct note {
    ElfW(Nhdr) header;
    char name[8];
    int32_t flag_distance; /* from this field */
};

__attribute__((used)) _Atomic int32_t rp_copy_is_active;

__asm__(".pushsection .note.rumprof, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, 1\n"
        ".asciz \"rumprof\"\n"
        ".long rp_copy_is_active - .\n"
        ".popsection");

static bool marks_other_active_copy(const char *notes, size_t size)
{
    static const struct note ours = {{8, 4, 1}, "rumprof", 0};
    for (size_t at = 0; at + sizeof ours <= size; at += 4) {
        if (memcmp(notes + at, &ours, offsetof(struct note, flag_distance)) != 0)
            continue;
        const int32_t *distance = &((const struct note *)(notes + at))->flag_distance;
        _Atomic int32_t *flag = (_Atomic int32_t *)((uintptr_t)distance + (uintptr_t)*distance);
        if (flag != &rp_copy_is_active && *flag)
            return true;
    }
    return false;
}

static int holds_other_active_copy(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && segment->p_vaddr != 0 &&
            marks_other_active_copy((const char *)(module->dlpi_addr + segment->p_vaddr),
                                    segment->p_memsz))
            return 1;
    }
    return 0;
}

bool rp_single_instance_is_taken(void)
{
    return dl_iterate_phdr(holds_other_active_copy, NULL) != 0;
}

bool rp_single_instance_claim(void)
{
    if (!atomic_exchange(&rp_copy_is_active, 1) && rp_single_instance_is_taken())
        rp_copy_is_active = 0;
    return rp_copy_is_active;
}
