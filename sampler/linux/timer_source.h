/*
 * This is the source of running stacks for an observer inside the host: a timer for each thread,
 * which the observer arms and checks itself. self_target.c chooses it.
 */
#ifndef RP_SAMPLER_LINUX_TIMER_SOURCE_H
#define RP_SAMPLER_LINUX_TIMER_SOURCE_H

#include "sampler/linux/target.h"

extern const struct rp_source_ops rp_timer_source;

/* Lets the host's threads queue events. False when memory ran out. */
bool rp_timer_source_open(void);
/* Turns them away, and deletes every timer. */
void rp_timer_source_close(struct rp_observer *observer);

#endif
