/*
 * This table holds the threads that the observer follows, and finds them by thread id or by timer.
 * It belongs to the sampler's thread, and has no lock. A zeroed one is empty.
 */
#ifndef RP_SAMPLER_LINUX_TASK_TABLE_H
#define RP_SAMPLER_LINUX_TASK_TABLE_H

#include "base/lockstep.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/rounds.h"
#include "sampler/recorder.h"

/* Room for the rest is mapped only when needed, since mlockall would lock it all. */
#define RP_FIRST_TASKS 64
#define RP_EARLY_TASKS 1024
#define RP_TASK_BUCKETS 4096

enum rp_task_phase {
    RP_TASK_FREE,
    RP_TASK_ACTIVE,  /* looked at in every tick */
    RP_TASK_PARKED,  /* idle or nearly so: checked together with the others, or in rounds */
    RP_TASK_MISSING, /* gone, but its exit event may still be in the queue */
    RP_TASK_EXITED,  /* recorded as ended, though the kernel may still list it */
};

/* The first is the id in /proc, and the last the one in the host's own pid namespace. */
enum rp_task_key { RP_BY_ID, RP_BY_TIMER, RP_BY_HOST_ID, RP_KEY_COUNT };

/* What has been seen of a thread's signal mask. */
struct rp_mask_evidence {
    uint64_t wait_mask;          /* as /proc last showed it in a masked wait */
    int64_t awake_cpu_ns;        /* its clock when it was first found awake since a sleep, or 0 */
    uint32_t waits, preemptions; /* at the last reading */
    unsigned glimpses;           /* readings that found it at work with our signal open */
    bool has_masked_waits, has_wait_mask, blocks_between_waits;
};

/* A thread's `schedstat` file, which is also its clock to an observer outside. */
struct rp_task_schedstat {
    int file;                         /* negative unless it is kept open */
    struct rp_schedstat last, looked; /* as last read, and as at the last look that used it */
    int64_t looked_ns;                /* when that was, or 0 */
    int64_t queued_base_ns; /* the part from before it was adopted; negative until it is read */
    int64_t usual_turn_ns;  /* after a wake-up, where that was the only turn between two looks */
    bool has_just_arrived;  /* on a CPU, and the kernel has not yet counted its time there */
};

/* How the kernel's tick has lately met a thread. */
struct rp_evasion {
    int64_t start_cpu_ns, weight_ns; /* its clock, and what its timer's samples weigh since */
    int64_t waited_ns, found_ns;     /* when it was last seen in a wait, and last found to evade */
    int64_t first_ns;                /* from which `ticks` count */
    /* The share of its CPU time that they weighed when that was found too little; else 0. */
    float coverage;
    bool prefers_timer; /* perf covered still less */
    struct rp_tick_phases phases;
    unsigned wait_count, tick_count;
    uint32_t ticks[RP_LOCKSTEP_BATCH];
};

struct rp_perf_ring;

