/*
 * This is the memory and the modules of a process outside, as the unwinder reads them. Code and
 * unwind tables come from files, which all processes share, so that a sample can still be unwound
 * when its process is gone or may not be read. The remote target calls this, on the observer's
 * thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_ADDRESS_SPACE_H
#define RP_SAMPLER_LINUX_REMOTE_ADDRESS_SPACE_H

#include "sampler/linux/remote/remote_state.h"

/*
 * Sets up the observer's memory, roots and unwinder, with the executable as the first module.
 * `executable` is a private copy of the stub's, with its path ended, or NULL. NULL: out of memory.
 */
struct rp_address_space *rp_address_space_open(struct rp_observer *observer,
                                               const struct rp_module_event *executable);
/* Also frees the modules. Accepts NULL. */
void rp_address_space_close(struct rp_address_space *space);

/*
 * Takes a private copy of the stub's event, with its path ended. Only a whole one has its header.
 */
void rp_address_space_announce(struct rp_address_space *space, const struct rp_module_event *event,
                               bool is_whole);
/* For rp_modules_set_moment, with a stack that no stub took: one that is read now, or perf's. */
uint64_t rp_address_space_generation(const struct rp_address_space *space);
/* The process has mapped code, so stacks from before now may name a library that has gone. */
void rp_address_space_note_change(struct rp_address_space *space);

#endif
