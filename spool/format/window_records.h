/*
 * These records are what a window file says; docs/reference/formats.md gives the bytes. The
 * sampler's thread writes them, and the exporter reads them on the service's export thread.
 *
 * Times are nanoseconds since the window began, on a clock that never steps. CPU times are
 * nanoseconds used since the window began. Ids count from 1 within one window; 0 is "none".
 * The numbers of the enums are stored: add to their ends only.
 */
#ifndef RP_SPOOL_FORMAT_WINDOW_RECORDS_H
#define RP_SPOOL_FORMAT_WINDOW_RECORDS_H

#include <stdint.h>

/* Why some time has no stack, or why a stack has no root: id, and the name of its frame. */
#define RP_MARKERS(X)                                                                              \
    X(TRUNCATED, "[truncated]")                                                                    \
    X(UNKNOWN_CALLER, "[unknown caller]")                                                          \
    X(UNLOADED_LIBRARY, "[unloaded library]")                                                      \
    X(RUNNING_NOT_SAMPLED, "[running: not sampled]")                                               \
    X(BLOCKED_UNREADABLE, "[blocked: stack unreadable]")                                           \
    X(UNOBSERVED, "[unobserved]")                                                                  \
    X(LOST_FRAMES, "[lost frames]")

#define RP_MARKER_ID(id, name) RP_MARKER_##id,
enum rp_marker { RP_MARKER_NONE, RP_MARKERS(RP_MARKER_ID) RP_MARKER_COUNT };
const char *rp_marker_name(uint64_t marker);

/* What the sampler could not record: id, and the counter's name. */
#define RP_LOSSES(X)                                                                               \
    X(QUEUE_FULL, "samples_dropped_queue_full")                                                    \
    X(NO_MEMORY, "samples_dropped_no_memory")                                                      \
    X(STACK_UNREADABLE, "blocked_stacks_unreadable")                                               \
    X(STACK_TRUNCATED, "stacks_truncated")                                                         \
    X(STACK_INCOMPLETE, "stacks_incomplete")                                                       \
    X(TICKS_SKIPPED, "ticks_skipped_for_budget")                                                   \
    X(THREAD_LIMIT, "threads_past_limit")                                                          \
    X(THREAD_WITHOUT_TIMER, "threads_without_timer")                                               \
    X(WINDOW_UNWRITTEN, "windows_not_written")                                                     \
    X(RUM_EVENT, "rum_events_dropped")

#define RP_LOSS_ID(id, name) RP_LOSS_##id,
enum rp_loss { RP_LOSSES(RP_LOSS_ID) RP_LOSS_COUNT };
const char *rp_loss_name(enum rp_loss loss);

/* What a blocked thread waits for: id, and the value of its label. */
#define RP_WAITS(X)                                                                                \
    X(LOCK, "lock")                                                                                \
    X(CONDITION, "condition")                                                                      \
    X(DISK, "disk")                                                                                \
    X(NETWORK, "network")                                                                          \
    X(PIPE, "pipe")                                                                                \
    X(POLL, "poll")                                                                                \
    X(SLEEP, "sleep")                                                                              \
    X(CHILD, "child")                                                                              \
    X(OTHER, "other")

#define RP_WAIT_ID(id, name) RP_WAIT_##id,
/* For the first four, the names of the stack's frames decide, and any holder is only a candidate.
 */
enum rp_wait {
    RP_WAIT_UNKNOWN,
    RP_WAIT_FUTEX,
    RP_WAIT_LOCKLIKE_FUTEX,  /* with a value that the C library's locks wait on */
    RP_WAIT_CONTENDED_FUTEX, /* and called as only locks call it */
    RP_WAITS(RP_WAIT_ID) RP_WAIT_COUNT
};
/* Empty for those four. */
const char *rp_wait_name(enum rp_wait wait);

