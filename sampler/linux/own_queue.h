/*
 * This is the queue of an observer inside the host, which starts small and gives way to larger ones
 * as it fills. It outlasts each observer, since a handler may still be writing. The timer source
 * calls it, on one thread at a time. queue_reader.h describes the steps.
 */
#ifndef RP_SAMPLER_LINUX_OWN_QUEUE_H
#define RP_SAMPLER_LINUX_OWN_QUEUE_H

#include "sampler/linux/queue_reader.h"

/* False when memory ran out. */
bool rp_own_queue_open(void);
void rp_own_queue_close(void);
void rp_own_queue_cut(void);
bool rp_own_queue_visit(rp_event_visitor *visit, void *context);
uint32_t rp_own_queue_take_drops(void);
void rp_own_queue_trim(void);

/* After the visits of a tick: grows if that is called for, and the host can spare the memory. */
void rp_own_queue_grow(size_t thread_count, int64_t now_ns);

#endif
