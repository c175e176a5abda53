/*
 * The Linux observer makes two choices, and these are their interfaces. Its target is this process
 * or another, and decides how clocks and memory are read. Its sources give the stacks of running
 * threads. The observer calls both on its own thread, unless said otherwise.
 */
#ifndef RP_SAMPLER_LINUX_TARGET_H
#define RP_SAMPLER_LINUX_TARGET_H

#include "base/sys.h"
#include "sampler/linux/task_table.h"
#include "sampler/observer.h"

/* What the target says of its perf map. */
struct rp_perf_map_place {
    char path[96];    /* for the exporter, whether the map is there yet or not; or empty */
    uint32_t user;    /* the host's */
    int64_t birth_ns; /* the host's, in case /proc no longer tells; or 0 */
    /* Of a map that is there. */
    struct rp_sys_status status;
    bool may_hold;   /* that keeps no mount from being unmounted */
    bool is_private; /* the exporter may be unable to reach it */
};

struct rp_target_ops {
    /* As rp_observer_new, and on its thread. It chooses the sources. False: out of memory. */
    bool (*start)(struct rp_observer *observer, bool is_on_host_thread, struct rp_totals *start);
    void (*stop)(struct rp_observer *observer);
    /* Sets up the folder of tasks, the memory and the modules. False: out of memory. */
    bool (*attach)(struct rp_observer *observer);
    void (*detach)(struct rp_observer *observer);

    /* Moves whenever the thread has run, and is negative once it is gone. */
    int64_t (*thread_cpu_ns)(struct rp_observer *observer, struct rp_task *task);
    int64_t (*process_cpu_ns)(struct rp_observer *observer);
    /* How much of that is the observer's. */
    int64_t (*own_cpu_ns)(struct rp_observer *observer);
    /* For a thread whose clock has just been read. It may say no where it cannot tell cheaply. */
    bool (*is_on_cpu)(struct rp_observer *observer, struct rp_task *task);
    /* For a thread that is runnable although is_on_cpu said no: whether it waits for a CPU. */
    bool (*is_queued)(struct rp_observer *observer, struct rp_task *task);
    /* Whether its clock is now that of a later thread with its id. */
    bool (*is_replaced)(struct rp_observer *observer, struct rp_task *task);
    /* The id by which the host knows a thread that /proc lists. */
    int (*host_id)(struct rp_observer *observer, int id);
    /* For a stack that is read now: see rp_modules_set_moment. */
    uint64_t (*loader_generation)(struct rp_observer *observer);
    /* Opens its perf map with its own rights, or returns a negative number. `place` is zeroed. */
    int (*open_perf_map)(struct rp_observer *observer, struct rp_perf_map_place *place);
    /* A constant for the profile, once a thread's registers may not be read. */
    const char *forbidden_note;
};

/* What the perf source asks of its target. Every note is a constant. */
struct rp_perf_ops {
    /* Whether it is too early or too late for a thread that has used `cpu_ns` unsampled. */
    bool (*is_untimely)(struct rp_observer *observer, int64_t cpu_ns);
    /* NULL if perf may be called now, and otherwise a note with the cure. */
    const char *(*refusal)(struct rp_observer *observer);
    /* The note for an event that failed with this negative errno value, or NULL for a plain one. */
    const char *(*explain)(struct rp_observer *observer, int error);
    /* Whether rings that take `total` bytes may take `more`. */
    bool (*has_room)(size_t total, size_t more);
    /*
     * These enclose the opening and mapping of events. The second is false if the profile's reader
     * may not see this process's samples. Both may be NULL.
     */
    void (*take_rights)(void);
    bool (*drop_rights)(struct rp_observer *observer);
    /* The process has mapped code. NULL where the loader's generation shows that by itself. */
    void (*note_mapping)(struct rp_observer *observer);
    const char *kernel_note; /* for system time that perf may not see */
};

/* The perf source's state for one process. */
struct rp_perf {
    const struct rp_perf_ops *ops;
    int max_file; /* the highest descriptor that an event may keep */
    struct rp_perf_ring *rings;
};

struct rp_target {
    const struct rp_target_ops *ops;
    int process_id; /* as /proc names it */
    struct rp_perf perf;
};

struct rp_source_ops {
    /* Records the samples, births and exits since the last call. */
    void (*drain)(struct rp_observer *observer);
    /* After a reading of its clock: sees to it that a task that runs also gives samples. */
    void (*observe)(struct rp_observer *observer, struct rp_task *task);
    /* The task has ended. */
    void (*release)(struct rp_observer *observer, struct rp_task *task);
    /* After each tick. May be NULL. */
    void (*after_tick)(struct rp_observer *observer);
    /* At the start, and before each checkpoint. May be NULL. */
    void (*check)(struct rp_observer *observer, bool is_window_end);
};

/* This process, with the timers that its own observer arms. */
struct rp_target *rp_self_target(void);

#endif
