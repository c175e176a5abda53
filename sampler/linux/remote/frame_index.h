/*
 * A frame index takes the place of the .eh_frame_hdr that a static program lacks, and also covers
 * .debug_frame, which is all that Go has. The cache of module files builds one for each such file,
 * on the observer's thread. The file is not trusted.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_FRAME_INDEX_H
#define RP_SAMPLER_LINUX_REMOTE_FRAME_INDEX_H

#include "sampler/linux/remote/elf_section.h"

/* Both parts lie at addresses past the file's own. A zeroed index is empty. */
struct rp_frame_index {
    struct rp_section header; /* as an .eh_frame_hdr */
    struct rp_section frames; /* .debug_frame, in the form of .eh_frame */
};

/* `file` reads by offset, and the header is to lie at `address`. */
struct rp_frame_index rp_frame_index_build(struct rp_memory *file, uint64_t address);
void rp_frame_index_free(struct rp_frame_index *index);

size_t rp_frame_index_read(const struct rp_frame_index *index, uint64_t address, void *bytes,
                           size_t size);

#endif
