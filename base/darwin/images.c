#include "base/darwin/images.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <string.h>

static const struct section_64 *find_in_segment(const struct segment_command_64 *segment,
                                                const char *name)
{
    const struct section_64 *sections = (const void *)(segment + 1);
    for (uint32_t i = 0; i < segment->nsects; i++)
        if (strncmp(sections[i].sectname, name, sizeof sections[i].sectname) == 0 &&
            sections[i].size >= sizeof(uintptr_t))
            return &sections[i];
    return NULL;
}

static void *find_in_image(const struct mach_header_64 *image, const char *name)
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
        const struct section_64 *section = find_in_segment(segment, name);
        if (section)
            return (void *)(section->addr + slide);
    }
    return NULL;
}

void *rp_images_find_word(const char *name, void *own)
{
    void *word = NULL;
    for (uint32_t i = 0; !word && i < _dyld_image_count(); i++)
        word = find_in_image((const struct mach_header_64 *)_dyld_get_image_header(i), name);
    return word ? word : own;
}

void rp_images_keep_own(void)
{
    static char inside;
    Dl_info info;
    if (dladdr(&inside, &info) && !dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}
