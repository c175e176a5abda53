/*
 * This is one thread's cpu-clock event, and the ring in which the kernel leaves its records. The
 * perf source calls it, on the observer's thread. The ring is shared with the kernel alone.
 */
#ifndef RP_SAMPLER_LINUX_PERF_EVENT_H
#define RP_SAMPLER_LINUX_PERF_EVENT_H

#include "sampler/registers.h"
#include "sampler/unwind/stack_view.h"

/* Every sample takes up to this much of a ring, however little of the stack is in use. */
#define RP_PERF_SAMPLE_SIZE (64 * RP_KIB)

struct rp_perf_event {
    int fd;
    bool sees_kernel;
    int64_t period_ns, count_ns; /* the second is the time on its clock when the first was set */
    struct rp_perf_page *page;   /* NULL without a ring */
    size_t size;                 /* of the ring's data */
    uint8_t *joined; /* its user's RP_PERF_SAMPLE_SIZE bytes, for a record that wraps round */
    uint64_t head;   /* as of the last rp_perf_event_look */
};

enum rp_perf_record_kind {
    RP_PERF_SAMPLE,
    RP_PERF_BLIND_SAMPLE, /* without the registers of a 64-bit program */
    RP_PERF_EXEC,
    RP_PERF_LOST,
    RP_PERF_OTHER,
};

struct rp_perf_record {
    enum rp_perf_record_kind kind;
    int64_t time_ns;
    uint64_t lost_count;
    int process_id; /* this and the rest are a sample's */
    struct rp_registers registers;
    struct rp_stack_part stack; /* valid until the next record is read */
};

/* It has no ring yet, and sees the kernel where that is allowed. 0 or a negative errno value. */
int rp_perf_event_open(struct rp_perf_event *event, int thread, int64_t period_ns);
void rp_perf_event_close(struct rp_perf_event *event);
/*
 * Replaces the ring, with whatever it holds, by one of a power of two. If that fails it has none.
 */
bool rp_perf_event_map(struct rp_perf_event *event, size_t size);
/* That cuts short the period that has begun. Returns how much of it had passed. */
int64_t rp_perf_event_set_period(struct rp_perf_event *event, int64_t period_ns);

/* How many bytes of records wait. Only those can be read, until the next look. */
size_t rp_perf_event_look(struct rp_perf_event *event);
/* The time of the last mapping among them, or 0. */
int64_t rp_perf_event_last_mapping_ns(const struct rp_perf_event *event);
/* Takes each of them out of the ring, and returns how many bytes that was. */
size_t rp_perf_event_read(struct rp_perf_event *event,
                          void (*take)(void *context, const struct rp_perf_record *record),
                          void *context);

#endif
