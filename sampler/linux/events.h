/*
 * These are the events that the host's threads put in the queue: samples from the signal handler,
 * births and exits. The observer reads them on the sampler's thread. Times are monotonic.
 */
#ifndef RP_SAMPLER_LINUX_EVENTS_H
#define RP_SAMPLER_LINUX_EVENTS_H

#include "arch.h"
#include "sampler/linux/queue.h"

enum rp_event_kind { RP_EVENT_SAMPLE, RP_EVENT_BIRTH, RP_EVENT_EXIT };

struct rp_sample_event {
    struct rp_event event;
    int timer, overruns;
    int64_t time_ns;
    struct rp_registers registers;
    struct {
        uint64_t address, size;
    } parts[2]; /* their bytes follow, one after the other, and then the labels */
    uint64_t labels_size, loader_generation;
    uint64_t alternate_stack_size; /* 0 when the thread has none */
    bool is_cut, was_refused;
    _Alignas(8) uint8_t bytes[];
};

/* A birth or an exit. */
struct rp_life_event {
    struct rp_event event;
    int task, timer;
    int64_t time_ns, cpu_ns, period_ns;
    uint64_t start_routine, bounds;
    bool is_older; /* than the sampler, so its CPU time so far does not count */
    char name[16];
};

#endif
