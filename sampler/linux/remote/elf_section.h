/*
 * This loads one section of an ELF file that is not trusted, within a fixed bound on size. The
 * frame index calls it, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_ELF_SECTION_H
#define RP_SAMPLER_LINUX_REMOTE_ELF_SECTION_H

#include "base/macros.h"
#include "sampler/memory.h"

#define RP_MAX_SECTION_SIZE (32 * RP_MIB)

struct rp_section {
    uint64_t address;
    size_t size;
    uint8_t *bytes; /* to be freed */
};

/* `file` reads by offset. Empty if it is missing, damaged or too large; a NUL follows the bytes. */
struct rp_section rp_section_load(struct rp_memory *file, const char *name);

/* As rp_memory_read. */
size_t rp_section_read(const struct rp_section *section, uint64_t address, void *bytes,
                       size_t size);

#endif
