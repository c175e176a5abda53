/*
 * A sampler inside the host starts in a constructor, and other libraries' may have run for long by
 * then. This counts the time since the loader relocated this library, which is before any of them.
 * The process's birth would not do, since the time since then may be that of an earlier program.
 */
#ifndef RP_SAMPLER_LINUX_EARLY_TIME_H
#define RP_SAMPLER_LINUX_EARLY_TIME_H

#include "sampler/linux/observer_state.h"

/* The loader calls this as it relocates, when neither libc nor a sanitizer can be entered. */
void rp_early_time_read_clocks(void);

/*
 * On the host's thread, once the observer has its first clocks. It moves `start` back, unless the
 * app itself has started the sampler. Only the first call in a program can do that.
 */
void rp_early_time_claim(struct rp_observer *observer, struct rp_totals *start);
/* In a forked child. */
void rp_early_time_forget(void);

/* It records what was claimed, without stacks, and must be the first source. */
extern const struct rp_source_ops rp_early_time_source;

#endif
