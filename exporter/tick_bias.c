/* docs/internals/accounting.md gives the reason for each rule. */
#include "exporter/tick_bias.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/lockstep.h"

/* Work that the ticks meet at more places than this, or this close together, keeps its stacks. */
#define ENOUGH_PLACES 4.2
#define FINE_GRID_NS RP_MS
#define COMPARED_SAMPLES 256
#define MAX_DEPTH 512 /* beyond any stack that the sampler writes */

struct thread {
    const struct rp_window *window;
    struct rp_observations *running;
    const struct rp_observations *blocked;
    /* The samples on a tick that closely follow a wait: their indexes, and their ticks. */
    size_t *suspects;
    uint32_t *ticks;
    size_t suspect_count;
};

static struct rp_observation *sample_at(const struct thread *thread, size_t index)
{
    return &thread->running->list.items[index];
}

/* Work that every tick meets looks unbroken too, so there a gap is not asked for. */
static void find_suspects(struct thread *thread, bool is_met_at_one_place)
{
    const struct rp_observation *waits = thread->blocked->list.items;
    int64_t tick_ns = thread->window->kernel_tick_ns, first_ns = 0, last_ns = 0, resumed_ns = 0;
    size_t begun = 0;
    for (size_t i = 0; i < thread->running->list.count; i++) {
        int64_t time_ns = sample_at(thread, i)->end_ns;
        /* A thread that is rarely looked at may compute for long while it seems to wait. */
        if (i == 0 || is_met_at_one_place ||
            time_ns - last_ns > sample_at(thread, i)->weight_ns + tick_ns)
            resumed_ns = time_ns;
        last_ns = time_ns;
        while (begun < thread->blocked->list.count &&
               waits[begun].end_ns - waits[begun].weight_ns <= time_ns)
            begun++;
        if (sample_at(thread, i)->origin != RP_SAMPLE_ON_TICK || begun == 0 ||
            !rp_lockstep_follows_wait(time_ns, RP_MIN(resumed_ns, waits[begun - 1].end_ns),
                                      tick_ns))
            continue;
        if (thread->suspect_count == 0)
            first_ns = time_ns;
        thread->ticks[thread->suspect_count] =
            (uint32_t)((time_ns - first_ns + tick_ns / 2) / tick_ns);
        thread->suspects[thread->suspect_count++] = i;
    }
}

static const struct rp_frame_record *frame_of(const struct rp_window *window, uint64_t id)
{
    return &window->frames.items[id - 1];
}

/*
 * The frame of `main` or of the thread's start routine, which is the first that the C library
 * calls. 0 if the stack does not show it.
 */
static uint64_t entry_frame(const struct rp_window *window, uint64_t stack)
{
    uint64_t entry = 0, depth = 0;
    for (uint64_t id = stack; id != 0 && frame_of(window, id)->caller != 0;) {
        const struct rp_frame_record *frame = frame_of(window, id);
        const struct rp_frame_record *caller = frame_of(window, frame->caller);
        if (caller->marker != RP_MARKER_NONE || ++depth > MAX_DEPTH)
            return 0;
        if (caller->module != frame->module && caller->caller != 0)
            entry = id;
        id = frame->caller;
    }
    return entry;
}

static bool is_same_function(const struct rp_frame_record *a, const struct rp_frame_record *b)
{
    return a->caller == b->caller && a->module == b->module &&
           a->address - a->function_offset == b->address - b->function_offset;
}

/* Any deeper frame that all samples share might still be passed by in the work that none met. */
static uint32_t certain_stack(const struct thread *thread)
{
    const struct rp_window *window = thread->window;
    uint64_t certain = 0;
    for (size_t i = 0; i < thread->suspect_count; i++) {
        uint64_t entry = entry_frame(window, sample_at(thread, thread->suspects[i])->stack);
        if (entry == 0 ||
            (certain != 0 && !is_same_function(frame_of(window, certain), frame_of(window, entry))))
            return 0;
        certain = entry;
    }
    return (uint32_t)certain;
}

/* The rest of the sample's weight stays where it was in time, but loses its stack. */
static bool keep_only(struct thread *thread, size_t index, double share, uint32_t certain)
{
    struct rp_observation rest = *sample_at(thread, index);
    sample_at(thread, index)->weight_ns = (int64_t)((double)rest.weight_ns * share);
    rest.weight_ns -= sample_at(thread, index)->weight_ns;
    rest.stack = certain;
    rest.is_partial = true;
    rest.interval_ns = 0;
    return rest.weight_ns == 0 || rp_array_push(&thread->running->list, rest);
}

/* Whether perf, whose samples begin at that index, soon found the thread in that function too. */
static bool is_met_again(const struct thread *thread, uint32_t stack, size_t index)
{
    size_t end = RP_MIN(thread->running->list.count, index + COMPARED_SAMPLES);
    while (index < end &&
           !is_same_function(frame_of(thread->window, stack),
                             frame_of(thread->window, sample_at(thread, index)->stack)))
        index++;
    return index < end;
}

/* Of the samples that made the sampler turn to perf, drops those of the work that perf goes on
 * with. */
static void drop_replaced(struct thread *thread)
{
    size_t kept = 0, batch_start = 0;
    for (size_t i = 0, next = 0; i < thread->running->list.count; i++) {
        if (next < thread->suspect_count && thread->suspects[next] == i) {
            thread->ticks[kept] = thread->ticks[next];
            thread->suspects[kept++] = thread->suspects[next++];
        } else if (sample_at(thread, i)->origin == RP_SAMPLE_IN_PLACE_OF_TICK) {
            for (size_t left = RP_LOCKSTEP_BATCH; left > 0 && kept > batch_start; left--) {
                struct rp_observation *suspect = sample_at(thread, thread->suspects[--kept]);
                if (!is_met_again(thread, suspect->stack, i))
                    continue;
                thread->running->weight_ns -= (double)suspect->weight_ns;
                suspect->weight_ns = 0;
            }
            batch_start = kept;
        }
    }
    thread->suspect_count = kept;
}

