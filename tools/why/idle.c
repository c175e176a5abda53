/* Idle time is time spent waiting for work. docs/reference/why.md gives the rule in words. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tools/why/steps.h"

#define LEAST_SHARE_OF_WAITS 0.05
#define NEGLIGIBLE_SHARE 0.01
/* A function with this much of a thread's work holds its loop. */
#define LOOP_SHARE 0.75
/* Every thread that wakes is queued for a moment. */
#define LONGEST_HARMLESS_TURN_NS (10 * RP_MS)

enum prospect {
    NEVER,
    IN_LOOP,  /* idle at the base of the thread's loop */
    DOUBTFUL, /* it may as well wait for an answer, so the loop itself must call it */
    ALWAYS,
};

/* One place at which a thread waits. */
struct candidate {
    struct rp_why_site site;
    enum rp_activity activity;
    enum prospect prospect;
    int64_t first_ns;
    double time_ns, holding_ns;
};

/* How many frames a path shares with a thread's candidate. */
struct shared {
    uint32_t thread, depth;
};

struct judge {
    struct rp_why *why;
    bool has_other_processes, has_other_threads;
    struct shared *shared; /* by path */
    RP_ARRAY(struct candidate) candidates;
};

static bool is_called(const struct rp_why *why, struct rp_why_site site, const char *word)
{
    return strstr(rp_why_last_name(why, site), word);
}

/* The end of another thread or process is no cause, where the profile shows what that did. */
static enum prospect prospect_of(const struct judge *judge, const struct rp_why_span *span)
{
    const struct rp_why *why = judge->why;
    enum prospect doubtful = why->threads.count > 1 ? DOUBTFUL : NEVER;
    switch (span->activity) {
    case RP_ACTIVITY_POLL:
    case RP_ACTIVITY_SLEEP:
        return IN_LOOP;
    case RP_ACTIVITY_CONDITION:
        return span->site.last_call && is_called(why, span->site, "join") ? ALWAYS : IN_LOOP;
    case RP_ACTIVITY_CHILD:
        return judge->has_other_processes ? ALWAYS : NEVER;
    case RP_ACTIVITY_NETWORK:
    case RP_ACTIVITY_PIPE:
        if (is_called(why, span->site, "accept"))
            return ALWAYS;
        return is_called(why, span->site, "send") || is_called(why, span->site, "write") ||
                       is_called(why, span->site, "connect")
                   ? NEVER
                   : doubtful;
    case RP_ACTIVITY_OTHER:
    case RP_ACTIVITY_BLOCKED:
    case RP_ACTIVITY_OFF_CPU:
        return doubtful;
    default:
        return NEVER;
    }
}

/* A function's timed and untimed waits of one kind are one wait. */
static bool is_at(const struct rp_why_span *span, const struct candidate *wait)
{
    return span->site.path == wait->site.path && span->activity == wait->activity;
}

static void gather_candidates(struct judge *judge, const struct rp_why_thread *thread)
{
    struct rp_why *why = judge->why;
    struct rp_intern_table sites = {0};
    judge->candidates.count = 0;
    for (size_t i = 0; i < thread->count && !why->text.failed; i++) {
        const struct rp_why_span *span = rp_why_nth_span(why, thread, i);
        struct candidate fresh = {span->site, span->activity, prospect_of(judge, span),
                                  .first_ns = span->start_ns};
        if (!span->is_idle || fresh.prospect == ALWAYS)
            continue;
        uint32_t key[] = {span->site.path, span->activity};
        uint32_t id = rp_why_intern(why, &sites, key, sizeof key);
        if (id > judge->candidates.count)
            why->text.failed |= !rp_array_push(&judge->candidates, fresh);
        if (id == 0 || id > judge->candidates.count)
            break;
        judge->candidates.items[id - 1].time_ns += (double)span->time_ns;
        judge->candidates.items[id - 1].holding_ns += span->is_holding ? (double)span->time_ns : 0;
    }
    rp_intern_table_free(&sites);
}

