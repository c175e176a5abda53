/*
 * These functions ask the kernel which file lies behind a module, whatever name the loader was
 * given for it. They run on the sampler's thread, and do not allocate.
 */
#ifndef RP_SAMPLER_LINUX_MAPPED_FILE_H
#define RP_SAMPLER_LINUX_MAPPED_FILE_H

#include "sampler/linux/elf_image.h"

#define RP_MAPPED_PATH_SIZE 1024

struct rp_mapped_file {
    char link[64];   /* that leads a privileged process to the file, from the same folder */
    uint64_t inode;  /* of a deleted one */
    bool is_deleted; /* or replaced: `path` is the last that it had */
    char path[RP_MAPPED_PATH_SIZE];
};

/* `folder` is an open /proc/PID, or the calling thread's own folder in there, or negative. */
bool rp_mapped_file_find(int folder, bool is_of_thread, const struct rp_elf_image *image,
                         struct rp_mapped_file *file);

/* Sets `link` to a descriptor that the process has for a deleted file, as it may for a memfd. */
bool rp_descriptor_link_find(int folder, bool is_of_thread, struct rp_mapped_file *file);

/* The present path of an open file, without any symbolic link. False if that is its last one. */
bool rp_real_path_of(int fd, char path[RP_MAPPED_PATH_SIZE]);

#endif
