/*
 * The recorder writes what an observer sees into windows, and carries the live threads from each
 * window into the next. The observer and the loop call it on the sampler's thread. Times are on the
 * monotonic clock.
 */
#ifndef RP_SAMPLER_RECORDER_H
#define RP_SAMPLER_RECORDER_H

#include "sampler/stack_table.h"
#include "sampler/window_output.h"

#define RP_THREAD_NAME_SIZE 64 /* Darwin's; Linux needs 16 */
#define RP_CACHED_LABEL_SETS 256

struct rp_thread {
    /* Set by the observer before rp_recorder_add; it keeps cpu_ns, the latest reading, fresh. */
    uint64_t system_id, start_routine;
    int64_t start_ns, cpu_ns;
    int64_t queued_ns; /* for a CPU, since it was added */
    bool has_queued_time;
    /* For its next state record. The last adds up until it is worth one. */
    bool is_preempted;
    int64_t look_interval_ns, woken_ns;
    char name[RP_THREAD_NAME_SIZE];
    /* The recorder's. */
    struct rp_thread *next, *previous;
    int64_t cpu_base_ns, cpu_written_ns;
    int64_t queued_base_ns, queued_written_ns;
    uint32_t id, stack, labels, holder;
    enum rp_thread_state state;
    enum rp_wait wait;
    bool was_preempted;
};

enum rp_stack_source { RP_STACKS_FROM_TIMER, RP_STACKS_FROM_PERF };

struct rp_recorder {
    struct rp_module *executable; /* set by the observer */
    int64_t kernel_tick_ns;       /* likewise, if it has samples on that tick */
    struct rp_thread *threads;
    uint64_t window, thread_count, module_count;
    uint64_t frames_before_table; /* a node's frame id is its number plus this */
    uint32_t table_limit, label_count;
    unsigned sources;  /* a bit for each that this window has named */
    int64_t cutoff_ns; /* unless 0, running samples from after this instant are left out */
    struct rp_label_set {
        uint64_t hash;
        uint32_t id;
    } label_sets[RP_CACHED_LABEL_SETS]; /* some of those written to this window */
    bool has_generated_code;            /* in this window */
    struct rp_stack_table table;
    struct rp_stack_table
        earlier; /* the addresses in this window's earlier tables, without callers */
    struct rp_trace scratch;
    struct rp_window_output output;
};

/* Follows rp_window_output_begin. */
void rp_recorder_begin_window(struct rp_recorder *recorder);

/* Forgets the threads and modules of an observer that is gone. */
void rp_recorder_clear(struct rp_recorder *recorder);

/* The CPU time that the thread has used so far is not counted. */
void rp_recorder_add(struct rp_recorder *recorder, struct rp_thread *thread);

/* It ended at exit_ns, and its last state stands until noticed_ns. */
void rp_recorder_remove(struct rp_recorder *recorder, struct rp_thread *thread, int64_t exit_ns,
                        int64_t noticed_ns);

void rp_recorder_rename(struct rp_recorder *recorder, struct rp_thread *thread, const char *name);
void rp_recorder_set_start_routine(struct rp_recorder *recorder, struct rp_thread *thread,
                                   uint64_t start_routine);

/* Writes the thread's CPU time and queued time, if either has moved. */
void rp_recorder_clock(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns);

void rp_recorder_sample(struct rp_recorder *recorder, const struct rp_thread *thread,
                        int64_t time_ns, const struct rp_trace *trace, int64_t weight_ns,
                        enum rp_sample_origin origin);

static inline void rp_recorder_running(struct rp_recorder *recorder, const struct rp_thread *thread,
                                       int64_t time_ns, const struct rp_trace *trace,
                                       int64_t weight_ns)
{
    rp_recorder_sample(recorder, thread, time_ns, trace, weight_ns, RP_SAMPLE_OFF_TICK);
}

/* Says where a running sample came from. Only the first call in a window costs anything. */
void rp_recorder_source(struct rp_recorder *recorder, enum rp_stack_source source);

/* `trace` is for a blocked thread. Writes nothing when nothing has changed. */
void rp_recorder_state(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns,
                       enum rp_thread_state state, const struct rp_trace *trace);

/* The lock for which a blocked thread waits has this holder now. */
void rp_recorder_holder(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns,
                        uint32_t holder);

static inline void rp_recorder_lose(struct rp_recorder *recorder, enum rp_loss loss, uint64_t count)
{
    recorder->output.losses[loss] += count;
}

static inline void rp_recorder_note(struct rp_recorder *recorder, const char *text)
{
    rp_window_output_note(&recorder->output, text);
}

#endif