/* The shallowest of the waits that matter, or else the longest of those. */
static const struct candidate *choose(const struct judge *judge)
{
    const struct candidate *best = NULL, *all = judge->candidates.items;
    double all_ns = 0;
    for (size_t i = 0; i < judge->candidates.count; i++)
        all_ns += all[i].time_ns;
    for (size_t i = 0; i < judge->candidates.count; i++) {
        if (all[i].time_ns < LEAST_SHARE_OF_WAITS * all_ns ||
            2 * all[i].holding_ns >= all[i].time_ns)
            continue;
        uint32_t depth = rp_why_path(judge->why, all[i].site.path).depth;
        uint32_t least = best ? rp_why_path(judge->why, best->site.path).depth : 0;
        if (!best || depth < least || (depth == least && all[i].time_ns > best->time_ns))
            best = &all[i];
    }
    return best;
}

static uint32_t shared_depth(struct judge *judge, uint32_t thread, uint32_t path)
{
    uint32_t known = path;
    while (known && judge->shared[known].thread != thread)
        known = rp_why_path(judge->why, known).callers;
    for (; path != known; path = rp_why_path(judge->why, path).callers)
        judge->shared[path] = (struct shared){thread, judge->shared[known].depth};
    return judge->shared[known].depth;
}

/*
 * Above the base of a loop, each caller holds nearly all of the thread's other work, and below it
 * nearly none. A caller that holds some of the work is one task of several, and waits for its own
 * ends. What came before the first wait is start-up, not the loop.
 */
static bool is_at_base(struct judge *judge, uint32_t id, const struct candidate *wait)
{
    struct rp_why *why = judge->why;
    const struct rp_why_thread *thread = rp_why_thread(why, id);
    uint32_t depth = rp_why_path(why, wait->site.path).depth;
    double *work_ns = rp_why_allocate(why, depth, sizeof *work_ns); /* under each caller */
    if (!work_ns)
        return false;
    for (uint32_t path = wait->site.path; path; path = rp_why_path(why, path).callers)
        judge->shared[path] = (struct shared){id, rp_why_path(why, path).depth};
    for (size_t i = 0; i < thread->count; i++) {
        const struct rp_why_span *span = rp_why_nth_span(why, thread, i);
        bool is_start_up =
            wait->prospect == IN_LOOP && span->is_placed && span->end_ns <= wait->first_ns;
        /* It takes some computing to wait, and a woken thread queues. */
        bool is_in_call =
            span->site.path == wait->site.path && span->site.last_call == wait->site.last_call;
        if (!is_at(span, wait) && !is_in_call && !is_start_up)
            work_ns[shared_depth(judge, id, span->site.path)] += (double)span->time_ns;
    }
    for (uint32_t i = depth; i > 0; i--)
        work_ns[i - 1] += work_ns[i];
    bool is_base = wait->prospect == IN_LOOP || work_ns[depth] >= LOOP_SHARE * work_ns[0] ||
                   work_ns[0] < NEGLIGIBLE_SHARE * wait->time_ns;
    for (uint32_t i = 1; i <= depth; i++)
        if (work_ns[i] > (1 - LOOP_SHARE) * work_ns[0] && work_ns[i] < LOOP_SHARE * work_ns[0] &&
            work_ns[i] > wait->time_ns / 10)
            is_base = false;
    free(work_ns);
    return is_base;
}

/* Whether the thread came back to the call of its longest wait there, or never left it. */
static bool is_repeated(const struct rp_why *why, const struct rp_why_thread *thread,
                        const struct candidate *wait)
{
    const struct rp_why_span *longest = NULL;
    for (size_t i = 0; i < thread->placed_count; i++) {
        const struct rp_why_span *span = rp_why_nth_span(why, thread, i);
        if (is_at(span, wait) && (!longest || span->time_ns > longest->time_ns))
            longest = span;
    }
    bool has_come = false, has_left = false;
    for (size_t i = 0; longest && i < thread->placed_count; i++) {
        struct rp_why_site site = rp_why_nth_span(why, thread, i)->site;
        bool is_in_call =
            site.path == longest->site.path && site.last_call == longest->site.last_call;
        if (is_in_call && has_left)
            return true;
        has_come |= is_in_call;
        has_left |= has_come && !is_in_call;
    }
    return !has_left;
}