/* The first record. */
struct rp_begin_record {
    uint64_t start_epoch_ns;
    uint64_t period_ns; /* the nominal sampling interval */
    uint64_t length_ns; /* how long the window was meant to last */
    uint64_t records_cpu_time;
    uint64_t process_id;
    uint64_t sequence; /* profile_seq: counts from 0 within a runtime id */
    const char *runtime_id;
    const char *process_name;
    const char *run_id;      /* shared by the processes of one `rumprof run`, or empty */
    const char *gap_reason;  /* why it does not start where the one before ended, or empty */
    const char *home;        /* the process's $HOME, so that no upload has it; or empty */
    uint64_t records_states; /* 0 from 0.1.0, whose looks took a queued thread for a blocked one */
};

/*
 * key:value. runtime-id and profile_seq are in the first record, and are not repeated. An empty one
 * takes back all before it.
 */
struct rp_tag_record {
    const char *tag;
};

/* A mechanism that was not available, as a sentence for the user. */
struct rp_note_record {
    const char *text;
};

/* Holds for the whole window, wherever it stands. Either id may be empty. */
struct rp_session_record {
    const char *application_id;
    const char *session_id;
    /* What a service needs to apply a remote document that the process did not have. */
    uint64_t has_sampling;     /* 0 under a document, and from 0.1.0 */
    uint64_t overridden_flags; /* a bit for each flag that outranks it; these add up */
    uint64_t session_rate;     /* the bits of a float, in percent */
};

/* A loaded file. Its id is its place among the module records. The first is the executable. */
struct rp_module_record {
    uint64_t start, limit; /* the addresses of its code */
    uint64_t file_offset;  /* of `start` */
    uint64_t bias;         /* an address in the process minus the same address in the file */
    const char *path;      /* absolute where that is known, or "[vdso]" */
    const char *build_id;  /* lower-case hex, a Mach-O UUID as Apple writes it, or empty */
    /* Stand in for a missing build id; both 0 when unknown. */
    uint64_t file_size, file_modified_epoch_ns;
    const char *held_path; /* the sampler's descriptor for it, in /proc, or empty */
    const char *real_path; /* where the sampler found it, without symbolic links, or empty */
    /* Unless `inode` is 0, the host is another user's, and no path may lead to any other file. */
    uint64_t device, inode;
};

/* A name that the sampler has looked up itself, since its file may be out of reach later. */
struct rp_symbol_record {
    uint64_t module;       /* 0 for generated code */
    uint64_t start, limit; /* in the process: they span the function's frames in this window */
    const char *name;      /* as the file has it */
};

/* Where else generated code may be named. The last one counts. 0.1.0 wrote none. */
struct rp_perf_map_record {
    const char *path;       /* empty when there is no such place */
    uint64_t device, inode; /* of the map that the sampler found; else 0, and these two decide: */
    uint64_t user;          /* the host's */
    uint64_t birth_epoch_ns;
    uint64_t stale_size; /* so many bytes are an earlier process's */
};

/*
 * One frame under its caller. Its id is its place among the frame records, and a stack is the id
 * of its leaf. The same stack may appear under several ids.
 */
struct rp_frame_record {
    uint64_t caller;          /* an earlier frame; 0 at the root */
    uint64_t module;          /* 0 for generated code and for markers */
    uint64_t address;         /* in the process; in a caller it is the return address minus 1 */
    uint64_t function_offset; /* 1 + the distance from its function's start; 0 when unknown */
    uint64_t marker;          /* an rp_marker in place of an address */
};

/* Its id is its place among the thread records. It lives to the window's end unless it exits. */
struct rp_thread_record {
    uint64_t system_id;
    uint64_t start_ns;      /* 0 when it is older than the window */
    uint64_t start_routine; /* an address that siblings share; 0 when unknown */
    const char *name;       /* any bytes but NUL */
};

/* Replaces what its thread record said. */
struct rp_rename_record {
    uint64_t thread;
    const char *name;
    uint64_t start_routine;
};

/* A reading of the thread's precise CPU clock. The last one counts. */
struct rp_clock_record {
    uint64_t thread;
    uint64_t cpu_ns;
    uint64_t exit_ns;   /* when it ended; 0 while it lives */
    uint64_t queued_ns; /* 1 + the time that it has waited for a CPU; 0 when that was not read */
};

