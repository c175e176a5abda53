/*
 * These functions open a file that a host has named, with no more right than that host has, and
 * never a device or a pipe. The cache of module files calls them, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_HOST_FILE_H
#define RP_SAMPLER_LINUX_REMOTE_HOST_FILE_H

#include "base/sys.h"
#include "sampler/linux/remote/identity.h"

/* Where a path starts. */
enum rp_path_base {
    RP_IN_HOST_ROOT,
    RP_IN_OWN_ROOT, /* as the paths in `maps` do, and those from before a chroot */
    RP_IN_FOLDER,   /* `folder` is the root itself */
    RP_IN_PROCESS,  /* a link of the kernel's in /proc/PID, such as `exe` */
};

/* `folder` is /proc/PID, or negative. Returns a descriptor for reading, or a negative number. */
int rp_host_file_open(int folder, const struct rp_identity *identity, enum rp_path_base base,
                      const char *path, struct rp_sys_status *status);

/* Opens the host's root if that is the root of a mount namespace, which nobody can unmount. */
int rp_host_file_open_lasting_root(int folder);

/* Opens `path` with our own rights, but only if it leads to the very file that `status` is of. */
int rp_host_file_open_again(const char *path, const struct rp_sys_status *status);

#endif
