/* Gives each span its cause, and divides each wait for a lock by what its holder did meanwhile. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tools/why/steps.h"

#define MAX_CHAIN 8
/* At a handover, two threads can seem to wait for each other for a period or two. */
#define LEAST_DEADLOCK_NS (100 * RP_MS)
/* Many waiters times a busy holder's samples would be quadratic, so each link has a budget. */
#define SPARE_PARTS 100000
#define MAX_PARTS_OF_A_WAIT 65536
/* So many spans that end after a wait are tried, besides the one that starts earliest. */
#define LATE_SPANS 4

struct joiner {
    struct rp_why *why;
    uint32_t *earliest; /* for each place in `order`: of that and later spans, the first to start */
    int64_t *stuck_since; /* by thread: the start of the wait for a lock that it never left, or 0 */
    RP_ARRAY(uint32_t) found;
};

static uint32_t find_cause(struct rp_why *why, struct rp_why_cause cause)
{
    uint32_t key[] = {cause.parent, cause.activity, cause.function, cause.call};
    uint32_t id = rp_intern_table_find(&why->cause_keys, key, sizeof key);
    if (id)
        return id;
    if (cause.function)
        cause.rest =
            find_cause(why, (struct rp_why_cause){cause.parent, .activity = cause.activity});
    why->text.failed |= !rp_array_push(&why->causes, cause);
    return why->text.failed ? 0 : rp_why_intern(why, &why->cause_keys, key, sizeof key);
}

/* The call is named where it says more than the activity does. */
static uint32_t cause_of(struct rp_why *why, uint32_t parent, const struct rp_why_span *span)
{
    const char *call = rp_function_name(&why->functions, span->site.last_call);
    bool is_plain = span->activity == RP_ACTIVITY_QUEUED || span->activity == RP_ACTIVITY_SLEEP ||
                    (span->activity == RP_ACTIVITY_RUNNING && !rp_why_is_io_call(call)) ||
                    (span->activity == RP_ACTIVITY_LOCK && strstr(call, "mutex"));
    return find_cause(why, (struct rp_why_cause){parent, span->activity, span->site.function,
                                                 .call = is_plain ? 0 : span->site.call});
}

static void survey(struct joiner *joiner, uint32_t id)
{
    const struct rp_why *why = joiner->why;
    const struct rp_why_thread *thread = rp_why_thread(why, id);
    const struct rp_why_span *last = NULL, *earliest = NULL;
    bool is_stuck = true;
    for (size_t i = thread->placed_count; i-- > 0;) {
        const struct rp_why_span *span = rp_why_nth_span(why, thread, i);
        last = last ? last : span;
        if (!earliest || span->start_ns <= earliest->start_ns)
            earliest = span;
        joiner->earliest[thread->first + i] = (uint32_t)(earliest - why->spans.items);
        is_stuck &= span->holder && span->holder == last->holder;
        if (is_stuck)
            joiner->stuck_since[id] = RP_MAX(span->start_ns, 1);
    }
}

/* The thread that the part's own thread waited for, if the chain goes on. */
static uint32_t holder_of(const struct rp_why *why, struct rp_why_part part)
{
    return rp_why_cause(why, part.cause)->activity == RP_ACTIVITY_LOCK
               ? why->spans.items[part.shown].holder
               : 0;
}

static bool is_stuck(const struct joiner *joiner, const struct rp_why_span *span)
{
    const struct rp_why_thread *thread = rp_why_thread(joiner->why, span->thread);
    int64_t since_ns = joiner->stuck_since[span->thread];
    return span->is_placed && since_ns > 0 && span->end_ns > since_ns &&
           rp_why_nth_span(joiner->why, thread, thread->placed_count - 1)->end_ns - since_ns >=
               LEAST_DEADLOCK_NS;
}

enum circle { OPEN, SEEMING, DEADLOCK };

/* Whether `holder` is one of the threads that wait in the chain down to this part. */
static enum circle find_circle(const struct joiner *joiner, size_t index, uint32_t holder)
{
    const struct rp_why *why = joiner->why;
    for (bool are_stuck = true;; index = rp_why_part(why, index).parent) {
        struct rp_why_part part = rp_why_part(why, index);
        are_stuck = are_stuck && is_stuck(joiner, &why->spans.items[part.shown]);
        if (part.thread == holder)
            return are_stuck ? DEADLOCK : SEEMING;
        if (part.parent == index)
            return OPEN;
    }
}

