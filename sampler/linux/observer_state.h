/*
 * This is the Linux observer's state, and the functions that its files offer each other. They run
 * on the observer's thread unless said otherwise. The loop sees only sampler/observer.h.
 */
#ifndef RP_SAMPLER_LINUX_OBSERVER_STATE_H
#define RP_SAMPLER_LINUX_OBSERVER_STATE_H

#include "sampler/linux/events.h"
#include "sampler/linux/kept_bytes.h"
#include "sampler/linux/name_search.h"
#include "sampler/linux/own_indexes.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/release.h"
#include "sampler/linux/target.h"
#include "sampler/unwind/unwinder.h"

#define RP_MAX_FIRST_CLOCKS 256
/* Of a process with more, only so many are dealt with for each tick. */
#define RP_THREADS_PER_TICK 64
#define RP_MAX_SOURCES 3
/* Beside rounds, threads that wait for a known holder stay active while there are no more. */
#define RP_ACTIVE_COUNT_FOR_HOLDERS 32

struct rp_first_clock {
    int id;
    int64_t cpu_ns;
};

struct rp_thread_scan {
    int64_t due_ns, list_due_ns;
    int64_t counted_ns; /* when every thread was last known to be in the table */
    bool has_listed, was_miscounted;
    bool saw_birth_or_exit; /* since the threads were last counted */
    size_t unfollowed;      /* threads past the limit */
    size_t first_clock_count;
    struct rp_first_clock first_clocks[RP_MAX_FIRST_CLOCKS];
};

struct rp_parked {
    int64_t unexplained_ns;  /* the process's CPU time that no thread in the table had used */
    int64_t unchecked_ns;    /* more of that, which only a window's end has shown */
    bool is_measured;        /* unexplained_ns is being kept up */
    bool is_check_owed;      /* a process outside has run since this round began */
    bool is_in_rounds;       /* or else all are checked at every tick */
    bool is_joint;           /* this round checks them together */
    bool may_await_locks;    /* some had a lock's address when they were parked */
    int64_t reviewed_cpu_ns; /* tasks_cpu_ns when the holders of those locks were last read */
    unsigned waiter_count;   /* of this round: those that will become active to follow a holder */
    unsigned look_count, moved_count; /* of this round: all, and those at a thread that had run */
    int64_t cost_ns;                  /* of this round's looks */
    struct rp_rounds rounds;
};

struct rp_kept_perf_map {
    struct rp_kept_bytes bytes;
    struct rp_perf_map_place place; /* as last found. Its inode is 0 until then */
    bool is_gone;
    uint64_t birth_epoch_ns;
    struct {
        uint64_t inode, size, hash;
    } stale;             /* a map that was there before the host, which may append to it */
    uint64_t stale_size; /* how much of the present one that is */
    uint64_t window;     /* the last that was told */
};

struct rp_observer {
    struct rp_recorder *recorder;
    const struct rp_plan *plan;
    struct rp_target *target;
    const struct rp_source_ops *sources[RP_MAX_SOURCES]; /* the first so many are set */
    size_t source_count;
    bool is_wrapped; /* wrappers report threads and keep our signal open */
    int64_t now_ns;
    int64_t settled_ns;         /* up to when all is recorded */
    int64_t host_end_ns;        /* when a process outside ended, once that is known; else 0 */
    int64_t period_ns;          /* for timers, with the budget's stretch */
    struct rp_look sparse_look; /* what the next tick stands for, if not for itself alone */
    int64_t kernel_tick_ns;
    int own_id; /* 0 when the observer is outside */
    int own_folder, task_folder, max_kept_file;
    size_t live_count;
    int64_t tasks_cpu_ns;       /* the sum of every task's latest reading, ended ones included */
    int64_t earlier_own_cpu_ns; /* of the sampler's threads before a pause */
    int64_t own_cpu_ns;
    uint64_t random;
    bool has_small_alternate_stack; /* in a host without the wrappers */
    bool is_signal_taken, has_sample, has_run;
    struct rp_quirks quirks;
    struct rp_thread_scan scan;
    struct {
        struct rp_futex_wait wait;
        int64_t time_ns;
        uint32_t holder;
    } last_lock; /* most waiters share one */
    struct rp_module_roots roots;
    struct rp_kept_perf_map perf_map;
    struct rp_memory memory;
    struct rp_trace trace;
    uint8_t chunk[RP_STACK_CHUNK];
    struct rp_unwinder unwinder;
    struct rp_own_indexes own_indexes;
    struct rp_task_table table;
    struct rp_parked parked;
};

