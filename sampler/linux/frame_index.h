/*
 * A frame index covers the unwind tables that a file's .eh_frame_hdr does not: .debug_frame, which
 * is all that Go has, and the .eh_frame of a static program. The sampler's thread builds one for
 * each such file that needs it. The file is not trusted.
 */
#ifndef RP_SAMPLER_LINUX_FRAME_INDEX_H
#define RP_SAMPLER_LINUX_FRAME_INDEX_H

#include "sampler/linux/elf_section.h"

/* Both parts lie at addresses past the file's own. A zeroed index is empty. */
struct rp_frame_index {
    struct rp_section header; /* as an .eh_frame_hdr */
    struct rp_section frames; /* .debug_frame, in the form of .eh_frame */
    const struct rp_section_ops *ops;
};

/* `file` reads by offset, and the header is to lie at `address`. */
struct rp_frame_index rp_frame_index_build(struct rp_memory *file, const struct rp_section_ops *ops,
                                           uint64_t address, bool with_eh_frame);
void rp_frame_index_free(struct rp_frame_index *index);

size_t rp_frame_index_read(const struct rp_frame_index *index, uint64_t address, void *bytes,
                           size_t size);

#endif
