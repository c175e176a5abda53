/*
 * This loads one section of an ELF file that is not trusted, within a fixed bound on size. The
 * frame index calls it, on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_ELF_SECTION_H
#define RP_SAMPLER_LINUX_ELF_SECTION_H

#include "base/macros.h"
#include "sampler/memory.h"

#define RP_MAX_SECTION_SIZE (32 * RP_MIB)

struct rp_section {
    uint64_t address;
    size_t size;
    uint8_t *bytes;
};

/* The sampler inside a host has neither malloc nor zlib, so the caller supplies these. */
struct rp_section_ops {
    void *(*allocate)(size_t size); /* zeroed, or NULL */
    void (*release)(void *bytes, size_t size);
    /* Fills the whole section from a zlib stream. If this is NULL, such sections are left out. */
    bool (*inflate)(const struct rp_section *section, const uint8_t *packed, size_t packed_size);
};

/* Zeroed, with a NUL after its bytes. Empty if it is too large. */
struct rp_section rp_section_new(const struct rp_section_ops *ops, uint64_t address, uint64_t size);
/* The same, from a `file` that reads by offset. Empty too if it is missing or damaged. */
struct rp_section rp_section_load(struct rp_memory *file, const struct rp_section_ops *ops,
                                  const char *name);
/* Leaves it empty. */
void rp_section_free(const struct rp_section_ops *ops, struct rp_section *section);

/* As rp_memory_read. */
size_t rp_section_read(const struct rp_section *section, uint64_t address, void *bytes,
                       size_t size);

#endif
