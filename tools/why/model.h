/*
 * What the analysis of why.h finds. Its steps fill this in, and its callers read it, on one thread.
 * Threads, causes, paths, functions and strings have ids that count from 1, and 0 is "none".
 */
#ifndef RP_TOOLS_WHY_MODEL_H
#define RP_TOOLS_WHY_MODEL_H

#include "proto/profile.h"
#include "spool/format/window_records.h"
#include "tools/report/functions.h"

/* Past this, a time from a file is nonsense, and sums of a few could overflow. */
#define RP_WHY_MAX_NS (INT64_C(1) << 61)

#define RP_ACTIVITY_ID(id, name) RP_ACTIVITY_##id,
enum rp_activity {
    RP_ACTIVITY_RUNNING,
    RP_ACTIVITY_QUEUED,
    RP_WAITS(RP_ACTIVITY_ID) RP_ACTIVITY_BLOCKED, /* in a wait of unknown kind */
    RP_ACTIVITY_OFF_CPU,                          /* blocked or queued */
    RP_ACTIVITY_UNKNOWN,
    /* Only of a lock's holder. */
    RP_ACTIVITY_UNSEEN,
    RP_ACTIVITY_DEADLOCK,
    RP_ACTIVITY_COUNT
};

/* A function of the program's or of a dependency's, under its callers. */
struct rp_why_path {
    uint32_t callers, function, depth;
};

/* Where a stack stands, in the program's own terms. Until all are read, functions are sightings. */
struct rp_why_site {
    uint32_t path;
    uint32_t function, call; /* the call is into a library, and may be 0 */
    uint32_t last_call;      /* from the path's end, as `poll` is under GLib's loop; may be 0 */
};

/* A sample's time in one activity. A sample without a state may have two. */
struct rp_why_span {
    int64_t start_ns, end_ns, time_ns;
    uint32_t sample; /* counted over all the profiles that have wall time or CPU time */
    uint32_t thread, holder;
    struct rp_why_site site;
    enum rp_activity activity : 8; /* a page may have millions of spans */
    bool is_placed;                /* it is known when it happened */
    bool is_holding;               /* a lock that another thread waited for */
    bool is_idle;
};

/* What one line of an explanation says, apart from its thread and its figures. */
struct rp_why_cause {
    uint32_t parent; /* the wait that this explains, as what the lock's holder did */
    enum rp_activity activity;
    uint32_t function, call;
    uint32_t rest; /* the cause that gathers this one when it is small; 0 in that cause itself */
    bool leads_to_deadlock;
};

/* Some of a span's time, under one cause. The first parts are the spans themselves, in order. */
struct rp_why_part {
    int64_t start_ns, end_ns, time_ns;
    uint32_t span, cause;
    uint32_t thread;        /* the span's, or a holder */
    uint32_t parent, shown; /* indexes: the part that it explains, and the span that it shows */
};

struct rp_why_thread {
    uint32_t process;
    uint32_t id, name, process_id, process_name; /* strings */
    uint32_t title;                              /* a string: how a sentence starts with it */
    size_t first, placed_count, count;           /* its part of `order` */
    bool is_main, has_event, is_idle;
};

enum rp_why_event_kind { RP_WHY_HANG, RP_WHY_LONG_TASK, RP_WHY_LAUNCH, RP_WHY_OPERATION };

struct rp_why_event {
    enum rp_why_event_kind kind;
    uint32_t id, name, thread_id; /* strings */
    uint32_t process;             /* 0 when it is unknown */
    uint32_t thread;              /* 0 for an operation, or when it is unknown */
    int64_t start_ns, end_ns;
    bool is_open, is_fatal;
};

/* A zeroed one is empty. */
struct rp_why {
    RP_ARRAY(struct rp_why_span) spans;
    uint32_t *span_causes;
    RP_ARRAY(struct rp_why_part) holder_parts; /* read all parts with rp_why_part */
    RP_ARRAY(struct rp_why_cause) causes;
    RP_ARRAY(struct rp_why_thread) threads;
    RP_ARRAY(struct rp_why_event) events; /* once finished: fatal ones, then the longest first */
    uint32_t *order; /* of the spans: by thread, the placed ones first and by their ends */
    uint32_t sample_count;
    int64_t end_ns;
    bool has_wall_time;
    bool has_guesses; /* a function's name stood in for the kind of a wait */
    struct rp_intern_table paths, processes, thread_keys, cause_keys, event_keys;
    struct rp_functions functions;
    struct rp_profile text; /* its `failed` says that memory ran out anywhere */
};

static inline const char *rp_why_string(const struct rp_why *why, uint32_t id)
{
    return rp_profile_string(&why->text, id);
}

static inline struct rp_why_thread *rp_why_thread(const struct rp_why *why, uint32_t id)
{
    return &why->threads.items[id - 1];
}

static inline struct rp_why_cause *rp_why_cause(const struct rp_why *why, uint32_t id)
{
    return &why->causes.items[id - 1];
}

/* A string, or 0 if the profile gives no id. */
static inline uint32_t rp_why_process_id(const struct rp_why *why, uint32_t process)
{
    return process ? *(const uint32_t *)rp_intern_table_key(&why->processes, process) : 0;
}

static inline size_t rp_why_part_count(const struct rp_why *why)
{
    return why->spans.count + why->holder_parts.count;
}

static inline struct rp_why_part rp_why_part(const struct rp_why *why, size_t index)
{
    if (index >= why->spans.count)
        return why->holder_parts.items[index - why->spans.count];
    const struct rp_why_span *span = &why->spans.items[index];
    uint32_t own = (uint32_t)index;
    return (struct rp_why_part){span->start_ns,
                                span->end_ns,
                                span->time_ns,
                                .span = own,
                                .cause = why->span_causes[index],
                                .thread = span->thread,
                                .parent = own,
                                .shown = own};
}

/* The values of the labels rumprof.state and rumprof.wait that it stands for, or "". */
const char *rp_activity_state(enum rp_activity activity);
const char *rp_activity_wait(enum rp_activity activity);

/* rp_intern_table_add and calloc, which record a lack of memory. */
uint32_t rp_why_intern(struct rp_why *why, struct rp_intern_table *table, const void *key,
                       size_t size);
void *rp_why_allocate(struct rp_why *why, size_t count, size_t size);

#endif
