/*
 * This is the Mach observer's state, and the functions that its files offer each other. They run on
 * the sampler's thread, or on the host's at a start. The loop sees only sampler/observer.h.
 */
#ifndef RP_SAMPLER_MACH_OBSERVER_STATE_H
#define RP_SAMPLER_MACH_OBSERVER_STATE_H

#include "sampler/mach/frames.h"
#include "sampler/recorder.h"

#define RP_MACH_MAX_THREADS 16384
#define RP_MACH_BUCKETS 1024

struct rp_mach_thread {
    struct rp_thread thread;     /* its cpu_ns counts from when it was first followed */
    struct rp_mach_thread *next; /* in its bucket, or among the free */
    /* Null when free. We hold one right, so no other thread can get this name. */
    thread_t port;
    bool is_runnable, has_stale_name;
    uint64_t scan_number;               /* the last that listed it */
    int64_t counter_ns, highest_ns;     /* the last reading, and how far it has been counted */
    int64_t fell_ns, fallen_counter_ns; /* when it fell below the highest, or 0; and to what */
    int64_t looked_counter_ns;          /* at the last look that gave a stack, or -1 */
    int64_t current_ns;                 /* when the counter last showed itself up to date */
    int64_t seen_ns, name_due_ns;
};

struct rp_observer {
    struct rp_recorder *recorder;
    thread_t own_port;
    bool has_begun;         /* before that, the recorder has no window for the threads */
    bool knows_all_threads; /* as of the last thread scan */
    bool has_fresh_modules; /* in this tick */
    bool has_process_base;
    uint64_t scan_number;
    int64_t now_ns, scan_ns, weight_ns;
    int64_t own_cpu_ns, earlier_own_cpu_ns, threads_cpu_ns;
    int64_t process_base_ns, unfollowed_cpu_ns;
    size_t live_count, used_count, past_limit_count;
    struct rp_mach_thread *free, *buckets[RP_MACH_BUCKETS];
    struct rp_trace trace;
    struct rp_mach_capture capture;
    struct rp_mach_frames frames;
    struct rp_mach_thread threads[RP_MACH_MAX_THREADS];
};

/* Is given each thread whose counter has just been read. False when it found the thread dead. */
typedef bool rp_mach_visit(struct rp_observer *observer, struct rp_mach_thread *followed);

/* thread_scan.c: follows new threads, reads every counter, and ends the dead. `visit` may be NULL.
 */
void rp_mach_scan_threads(struct rp_observer *observer, rp_mach_visit *visit);
void rp_mach_release_threads(struct rp_observer *observer);

/* counter.c: adds what the thread has used since the last reading to its CPU time. */
void rp_mach_count(struct rp_observer *observer, struct rp_mach_thread *followed,
                   int64_t counter_ns);

/* look.c */
rp_mach_visit rp_mach_look;
void rp_mach_refresh_name(struct rp_observer *observer, struct rp_mach_thread *followed);

#endif
