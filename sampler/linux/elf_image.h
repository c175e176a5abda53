/*
 * These functions describe a loaded ELF file from its headers in memory. The table of modules calls
 * them on the sampler's thread, and a start on the host's thread checks the executable.
 */
#ifndef RP_SAMPLER_LINUX_ELF_IMAGE_H
#define RP_SAMPLER_LINUX_ELF_IMAGE_H

#include <elf.h>

#include "sampler/memory.h"

#define RP_MAX_BUILD_ID 64
#define RP_MAX_SEGMENTS 40
#define RP_ELF_HEAD_SIZE 1024

struct rp_elf_image {
    uint64_t start, limit, file_offset, bias; /* as in a module record */
    uint64_t gap_start, gap_limit; /* the widest stretch between two segments of code, if any */
    uint64_t eh_frame_hdr, entry;
    uint64_t last_segment;    /* its address. Those who move code to huge pages leave that one */
    uint64_t header, dynamic; /* where its first bytes lie, and its dynamic section if it has one */
    uint64_t build_id_address;
    uint32_t build_id_size;
    bool is_go;
};

/* Fills in an image whose bias is set, all but its entry. False when it has no code. */
bool rp_elf_image_describe(struct rp_memory *memory, const Elf64_Phdr *headers, size_t count,
                           struct rp_elf_image *image);

/* For the file whose ELF header lies at `header`. False when there is none. */
bool rp_elf_image_of_library(struct rp_memory *memory, uint64_t header, struct rp_elf_image *image);

/* A file as the loader lists it. */
struct rp_listed_file {
    uint64_t entry; /* the address of its struct link_map */
    uint64_t bias, dynamic;
};

/*
 * Returns the address of the file's ELF header, or 0, and leaves its first bytes in `head`. It
 * takes little stack, and is safe in a signal handler if `memory` is.
 */
uint64_t rp_elf_image_find_header(struct rp_memory *memory, const struct rp_listed_file *file,
                                  uint8_t head[RP_ELF_HEAD_SIZE]);

bool rp_elf_image_of_executable(struct rp_memory *memory, uint64_t headers, size_t header_count,
                                struct rp_elf_image *image);

/* The same for this process's executable, without a system call. */
bool rp_elf_image_of_self(struct rp_elf_image *image);

#endif