/*
 * The time that the timer missed before perf came is of the work that perf then met, so it goes to
 * those samples alone, and at most doubles them. False if some is left.
 */
static bool give_missed_time_to_perf(struct thread *thread, int64_t cpu_ns)
{
    double perf_ns = 0, missed_ns = (double)cpu_ns - thread->running->weight_ns;
    for (size_t i = 0; i < thread->running->list.count; i++)
        if (sample_at(thread, i)->origin == RP_SAMPLE_IN_PLACE_OF_TICK)
            perf_ns += (double)sample_at(thread, i)->weight_ns;
    if (perf_ns == 0 || missed_ns <= 0)
        return true;
    for (size_t i = 0; i < thread->running->list.count; i++) {
        struct rp_observation *sample = sample_at(thread, i);
        if (sample->origin != RP_SAMPLE_IN_PLACE_OF_TICK)
            continue;
        int64_t more_ns = (int64_t)((double)sample->weight_ns * RP_MIN(1, missed_ns / perf_ns));
        sample->weight_ns += more_ns;
        thread->running->weight_ns += (double)more_ns;
    }
    return missed_ns <= perf_ns;
}

/* A wait begins at the look that found it, and ends at the one that found the thread running. */
static bool is_locked_to_every_tick(const struct thread *thread)
{
    const struct rp_observation *waits = thread->blocked->list.items;
    int64_t tick_ns = thread->window->kernel_tick_ns;
    struct rp_tick_phases phases = {0};
    for (size_t i = 1; i < thread->blocked->list.count; i++) {
        int64_t start_ns = waits[i].end_ns - waits[i].weight_ns;
        if (start_ns == waits[i - 1].end_ns)
            continue;
        rp_tick_phases_add(&phases, waits[i - 1].end_ns, tick_ns, true);
        rp_tick_phases_add(&phases, start_ns, tick_ns, false);
    }
    return rp_tick_phases_are_locked(&phases);
}

/* As rp_lockstep_compare. */
static int compare_with_clock(const struct thread *thread, int64_t cpu_ns)
{
    double ticked_ns = 0, other_ns = 0;
    /* The budget may have stretched the window's. */
    int64_t period_ns = 0;
    for (size_t i = 0; i < thread->running->list.count; i++) {
        period_ns = RP_MAX(period_ns, sample_at(thread, i)->weight_ns);
        *(sample_at(thread, i)->origin == RP_SAMPLE_ON_TICK ? &ticked_ns : &other_ns) +=
            (double)sample_at(thread, i)->weight_ns;
    }
    /* Where perf did most of the work, its own small errors would outweigh the timer's time. */
    if (other_ns > (double)cpu_ns / 2 || ticked_ns > (double)(INT64_MAX / 2))
        return 0;
    return rp_lockstep_compare((int64_t)ticked_ns, cpu_ns - (int64_t)other_ns,
                               thread->window->kernel_tick_ns, period_ns);
}

static bool judge(struct thread *thread, bool is_met_at_one_place, struct rp_tick_bias *bias)
{
    struct rp_lockstep step;
    bool is_in_step =
        rp_lockstep_find(thread->ticks, thread->suspect_count, bias->misses_work, &step);
    bool keeps_stacks = is_in_step && !is_met_at_one_place &&
                        (step.places > ENOUGH_PLACES ||
                         thread->window->kernel_tick_ns < step.repeats * FINE_GRID_NS);
    if (!is_in_step && !is_met_at_one_place)
        return true;
    bias->is_uneven = true;
    uint32_t certain = certain_stack(thread);
    for (size_t i = 0; i < thread->suspect_count; i++) {
        double even_share = is_met_at_one_place
                                ? 0
                                : (double)step.floor / step.counts[thread->ticks[i] % step.modulus];
        double weight_ns = (double)sample_at(thread, thread->suspects[i])->weight_ns;
        if (keeps_stacks)
            bias->doubt += (1 - even_share) * weight_ns / thread->running->weight_ns / step.places;
        else if (!keep_only(thread, thread->suspects[i], even_share, certain))
            return false;
    }
    return true;
}

bool rp_tick_bias_remove(const struct rp_window *window, struct rp_observations *running,
                         const struct rp_observations *blocked, int64_t cpu_ns, bool is_crowded,
                         struct rp_tick_bias *bias)
{
    size_t count = running->list.count;
    if (window->kernel_tick_ns == 0 || count == 0 || blocked->list.count == 0)
        return true;
    struct thread thread = {window,
                            running,
                            blocked,
                            calloc(count, sizeof *thread.suspects),
                            calloc(count, sizeof *thread.ticks),
                            0};
    bool is_done = thread.suspects && thread.ticks;
    if (is_done) {
        int comparison = is_crowded ? 0 : compare_with_clock(&thread, cpu_ns);
        bool is_met_at_one_place = comparison > 0 || is_locked_to_every_tick(&thread);
        find_suspects(&thread, is_met_at_one_place);
        size_t suspect_count = thread.suspect_count;
        drop_replaced(&thread);
        bias->is_uneven = thread.suspect_count < suspect_count;
        bias->misses_work = !give_missed_time_to_perf(&thread, cpu_ns) || comparison < 0;
        is_done = judge(&thread, is_met_at_one_place, bias);
    }
    free(thread.suspects);
    free(thread.ticks);
    return is_done;
}