static inline struct rp_look rp_observer_this_tick(const struct rp_observer *observer)
{
    return observer->sparse_look.since_ns
               ? observer->sparse_look
               : (struct rp_look){observer->now_ns, observer->now_ns + observer->period_ns};
}

/* tasks.c: a followed thread's life. */

/* Its CPU time counts from cpu_ns on. `id` is the one in /proc. NULL past the limit. */
struct rp_task *rp_task_adopt(struct rp_observer *observer, int id, struct rp_thread thread);
static inline int64_t rp_task_cpu_ns(struct rp_observer *observer, struct rp_task *task)
{
    return observer->target->ops->thread_cpu_ns(observer, task);
}
/* Reads its clock. False when it has ended, or its id now belongs to another thread. */
bool rp_task_read_clock(struct rp_observer *observer, struct rp_task *task);
void rp_task_set_clock(struct rp_observer *observer, struct rp_task *task, int64_t cpu_ns);
void rp_task_activate(struct rp_observer *observer, struct rp_task *task);
/* Parks a task that has been quiet for long enough, or that does little in a crowd. */
void rp_task_consider_parking(struct rp_observer *observer, struct rp_task *task);
/* In a crowd, a new one is parked at once: many end before a look at each could be afforded. */
void rp_task_park_if_crowded(struct rp_observer *observer, struct rp_task *task);
/* For a task that will not be looked at for a while. */
void rp_task_put_away(struct rp_observer *observer, struct rp_task *task);
/* The second says whether it has used hardly any CPU time since the first. */
void rp_task_weigh_from_now(struct rp_observer *observer, struct rp_task *task);
bool rp_task_is_light(const struct rp_observer *observer, const struct rp_task *task);
static inline bool rp_task_is_main(const struct rp_observer *observer, const struct rp_task *task)
{
    return task->keys[RP_BY_ID] == observer->target->process_id;
}
void rp_task_miss(struct rp_observer *observer, struct rp_task *task);
void rp_task_end(struct rp_observer *observer, struct rp_task *task, int64_t exit_ns);
/* Moves a missing or exited task on, towards leaving the table. */
void rp_task_reap(struct rp_observer *observer, struct rp_task *task, bool at_once);
void rp_task_refresh_name(struct rp_observer *observer, struct rp_task *task);
/* Returns its `syscall` file, or a negative errno value. */
int rp_task_open_file(struct rp_observer *observer, struct rp_task *task);
/* Into schedstat.last. */
bool rp_task_read_schedstat(struct rp_observer *observer, struct rp_task *task, int max_kept_file);
void rp_task_close_files(struct rp_task *task);

/* running.c: what every source of running stacks needs. */

/* Takes in everything that the sources hold. */
void rp_running_drain(struct rp_observer *observer);
/* After a reading of its clock: sees to it that a task that runs also gives samples. */
void rp_running_observe(struct rp_observer *observer, struct rp_task *task);
void rp_running_release(struct rp_observer *observer, struct rp_task *task);
/* Records observer->trace as a sample of the task. */
void rp_running_record(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                       int64_t weight_ns);
/* Records a sample of [running: not sampled], so that no stack is charged with that time. */
void rp_running_record_unseen(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                              int64_t weight_ns);
/* Returns this window's time up to `cpu_ns` that no sample explains, for the caller to record. */
int64_t rp_running_take_unexplained(struct rp_task *task, int64_t cpu_ns);
/* The task had no timer up to `cpu_ns`. Unless perf has it, that is recorded, a period at a time.
 */
void rp_running_add_unseen(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                           int64_t cpu_ns);
/* Unwinds and records the handler's sample, whose stack and labels are at `bytes`. */
void rp_running_take_sample(struct rp_observer *observer, struct rp_task *task,
                            const struct rp_sample_event *sample, const uint8_t *bytes,
                            int64_t weight_ns);
/* `id` is the thread's in /proc. NULL, which is counted, past the limit. */
struct rp_task *rp_running_take_birth(struct rp_observer *observer, int id,
                                      const struct rp_life_event *birth);
void rp_running_take_exit(struct rp_observer *observer, struct rp_task *task,
                          const struct rp_life_event *exit);
/* The task computes, and no source samples it. `note` is a constant that says why. */
void rp_running_count_untimed(struct rp_observer *observer, struct rp_task *task, const char *note);

/* kept_perf_map.c: the host's /tmp/perf-PID.map. */

