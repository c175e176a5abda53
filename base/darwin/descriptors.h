/*
 * Darwin gives no thread a descriptor table of its own, and a host may close ours and get the same
 * number for a file of its own. So base/sys.h hands out handles, each of which remembers its file.
 * Its implementation in this folder calls these, on any thread.
 */
#ifndef RP_BASE_DARWIN_DESCRIPTORS_H
#define RP_BASE_DARWIN_DESCRIPTORS_H

/* Takes the descriptor, and returns its handle or a negative errno value. */
int rp_descriptor_adopt(int fd);

/* The handle's descriptor, or -1 once that is no longer its file. A plain descriptor passes. */
int rp_descriptor_of(int handle);

/* The same, for a descriptor that is about to be locked with flock. */
int rp_descriptor_to_lock(int handle);

void rp_descriptor_close(int handle);

/* A forked child closes them all, before the handlers for fork that are registered after this. */
void rp_descriptors_follow_forks(void);

#endif
