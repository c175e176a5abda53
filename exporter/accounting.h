/*
 * Time accounting turns a window's samples and thread states into slices of wall and CPU time. A
 * thread's totals are measured, and only their spread over stacks is sampled. The exporter calls
 * this first, on the thread that exports a window.
 */
#ifndef RP_EXPORTER_ACCOUNTING_H
#define RP_EXPORTER_ACCOUNTING_H

#include "spool/format/window.h"

enum rp_slice_state { RP_SLICE_UNSEEN, RP_SLICE_QUEUED, RP_SLICE_RUNNING, RP_SLICE_BLOCKED };
/* The value of its label, which is empty for the first. */
const char *rp_slice_state_name(enum rp_slice_state state);

/* Some of one thread's time, at one stack. */
struct rp_slice {
    uint32_t thread;       /* an id in the window; 0 for CPU time that no known thread used */
    uint32_t stack;        /* a frame id in the window, or 0 */
    enum rp_marker marker; /* the only frame, when there is no stack */
    bool estimated;        /* the stack was borrowed from a sibling thread */
    bool is_partial;       /* lost to the tick: the marker is the leaf, under any stack */
    int64_t end_ns;        /* since the window began */
    int64_t wall_ns, cpu_ns;
    uint32_t labels, view; /* ids in the window, or 0; views.h sets the view */
    int64_t span_ns;       /* how long before its end a wait was first seen; else 0 */
    int64_t interval_ns;   /* the time that one sample or look behind it stands for; 0 if none is */
    int64_t doubt_ns;      /* its part of an error in CPU time that more samples would not shrink */
    int64_t view_ns;       /* when its stack was seen, if that was not within its time; else 0 */
    enum rp_slice_state state;
    enum rp_wait wait; /* of a blocked one, with the holder as in a state record; see waits.h */
    uint32_t holder;
};

typedef RP_ARRAY(struct rp_slice) rp_slices;

/*
 * Appends the window's slices, thread by thread and in order of time. A thread's wall times add up
 * to its life, and its CPU times to its clock. Only running slices have CPU time. An in-process
 * service's threads have none. Returns 0 or -ENOMEM.
 */
int rp_account(const struct rp_window *window, rp_slices *slices);

/* That order, for qsort. */
int rp_slice_compare(const void *a, const void *b);

/* The CPU time of the sampler, and of an in-process service. */
int64_t rp_profiler_cpu_ns(const struct rp_window *window);

#endif
