/*
 * A host's thread tells the observer of a thread's birth, timer and end through these functions, in
 * the stub and in librumprof alike. All are safe in a signal handler.
 */
#ifndef RP_SAMPLER_LINUX_LIFE_EVENT_H
#define RP_SAMPLER_LINUX_LIFE_EVENT_H

#include "sampler/linux/events.h"

/*
 * Returns the mask before. An event is written with all signals blocked: a host's handler that
 * jumped away would leave it unfinished, and the queue stuck.
 */
uint64_t rp_signals_block_all(void);
void rp_signals_set_mask(uint64_t mask);

/*
 * Reserves an event without a timer, or returns NULL. `task` is 0 for the calling thread, which is
 * the only one whose name it holds.
 */
struct rp_life_event *rp_life_event_begin(enum rp_event_kind kind, int task);

#endif
