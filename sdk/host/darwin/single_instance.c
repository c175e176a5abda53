/*
 * Each copy has a section of one word, so others find it whatever is exported. They all use the
 * word of the first such image, which stays the first, because no copy is ever unloaded.
 */
#include "sdk/host/single_instance.h"

#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* Every release must keep these names, and the word's meaning: 0, or the active copy's mark. */
#define SEGMENT "__DATA"
#define SECTION "__rumprof"

__attribute__((used, section(SEGMENT "," SECTION))) static _Atomic uintptr_t own_word;
static _Atomic uintptr_t *shared_word = &own_word;

static const struct section_64 *find_in_segment(const struct segment_command_64 *segment)
{
    const struct section_64 *sections = (const void *)(segment + 1);
    for (uint32_t i = 0; i < segment->nsects; i++)
        if (strncmp(sections[i].sectname, SECTION, sizeof sections[i].sectname) == 0 &&
            sections[i].size >= sizeof own_word)
            return &sections[i];
    return NULL;
}

static _Atomic uintptr_t *find_in_image(const struct mach_header_64 *image)
{
    if (!image || image->magic != MH_MAGIC_64 || (image->flags & MH_DYLIB_IN_CACHE))
        return NULL;
    uintptr_t slide = 0;
    const char *next = (const char *)(image + 1);
    for (uint32_t i = 0; i < image->ncmds; i++) {
        const struct segment_command_64 *segment = (const void *)next;
        next += segment->cmdsize;
        if (segment->cmd != LC_SEGMENT_64)
            continue;
        if (strncmp(segment->segname, SEG_TEXT, sizeof segment->segname) == 0)
            slide = (uintptr_t)image - segment->vmaddr;
        const struct section_64 *section = find_in_segment(segment);
        if (section)
            return (_Atomic uintptr_t *)(section->addr + slide);
    }
    return NULL;
}

static void find_shared_word(void)
{
    _Atomic uintptr_t *word = NULL;
    for (uint32_t i = 0; !word && i < _dyld_image_count(); i++)
        word = find_in_image((const struct mach_header_64 *)_dyld_get_image_header(i));
    if (word)
        shared_word = word;
}

/* At load, since dlopen keeps other threads from unloading an image while constructors run. */
__attribute__((constructor)) static void meet_other_copies(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_shared_word);
}

bool rp_single_instance_is_taken(void)
{
    meet_other_copies();
    uintptr_t active = *shared_word;
    return active != 0 && active != (uintptr_t)&own_word;
}

bool rp_single_instance_claim(void)
{
    meet_other_copies();
    uintptr_t active = 0, mark = (uintptr_t)&own_word;
    return atomic_compare_exchange_strong(shared_word, &active, mark) || active == mark;
}
