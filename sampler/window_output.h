/*
 * This is the sequence of window files that one process writes, with what each says about itself.
 * The loop and the recorder call it on the sampler's thread. A host's thread writes a window only
 * to say why there is no sampler.
 */
#ifndef RP_SAMPLER_WINDOW_OUTPUT_H
#define RP_SAMPLER_WINDOW_OUTPUT_H

#include <stdatomic.h>

#include "sampler/plan.h"
#include "spool/format/window_writer.h"
#include "spool/quota.h"
#include "spool/window_file.h"

#define RP_MAX_NOTES 24

struct rp_sealed_window {
    uint64_t sequence;
    int64_t end_epoch_ns; /* 0 when there is none */
};

/* What outlasts a run of the sampler. Zeroed at first. The atomic fields are for any thread. */
struct rp_window_history {
    char runtime_id[RP_UUID_SIZE];
    uint64_t sequence;
    int64_t epoch_offset_ns;
    const char *gap_reason;
    struct rp_sealed_window last_sealed;
    int64_t observer_cpu_ns; /* this process's share of an observer outside, so far */
    _Atomic uint64_t sealed_count, total_losses[RP_LOSS_COUNT];
    const char *_Atomic latest_note;
};

/* Times are on the monotonic clock, and CPU times count from the start of the process. */
struct rp_window_output {
    const struct rp_plan *plan; /* the one in force */
    struct rp_window_history *history;
    int folder;
    struct rp_window_file file, next_file; /* an fd is negative when there is no such file */
    struct rp_begin_record next;
    bool has_checkpoint;
    bool is_short_of_space; /* why the last window could not be prepared */
    int64_t start_ns, due_ns;
    int64_t process_base_ns, own_base_ns, observer_base_ns;
    const char *notes[RP_MAX_NOTES];
    size_t note_count;
    uint64_t losses[RP_LOSS_COUNT];          /* not yet in any file */
    uint64_t reported_losses[RP_LOSS_COUNT]; /* those of them that the history has */
    struct rp_quota quota;
    struct rp_window_writer writer;
};

struct rp_totals {
    int64_t time_ns, process_cpu_ns, own_cpu_ns;
};

/* `output` is zeroed. Opens nothing. */
void rp_window_output_init(struct rp_window_output *output, const struct rp_plan *plan,
                           struct rp_window_history *history);

/* Creates the file of a window that is to start at time_ns. */
bool rp_window_output_prepare(struct rp_window_output *output, int64_t time_ns);

/* Starts the prepared window. If there is none, records are dropped until the next attempt. */
void rp_window_output_begin(struct rp_window_output *output, struct rp_totals totals);

/* With a seal, it also closes the file. So does a failed write, which counts a loss. */
void rp_window_output_checkpoint(struct rp_window_output *output, struct rp_totals totals,
                                 enum rp_seal seal);

/* Says why no window follows the open one. */
void rp_window_output_say_stop(struct rp_window_output *output, const char *reason);

/* Deletes the open window, which is no loss. */
void rp_window_output_discard(struct rp_window_output *output);

/* The plan has changed, and the open window goes on under it. */
void rp_window_output_amend(struct rp_window_output *output, const struct rp_plan *before);

/* As records give it. */
static inline uint64_t rp_window_output_time(const struct rp_window_output *output, int64_t time_ns)
{
    return (uint64_t)RP_MAX(0, time_ns - output->start_ns);
}

/* Goes into this window and every later one. `text` is a constant. */
void rp_window_output_note(struct rp_window_output *output, const char *text);

/* Shows the losses so far in the history, as each checkpoint does. */
void rp_window_output_report_losses(struct rp_window_output *output);

/*
 * For when no window is expected to carry their count: adds the lost RUM events to the ledger.
 * -EWOULDBLOCK while another has its lock.
 */
int rp_window_output_store_lost_events(struct rp_window_output *output);

/* A descriptor to close, or a negative errno value. */
int rp_window_output_reach_spool(const struct rp_window_output *output);

void rp_window_output_close_folder(struct rp_window_output *output);

#endif
