/*
 * These functions describe a loaded ELF file from its headers in memory. The table of modules calls
 * them on the sampler's thread, and a start on the host's thread checks the executable.
 */
#ifndef RP_SAMPLER_LINUX_ELF_IMAGE_H
#define RP_SAMPLER_LINUX_ELF_IMAGE_H

#include "sampler/memory.h"

#define RP_MAX_BUILD_ID 64

struct rp_elf_image {
    uint64_t start, limit, file_offset, bias; /* as in a module record */
    uint64_t eh_frame_hdr, entry;
    uint64_t build_id_address;
    uint32_t build_id_size;
    bool is_go;
};

/* For a shared object, whose ELF header lies at its bias. False when there is none. */
bool rp_elf_image_of_library(struct rp_memory *memory, uint64_t bias, struct rp_elf_image *image);

bool rp_elf_image_of_executable(struct rp_memory *memory, uint64_t headers, size_t header_count,
                                struct rp_elf_image *image);

/* The same for this process's executable, without a system call. */
bool rp_elf_image_of_self(struct rp_elf_image *image);

#endif