static void judge_thread(struct judge *judge, uint32_t id)
{
    struct rp_why_thread *thread = rp_why_thread(judge->why, id);
    gather_candidates(judge, thread);
    const struct candidate *wait = choose(judge);
    /* A program of one thread that sleeps once and goes on has no loop: the sleep is its time. */
    bool may_loop = wait && (wait->activity != RP_ACTIVITY_SLEEP || judge->has_other_threads ||
                             is_repeated(judge->why, thread, wait));
    bool has_base = may_loop && is_at_base(judge, id, wait);
    bool is_held_up = thread->has_event;
    double all_ns = 0, busy_ns = 0;
    for (size_t i = 0; i < thread->count; i++) {
        struct rp_why_span *span = rp_why_nth_span(judge->why, thread, i);
        span->is_idle = span->is_idle && !span->is_holding &&
                        ((has_base && is_at(span, wait)) || prospect_of(judge, span) == ALWAYS);
        all_ns += (double)span->time_ns;
        busy_ns += span->is_idle ? 0 : (double)span->time_ns;
        is_held_up |= span->activity == RP_ACTIVITY_LOCK || span->activity == RP_ACTIVITY_DISK ||
                      (span->activity == RP_ACTIVITY_QUEUED && span->is_placed &&
                       span->time_ns > LONGEST_HARMLESS_TURN_NS);
    }
    thread->is_idle = !is_held_up && busy_ns < NEGLIGIBLE_SHARE * all_ns;
}

/* Events may overlap, so this counts how many cover each span's middle. */
static void rule_out_events(struct rp_why *why)
{
    int *changes = rp_why_allocate(why, why->spans.count, sizeof *changes);
    for (size_t i = 0; changes && i < why->events.count; i++) {
        const struct rp_why_event *event = &why->events.items[i];
        if (!event->thread)
            continue;
        struct rp_why_thread *thread = rp_why_thread(why, event->thread);
        int64_t edges_ns[] = {event->start_ns, event->end_ns};
        thread->has_event = true;
        for (int edge = 0; edge < 2; edge++) {
            size_t at = rp_why_count_ended(why, thread, edges_ns[edge]);
            const struct rp_why_span *span =
                at < thread->placed_count ? rp_why_nth_span(why, thread, at) : NULL;
            at += span && span->start_ns / 2 + span->end_ns / 2 < edges_ns[edge];
            changes[thread->first + at] += edge ? -1 : 1;
        }
    }
    int covering = 0;
    for (size_t i = 0; changes && i < why->spans.count; i++)
        why->spans.items[why->order[i]].is_idle &= (covering += changes[i]) <= 0;
    free(changes);
}

void rp_why_find_idle_time(struct rp_why *why)
{
    struct judge judge = {
        .why = why,
        .has_other_processes = rp_intern_table_count(&why->processes) > 1,
        .shared = rp_why_allocate(why, rp_intern_table_count(&why->paths), sizeof *judge.shared)};
    size_t known_threads = 0;
    for (size_t i = 0; i < why->threads.count; i++)
        known_threads += why->threads.items[i].id || why->threads.items[i].name;
    judge.has_other_threads = known_threads > 1;
    /* Until its thread has been judged, `is_idle` means that a span may be. */
    for (size_t i = 0; i < why->spans.count; i++) {
        struct rp_why_span *span = &why->spans.items[i];
        const struct rp_why_thread *thread = rp_why_thread(why, span->thread);
        span->is_idle = (thread->id || thread->name) && prospect_of(&judge, span) != NEVER;
    }
    rule_out_events(why);
    for (uint32_t id = 1; judge.shared && id <= why->threads.count && !why->text.failed; id++)
        judge_thread(&judge, id);
    free(judge.shared);
    free(judge.candidates.items);
}