void rp_perf_map_path(char *path, size_t size, int host_process_id);
/* These enclose each run of the sampler's thread. */
void rp_kept_perf_map_start(struct rp_observer *observer);
void rp_kept_perf_map_stop(struct rp_observer *observer);
/* Does nothing in a window without generated code, nor if `only_once` and it has looked in it. */
void rp_kept_perf_map_look(struct rp_observer *observer, bool only_once);
bool rp_kept_perf_map_needs_names(const struct rp_kept_perf_map *map);
/*
 * Of lines that overlap, the later wins. Returns the bytes that hold the names. Those may be
 * `opened`, which the caller frees.
 */
struct rp_kept_bytes *rp_kept_perf_map_search(struct rp_observer *observer,
                                              struct rp_name_search *search,
                                              struct rp_kept_bytes *opened);

/* saved_names.c: call it when all of a window's stacks are recorded. */
void rp_saved_names_write(struct rp_observer *observer);

/* blocked.c: one look at a thread whose clock has moved since it was last seen blocked. */
void rp_blocked_observe(struct rp_observer *observer, struct rp_task *task, struct rp_look look);
/* *call is negative outside a call. */
enum rp_task_state rp_blocked_read_registers(struct rp_observer *observer, struct rp_task *task,
                                             struct rp_registers *registers, long *call);

/* run_queue.c: a thread's time in the queue for a CPU. Both come before a look is recorded. */
void rp_run_queue_take_look(struct rp_observer *observer, struct rp_task *task, struct rp_look look,
                            bool is_on_cpu);
/* It has been queued since the last look. */
void rp_run_queue_extend(struct rp_observer *observer, struct rp_task *task);

/* waits.c: what a blocked thread waits for. */
/* Sets the wait and the holder of observer->trace. `registers` is NULL if they are unreadable. */
void rp_wait_classify(struct rp_observer *observer, struct rp_task *task, long call,
                      const struct rp_registers *registers, struct rp_look look);
/* For a thread that has not run since. A lock changes hands without waking all who wait for it. */
void rp_wait_review_holder(struct rp_observer *observer, struct rp_task *task, struct rp_look look);
/* For a thread that has just been given its look in a round. */
void rp_wait_expire_holder(struct rp_observer *observer, struct rp_task *task);

/* mask.c: whether a thread blocks our signal. */
enum rp_mask {
    RP_MASK_OPEN,
    RP_MASK_BLOCKS,
    RP_MASK_HIDDEN, /* by a wait that has, or may have, a mask of its own */
    RP_MASK_UNSURE, /* it may have been woken from such a wait, and not have run since */
    RP_MASK_UNREADABLE,
};

/* Unless it must be sure, takes the mask of the moment for the thread's own. */
enum rp_mask rp_mask_read(struct rp_observer *observer, struct rp_task *task, bool must_be_sure);

/* evasion.c: sets and clears a task's evades_timer. */
void rp_evasion_take_sample(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                            int64_t weight_ns);
/* A look has found it in a new wait. */
void rp_evasion_take_wait(struct rp_observer *observer, struct rp_task *task);
/* A look has found it running, or not, and is yet to be recorded. */
void rp_evasion_take_look(struct rp_observer *observer, struct rp_task *task, bool is_running);
void rp_evasion_review(struct rp_observer *observer, struct rp_task *task);

/* parked.c: the threads that ticks do not visit one by one. */
void rp_parked_tick(struct rp_observer *observer);
void rp_parked_add(struct rp_observer *observer, struct rp_task *task);
/* Before any other phase. Returns up to when the looks so far stand for the task. */
int64_t rp_parked_remove(struct rp_observer *observer, struct rp_task *task);
/* As rp_task_read_clock, and records it, since checkpoints pass a parked task by. */
bool rp_parked_read_clock(struct rp_observer *observer, struct rp_task *task);
void rp_parked_read_all(struct rp_observer *observer);
/* The process's CPU time, without a walk over many threads. */
int64_t rp_parked_process_cpu_ns(struct rp_observer *observer);

/* thread_scan.c: threads that nobody announced. */
void rp_thread_scan_tick(struct rp_observer *observer);
/* On the host's thread: older threads run on while the sampler's waits for a core. */
void rp_thread_scan_read_first_clocks(struct rp_thread_scan *scan);
/* Adopts every thread that /proc lists. */
void rp_thread_scan_list(struct rp_observer *observer);
void rp_thread_scan_all(struct rp_observer *observer);

#endif