enum rp_sample_origin {
    RP_SAMPLE_OFF_TICK,         /* or from 0.1.0, which did not say */
    RP_SAMPLE_ON_TICK,          /* of the kernel */
    RP_SAMPLE_IN_PLACE_OF_TICK, /* from perf, because the thread was found to evade its timer */
};

/* The thread's CPU timer, or its perf event, fired here. */
struct rp_running_record {
    uint64_t thread, time_ns, stack;
    uint64_t weight_ns; /* the timer's period times the number of expiries */
    uint64_t labels;    /* the last of its thread's, or 0 */
    uint64_t origin;    /* an rp_sample_origin */
};

enum rp_thread_state {
    RP_THREAD_RUNNING,    /* on a CPU, or pushed off one */
    RP_THREAD_BLOCKED,    /* at `stack` */
    RP_THREAD_UNOBSERVED, /* the sampler itself was not running */
    RP_THREAD_GONE,
    RP_THREAD_WOKEN, /* waiting for a CPU, still inside a blocking call that no tick saw */
};

/* What a tick found. It holds until the thread's next state record, or the window's end. */
struct rp_state_record {
    uint64_t thread, time_ns, state, stack;
    uint64_t labels;       /* of a blocked thread, as for a running one */
    uint64_t interval_ns;  /* that the look stands for; 0 for the window's period */
    uint64_t wait, holder; /* of a blocked thread: an rp_wait, and a thread's system id or 0 */
    uint64_t is_preempted; /* a running thread was waiting for a CPU */
    /* No look sees a woken thread queue before it first runs. So long before time_ns it did. */
    uint64_t woken_ns;
};

/* Everything before it is complete up to time_ns. A sealed window ends with one. */
struct rp_checkpoint_record {
    uint64_t time_ns;
    uint64_t process_cpu_ns;  /* the kernel's total, which includes the profiler's */
    uint64_t profiler_cpu_ns; /* the sampler's thread */
    uint64_t seal;            /* an rp_seal */
    uint64_t
        observer_cpu_ns; /* its share of an observer outside, which neither of those includes */
};

enum rp_seal {
    RP_SEAL_NONE, /* the window goes on */
    RP_SEAL_ROLLED,
    RP_SEAL_LAST, /* the process ended, or sampling did */
};

/* Its id is its place among the label records, and a set of labels is the id of its last. */
struct rp_label_record {
    uint64_t previous; /* an earlier label of the same set, or 0 */
    const char *key, *value;
};

/* Holds until the next view record. An empty id is no view. */
struct rp_view_record {
    uint64_t time_ns; /* when the app set it: for running samples */
    /* The first tick since then: for blocked spans, which are only known to last from tick to tick.
     */
    uint64_t seen_ns;
    const char *id, *name;
};

enum rp_event_type { RP_EVENT_VITAL, RP_EVENT_HANG, RP_EVENT_LONG_TASK };

/* A RUM event. A later one of the same type and id replaces it. */
struct rp_event_record {
    uint64_t type;
    const char *id, *name;
    uint64_t start_epoch_ns; /* on the device's clock */
    uint64_t duration_ns, has_ended;
    uint64_t thread; /* the system id of one that hangs, or 0 */
};

/*
 * The server's clock minus the device's, as two's complement. The last holds for the whole window.
 */
struct rp_offset_record {
    uint64_t offset_ns;
};

/* Replaces the first record's, for the whole window: it has joined a session of another cohort. */
struct rp_cpu_flag_record {
    uint64_t records_cpu_time;
};

/* Why sampling stops at this window's end, though the process goes on. */
struct rp_stop_record {
    const char *reason;
};

/* Some of the window's running stacks came from there: "timer" or "perf". */
struct rp_source_record {
    const char *name;
    uint64_t tick_ns; /* the kernel's, if the source fires only on that; else 0 */
};

/* Adds to a loss counter. */
struct rp_loss_record {
    uint64_t loss, count;
};

#endif
