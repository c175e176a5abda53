/*
 * These are the system calls for code that runs on the sampler's thread, and any other may use them
 * too. Each leaves errno alone, and returns a negative errno value when it fails. On Linux they go
 * straight to the kernel, past any wrapper that a host has put around libc, and never allocate. On
 * Darwin the lists do allocate, and a descriptor from here serves only these functions.
 */
#ifndef RP_BASE_SYS_H
#define RP_BASE_SYS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rp_sys_status {
    uint64_t device, inode, size, links;
    int64_t modified_epoch_ns, changed_epoch_ns;
    uint32_t owner;
    bool is_regular, is_folder;
};

/* Linux's AT_FDCWD. Darwin's equals -ENOENT, so a failed open would pass for it. */
#define RP_SYS_CURRENT_FOLDER (-100)

/* `folder` is an open folder or the current one. Adds O_CLOEXEC; new files have mode 0600. */
int rp_sys_open(int folder, const char *path, int flags);
/* For use only as the `folder` of other calls. */
int rp_sys_reach_folder(int folder, const char *path);
void rp_sys_close(int fd);
long rp_sys_read_at(int fd, void *bytes, size_t size, uint64_t offset);
int rp_sys_write_all(int fd, const void *bytes, size_t size);
/* -ENOSPC when only a part was written. */
int rp_sys_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
int rp_sys_rename(int folder, const char *from, const char *to);
int rp_sys_move(int folder, const char *name, int new_folder);
/* -EISDIR for a folder. */
int rp_sys_remove(int folder, const char *path);
int rp_sys_remove_folder(int folder, const char *path);
int rp_sys_make_folder(int folder, const char *path);
int rp_sys_sync(int fd);

/* An empty path asks about `folder` itself, which may then be any open file. */
int rp_sys_stat(int folder, const char *path, struct rp_sys_status *status);
/* The same, but of a symbolic link itself. */
int rp_sys_stat_link(int folder, const char *path, struct rp_sys_status *status);

/* Of the file system that holds the open file. `free` is what this user may still take. */
int rp_sys_disk_space(int fd, uint64_t *total, uint64_t *free);

/* Takes an exclusive flock, or returns -EWOULDBLOCK. */
int rp_sys_try_lock(int fd);
/* Closing is not enough when a forked child has a copy of the descriptor. */
void rp_sys_unlock(int fd);

/*
 * Takes a shared lock that lasts until rp_sys_unpin, exec or exit, even once the file is closed.
 * A forked child does not hold it. Returns NULL when it failed.
 */
void *rp_sys_pin_shared_lock(int fd);
void rp_sys_unpin(void *pin);
/* Takes or drops the same kind of lock, for as long as this file or folder is open. */
int rp_sys_set_shared_lock(int fd, bool is_held);
/* Asks without locking, so that two who ask at once do not see each other. */
bool rp_sys_is_pinned(int fd);

/* Visits every name in the folder that does not start with a dot, from the first one on. */
int rp_sys_list(int folder, void (*visit)(void *context, const char *name), void *context);

/*
 * The same from *position, which starts at 0 and serves another process too. Returns 1 when `visit`
 * returned false, with *position at that name; 0 at the end.
 */
int rp_sys_list_from(int folder, int64_t *position, bool (*visit)(void *context, const char *name),
                     void *context);

/* Zeroed pages, or NULL. They cost nothing until touched, and a forked child does not get them. */
void *rp_sys_map(size_t size);
/* Zeroed memory that a forked child gets a copy of. It is never unmapped. */
void *rp_sys_map_inherited(size_t size);
/* The same, but every forked child shares it. */
void *rp_sys_map_shared(size_t size);
/* Returns the pages' new address, or NULL with the old ones intact. `pages` may be NULL. */
void *rp_sys_remap(void *pages, size_t size, size_t new_size);
void rp_sys_unmap(void *pages, size_t size);
/* Gives the memory back but keeps the addresses. The contents are lost. */
void rp_sys_discard(void *pages, size_t size);

int rp_sys_entropy(void *bytes, size_t size);
uint32_t rp_sys_process_id(void);

#endif