static void consider(struct joiner *joiner, size_t wait, uint32_t index, int64_t end_ns)
{
    const struct rp_why_span *span = &joiner->why->spans.items[index];
    if (span->start_ns >= end_ns)
        return;
    /* Short of a deadlock, a holder cannot wait for its own waiter: that is a blurred edge. */
    enum circle circle = span->holder ? find_circle(joiner, wait, span->holder) : OPEN;
    if (circle == OPEN || (circle == DEADLOCK && is_stuck(joiner, span)))
        joiner->why->text.failed |= !rp_array_push(&joiner->found, index);
}

static void find_spans(struct joiner *joiner, size_t wait, const struct rp_why_thread *holder,
                       int64_t start_ns, int64_t end_ns)
{
    const struct rp_why *why = joiner->why;
    size_t limit =
        RP_MIN(rp_why_count_ended(why, holder, end_ns) + LATE_SPANS, holder->placed_count);
    joiner->found.count = 0;
    for (size_t i = rp_why_count_ended(why, holder, start_ns); i < limit; i++)
        consider(joiner, wait, why->order[holder->first + i], end_ns);
    if (limit < holder->placed_count)
        consider(joiner, wait, joiner->earliest[holder->first + limit], end_ns);
}

/* `part` is a copy of the wait at `parent`, cut to the time that it explains. */
static void add_part(struct rp_why *why, struct rp_why_part part, size_t parent, uint32_t cause)
{
    part.thread = holder_of(why, rp_why_part(why, parent));
    part.parent = (uint32_t)parent;
    part.cause = cause;
    if (part.time_ns > 0)
        why->text.failed |=
            rp_why_part_count(why) == INT32_MAX || !rp_array_push(&why->holder_parts, part);
}

static void add_bare_part(struct rp_why *why, struct rp_why_part part, size_t parent,
                          enum rp_activity activity)
{
    uint32_t cause = find_cause(why, (struct rp_why_cause){part.cause, .activity = activity});
    add_part(why, part, parent, cause);
    for (; activity == RP_ACTIVITY_DEADLOCK && cause; cause = rp_why_cause(why, cause)->parent)
        rp_why_cause(why, cause)->leads_to_deadlock = true;
}

static double time_within(const struct rp_why_span *span, const struct rp_why_part *part)
{
    int64_t overlap_ns =
        RP_MIN(span->end_ns, part->end_ns) - RP_MAX(span->start_ns, part->start_ns);
    return (double)span->time_ns * (double)overlap_ns / (double)(span->end_ns - span->start_ns);
}

static void join_exactly(struct joiner *joiner, size_t index, const struct rp_why_thread *holder)
{
    struct rp_why *why = joiner->why;
    struct rp_why_part wait = rp_why_part(why, index);
    find_spans(joiner, index, holder, wait.start_ns, wait.end_ns);
    double seen_ns = 0, length_ns = (double)(wait.end_ns - wait.start_ns);
    for (size_t i = 0; i < joiner->found.count; i++)
        seen_ns += time_within(&why->spans.items[joiner->found.items[i]], &wait);
    /* Samples leave small gaps between them, which are no reason to call time unseen. */
    double whole_ns = 2 * seen_ns >= length_ns ? seen_ns : length_ns;
    for (size_t i = 0; i < joiner->found.count; i++) {
        struct rp_why_span *span = &why->spans.items[joiner->found.items[i]];
        struct rp_why_part part = wait;
        part.start_ns = RP_MAX(span->start_ns, wait.start_ns);
        part.end_ns = RP_MIN(span->end_ns, wait.end_ns);
        part.time_ns = llround((double)wait.time_ns * time_within(span, &wait) / whole_ns);
        part.shown = joiner->found.items[i];
        span->is_holding |= 2 * time_within(span, &wait) >= (double)span->time_ns;
        add_part(why, part, index, cause_of(why, wait.cause, span));
    }
    wait.time_ns = llround((double)wait.time_ns * (1 - seen_ns / whole_ns));
    if (wait.time_ns > 0)
        add_bare_part(why, wait, index, RP_ACTIVITY_UNSEEN);
}