struct rp_task {
    struct rp_thread thread;
    int keys[RP_KEY_COUNT]; /* the timer is negative when there is none */
    int syscall_file;       /* negative unless it is kept open */
    enum rp_task_phase phase;
    struct rp_mask_evidence mask;
    struct rp_task_schedstat schedstat;
    struct rp_futex_wait
        lock;            /* its address is 0 unless it may be waiting for a lock with an owner */
    uint64_t path_place; /* the descriptor or the instruction of its last wait for a file */
    enum rp_wait path_wait;
    struct rp_perf_ring *perf; /* NULL unless perf samples it */
    /* For perf: how far on its clock the samples so far account for it, and when that last held. */
    int64_t covered_cpu_ns, covered_ns;
    /* How far any samples account for its clock, or 0, and the part that is yet to be recorded. */
    int64_t explained_cpu_ns, unseen_ns;
    bool was_refused_perf;
    const char *untimed_note; /* why the stub had no timer for it at the last check, or NULL */
    uint64_t bounds;
    int64_t period_ns, earlier_period_ns, armed_ns, weight_since_armed_ns;
    int64_t blocked_cpu_ns;  /* its clock when its blocked stack was read; else negative */
    int64_t looked_cpu_ns;   /* its clock at the last look */
    int64_t check_cpu_ns;    /* if its clock gets here without a sample, its timer is checked */
    int64_t blocking_cpu_ns; /* its clock when it was first found to block our signal */
    int64_t hidden_cpu_ns;   /* its clock when a wait first hid its mask, or 0 */
    int64_t silent_user_ns;  /* the user time by which a sample must have come, or 0 */
    int64_t seen_ns;         /* when it was last known to be alive */
    int64_t moved_ns;        /* when its clock was last found to have moved */
    int64_t watched_ns; /* when a tick in rounds last found that the app watches it for hangs */
    int64_t adopted_ns, missed_ns, name_due_ns;
    int64_t looked_until_ns;            /* once it is missing: up to when looks stand for it */
    int64_t weighed_ns, weighed_cpu_ns; /* from which its load is judged */
    struct rp_look look;                /* in this round, while it is parked */
    uint32_t waits, preemptions;        /* at the last look; both 0 when they were not read */
    uint8_t recently_queued, recently_blocked; /* each counts down with the looks */
    uint16_t patience;                         /* periods of quiet before it is parked */
    uint16_t index, chain[RP_KEY_COUNT], busy_slot;
    bool awaits_holder,
        awaits_itself; /* its lock had one at the last look; it was this thread at the first */
    bool is_waking;    /* it is parked, but only until the round's end */
    bool is_replaced;  /* its id now belongs to another thread */
    bool is_sampled;   /* since the last tick */
    bool is_announced; /* it reported its own birth */
    bool was_blocking; /* our signal, at the last check */
    bool is_counted_untimed;
    bool awaits_timer; /* our signal was open when it started the sampler */
    bool has_stub_timer, was_asked_to_arm;
    bool has_spare_timer;   /* the stub's timer, or else its last one, sends RP_SPARE_SIGNAL */
    bool is_between_timers; /* the stub has reported the end of one, and no other since */
    bool is_timed;          /* a timer serves it, or may yet, so it needs no other source */
    bool evades_timer;      /* it has a timer, but the kernel's tick meets its work unevenly */
    bool uses_io_uring;     /* it was seen in io_uring_enter, which a timer can end */
    struct rp_evasion evasion;
};

struct rp_task_table {
    size_t count, used; /* live entries; entries ever handed out */
    size_t busy_count;
    uint16_t first_free;
    uint16_t busy[RP_MAX_TASKS]; /* indexes of all that are not parked */
    uint16_t buckets[RP_KEY_COUNT][RP_TASK_BUCKETS];
    struct rp_task *early_tasks, *later_tasks; /* up to RP_EARLY_TASKS, and beyond */
    struct rp_task first_tasks[RP_FIRST_TASKS];
};

void rp_task_table_free(struct rp_task_table *table);

/* An active task with no timer and no file. NULL when the table is full or memory ran out. */
struct rp_task *rp_task_table_add(struct rp_task_table *table, int id);
void rp_task_table_remove(struct rp_task_table *table, struct rp_task *task);

struct rp_task *rp_task_table_find(struct rp_task_table *table, enum rp_task_key key, int value);
/* Takes the id from any other task that has it. */
void rp_task_table_set_host_id(struct rp_task_table *table, struct rp_task *task, int id);
void rp_task_table_set_timer(struct rp_task_table *table, struct rp_task *task, int timer);

/* Parking or removing a task moves the last busy one into its place, so walk them backwards. */
void rp_task_table_set_phase(struct rp_task_table *table, struct rp_task *task,
                             enum rp_task_phase phase);

static inline bool rp_task_is_alive(const struct rp_task *task)
{
    return task->phase == RP_TASK_ACTIVE || task->phase == RP_TASK_PARKED;
}

/* For an index below `used`. */
static inline struct rp_task *rp_task_table_at(struct rp_task_table *table, size_t index)
{
    if (index < RP_FIRST_TASKS)
        return &table->first_tasks[index];
    return index < RP_EARLY_TASKS ? &table->early_tasks[index - RP_FIRST_TASKS]
                                  : &table->later_tasks[index - RP_EARLY_TASKS];
}

static inline struct rp_task *rp_task_table_busy(struct rp_task_table *table, size_t slot)
{
    return rp_task_table_at(table, table->busy[slot]);
}

#endif
