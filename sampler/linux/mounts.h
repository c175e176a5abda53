/*
 * An open file keeps its mount busy, so that `umount` fails. The sampler therefore holds a file
 * only on a mount that is busy anyway for as long as it runs. These functions know those mounts.
 * They run on the sampler's thread, and do not allocate. The stub calls the first.
 */
#ifndef RP_SAMPLER_LINUX_MOUNTS_H
#define RP_SAMPLER_LINUX_MOUNTS_H

#include <stdbool.h>
#include <stdint.h>

/* Of an open file or folder. 0 when /proc does not tell. */
uint64_t rp_mount_id(int fd);

/* The mount of `path` stays busy from now on, with or without us. */
void rp_mounts_note_busy(const char *path);
void rp_mounts_forget(void);

bool rp_mount_is_busy(int fd);

/* False for NFS and FUSE, among others, where deleting an open file leaves one in its folder. */
bool rp_mount_is_local(int fd);

#endif
