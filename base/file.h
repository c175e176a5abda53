/*
 * These functions read and replace whole files through the C library. They may allocate and wait
 * for the disk, so the sampler's thread uses base/sys.h instead.
 */
#ifndef RP_BASE_FILE_H
#define RP_BASE_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file to `contents`. -EFBIG when it holds more than max_size bytes. */
int rp_file_read(const char *path, size_t max_size, struct rp_buffer *contents,
                 struct rp_error *error);

/* Writes all of it, resuming after short writes. Returns 0 or a negative errno value. */
int rp_file_write_all(int fd, const void *bytes, size_t size);

/*
 * Replaces the file in one step, and syncs it and its folder. A crash may leave a file whose name
 * ends in RP_FILE_TEMPORARY_SUFFIX beside it. The umask applies to `mode`.
 */
#define RP_FILE_TEMPORARY_SUFFIX ".tmp"
int rp_file_replace(const char *path, const void *bytes, size_t size, mode_t mode,
                    struct rp_error *error);

/* Makes the name of this file durable, by syncing its folder. */
int rp_file_sync_parent(const char *path, struct rp_error *error);

/* Creates the folder and its missing parents. */
int rp_file_make_folders(const char *path, mode_t mode, struct rp_error *error);

/* Keeps symbolic links, which an operator may point elsewhere later. */
int rp_path_make_absolute(char absolute[PATH_MAX], const char *path, struct rp_error *error);

#endif