/* Looks at one instant in each slice. The golden ratio keeps those out of step with any loop. */
static void join_by_slices(struct joiner *joiner, size_t index, const struct rp_why_thread *holder,
                           size_t slices)
{
    struct rp_why *why = joiner->why;
    const struct rp_why_part wait = rp_why_part(why, index);
    double slice_ns = (double)(wait.end_ns - wait.start_ns) / (double)slices;
    for (size_t i = 0; i < slices; i++) {
        double phase = fmod((double)rp_why_part_count(why) * 0.6180339887, 1);
        int64_t instant_ns = wait.start_ns + (int64_t)(slice_ns * ((double)i + phase));
        struct rp_why_part part = wait;
        part.start_ns = wait.start_ns + (int64_t)(slice_ns * (double)i);
        part.end_ns =
            RP_MAX(wait.start_ns + (int64_t)(slice_ns * (double)(i + 1)), part.start_ns + 1);
        part.time_ns = wait.time_ns / (int64_t)slices;
        find_spans(joiner, index, holder, instant_ns, instant_ns + 1);
        if (joiner->found.count == 0) /* between two samples */
            find_spans(joiner, index, holder, instant_ns, instant_ns + 20 * RP_MS);
        if (joiner->found.count == 0) {
            add_bare_part(why, part, index, RP_ACTIVITY_UNSEEN);
            continue;
        }
        part.shown = joiner->found.items[0];
        why->spans.items[part.shown].is_holding = true;
        add_part(why, part, index, cause_of(why, wait.cause, &why->spans.items[part.shown]));
    }
}

/* About how many parts an exact join would give. */
static size_t count_overlaps(const struct rp_why *why, const struct rp_why_part *wait)
{
    uint32_t id = holder_of(why, *wait);
    return id ? 1 + rp_why_count_ended(why, rp_why_thread(why, id), wait->end_ns) -
                    rp_why_count_ended(why, rp_why_thread(why, id), wait->start_ns)
              : 0;
}

/* The most parts that each of these waits may have within the budget: a power of 2. */
static size_t choose_limit(const struct rp_why *why, size_t first, size_t end)
{
    enum { STEPS = 17 };
    _Static_assert(MAX_PARTS_OF_A_WAIT == 1 << (STEPS - 1), "the last step is the largest limit");
    size_t totals[STEPS] = {0}, step = STEPS - 1;
    for (size_t i = first; i < end; i++) {
        struct rp_why_part wait = rp_why_part(why, i);
        size_t count = count_overlaps(why, &wait);
        for (size_t each = 0; count > 0 && each < STEPS; each++)
            totals[each] += RP_MIN(count, (size_t)1 << each);
    }
    while (step > 0 && totals[step] > SPARE_PARTS + 2 * why->spans.count)
        step--;
    return (size_t)1 << step;
}

static void join(struct joiner *joiner, size_t index, size_t limit)
{
    struct rp_why *why = joiner->why;
    struct rp_why_part wait = rp_why_part(why, index);
    uint32_t holder = holder_of(why, wait);
    if (!holder)
        return;
    enum circle circle = find_circle(joiner, index, holder);
    if (circle == SEEMING)
        return;
    if (circle == DEADLOCK)
        add_bare_part(why, wait, index, RP_ACTIVITY_DEADLOCK);
    else if (!why->spans.items[wait.span].is_placed)
        add_bare_part(why, wait, index, RP_ACTIVITY_UNSEEN);
    else if (count_overlaps(why, &wait) <= limit)
        join_exactly(joiner, index, rp_why_thread(why, holder));
    else
        join_by_slices(joiner, index, rp_why_thread(why, holder), limit);
}

void rp_why_find_causes(struct rp_why *why)
{
    struct joiner joiner = {
        .why = why,
        .earliest = rp_why_allocate(why, why->spans.count, sizeof *joiner.earliest),
        .stuck_since = rp_why_allocate(why, why->threads.count, sizeof *joiner.stuck_since)};
    why->span_causes = rp_why_allocate(why, why->spans.count, sizeof *why->span_causes);
    for (size_t i = 0; why->span_causes && i < why->spans.count && !why->text.failed; i++)
        why->span_causes[i] = cause_of(why, 0, &why->spans.items[i]);
    bool is_ready = joiner.earliest && joiner.stuck_since && why->span_causes;
    for (uint32_t id = 1; is_ready && id <= why->threads.count; id++)
        survey(&joiner, id);
    for (size_t link = 0, first = 0; is_ready && link < MAX_CHAIN && !why->text.failed; link++) {
        size_t end = rp_why_part_count(why), limit = choose_limit(why, first, end);
        for (; first < end && !why->text.failed; first++)
            join(&joiner, first, limit);
    }
    free(joiner.earliest);
    free(joiner.stuck_since);
    free(joiner.found.items);
}
