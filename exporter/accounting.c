/*
 * A thread's life, CPU time and time in the queue for a CPU are measured. Timer samples say where
 * it ran, and blocked spans where it waited. docs/internals/accounting.md gives the reason for each
 * rule.
 */
#include "exporter/accounting.h"

#include <errno.h>
#include <stdlib.h>

#include "base/worker.h"
#include "exporter/queueing.h"
#include "exporter/tick_bias.h"
#include "proto/profile.h"

/* A thread with less time than this may well have met no tick or timer. */
#define BRIEF_PERIODS 5
/* Beyond that much, samples stand for at most this many times what they weigh. */
#define MAX_STRETCH 2
/* A thread that is runnable for this many times its CPU time has lacked a CPU. */
#define CROWDED 1.5

enum kind { RUNNING, BLOCKED, KIND_COUNT };

/* What the threads of one start routine lend to those among them that were never seen. */
struct pool {
    struct rp_observations seen;
    double demand_ns; /* the time of every thread that lends or borrows */
    double position;  /* of the next stack to lend, from 0 to 1 */
    double borrowers_ns;
    double cut_ns; /* of looks whose round outlasts the window: they were that much rarer */
    size_t next;
    double weight_before_next;
};

/* Sibling threads: those with one start routine and, unless short-lived, the same longest wait. */
struct group {
    struct pool pools[KIND_COUNT];
    struct rp_ticks ticks;
};

struct account {
    const struct rp_window_thread *thread;
    uint32_t id, longest_wait; /* the second is a stack */
    struct group *group;       /* NULL when its start routine is unknown */
    struct rp_observations seen[KIND_COUNT], unobserved;
    struct rp_observations turns[KIND_COUNT]; /* in the queue for a CPU, at each kind of stack */
    const struct rp_state_record *state;
    struct rp_ticks ticks;
    struct rp_tick_bias bias;
    int64_t unobserved_ns, earlier_queued_ns;
    int64_t wall_ns[KIND_COUNT], queued_ns[KIND_COUNT]; /* the second is a part of the first */
};

struct accounting {
    const struct rp_window *window;
    int64_t brief_ns;
    int64_t short_life_ns; /* the same for a thread's life, and more where looks were rare */
    struct account *accounts;
    struct group *groups;
    size_t group_count;
    rp_slices *slices;
    bool failed;
};

/* `share` of `total`, and exactly all of it for a share of 1. */
static int64_t part_of(int64_t total, double share)
{
    return share >= 1 ? total : RP_MIN(total, (int64_t)((double)total * share));
}

static void observe(struct accounting *accounting, struct rp_observations *seen,
                    struct rp_observation one)
{
    if (rp_array_push(&seen->list, one))
        seen->weight_ns += (double)one.weight_ns;
    else
        accounting->failed = true;
}

static void close_wait(struct accounting *accounting, struct account *account,
                       struct rp_observation wait, int64_t woken_ns)
{
    const struct rp_state_record *state = account->state;
    wait.stack = (uint32_t)state->stack;
    wait.labels = (uint32_t)state->labels;
    wait.wait = state->wait < RP_WAIT_COUNT ? (enum rp_wait)state->wait : RP_WAIT_OTHER;
    wait.holder = state->holder <= UINT32_MAX ? (uint32_t)state->holder : 0;
    wait.woken_ns = RP_MIN(woken_ns, wait.weight_ns - 1);
    /* The kernel counts a turn in the queue when it ends, even if it began in the last window. */
    if (state->time_ns == 0)
        account->earlier_queued_ns = woken_ns - wait.woken_ns;
    account->ticks.blocked_ns += (double)wait.weight_ns;
    account->ticks.woken_ns += (double)wait.woken_ns;
    observe(accounting, &account->seen[BLOCKED], wait);
}

static void close_state(struct accounting *accounting, struct account *account, int64_t end_ns,
                        int64_t woken_ns)
{
    const struct rp_state_record *state = account->state;
    int64_t span_ns = state ? end_ns - (int64_t)state->time_ns : 0;
    if (span_ns <= 0)
        return;
    struct rp_observation span = {
        0, end_ns, span_ns, .is_wait = true,
        .interval_ns = (int64_t)RP_MAX(state->interval_ns, accounting->window->begin.period_ns)};
    account->ticks.interval_ns = RP_MAX(account->ticks.interval_ns, (double)span.interval_ns);
    if (state->state == RP_THREAD_RUNNING) {
        account->ticks.running_ns += (double)span_ns;
        if (state->is_preempted) {
            account->ticks.preempted_ns += (double)span_ns;
            observe(accounting, &account->turns[RUNNING], span);
        }
    } else if (state->state == RP_THREAD_BLOCKED) {
        close_wait(accounting, account, span, woken_ns);
    } else if (state->state == RP_THREAD_WOKEN) {
        account->ticks.blocked_ns += (double)span_ns;
        account->ticks.woken_ns += (double)span_ns;
        observe(accounting, &account->turns[BLOCKED], span);
    } else if (state->state != RP_THREAD_GONE) {
        account->unobserved_ns = RP_MIN(account->unobserved_ns + span_ns, end_ns);
        observe(accounting, &account->unobserved,
                (struct rp_observation){0, end_ns, span_ns, .is_wait = true});
    }
}

static void gather_observations(struct accounting *accounting)
{
    const struct rp_window *window = accounting->window;
    for (size_t i = 0; i < window->running.count; i++) {
        const struct rp_running_record *sample = &window->running.items[i];
        observe(accounting, &accounting->accounts[sample->thread - 1].seen[RUNNING],
                (struct rp_observation){
                    (uint32_t)sample->stack, (int64_t)sample->time_ns, (int64_t)sample->weight_ns,
                    (uint32_t)sample->labels, .interval_ns = (int64_t)sample->weight_ns,
                    .origin = (enum rp_sample_origin)RP_MIN(sample->origin, UINT8_MAX)});
    }
    for (size_t i = 0; i < window->states.count; i++) {
        const struct rp_state_record *state = &window->states.items[i];
        struct account *account = &accounting->accounts[state->thread - 1];
        close_state(accounting, account, (int64_t)state->time_ns, (int64_t)state->woken_ns);
        account->state = state;
        accounting->short_life_ns = RP_MAX(accounting->short_life_ns, (int64_t)state->interval_ns);
    }
    for (size_t i = 0; i < window->threads.count; i++) {
        struct account *account = &accounting->accounts[i];
        close_state(accounting, account, window->duration_ns, 0);
        const struct rp_window_thread *thread = account->thread;
        int64_t life_ns = thread->end_ns - thread->start_ns;
        int64_t cpu_ns = RP_MIN(thread->cpu_ns, life_ns);
        account->unobserved_ns = RP_MIN(account->unobserved_ns, life_ns - cpu_ns);
        account->ticks.life_ns = (double)(life_ns - account->unobserved_ns);
        account->ticks.cpu_ns = (double)cpu_ns;
        accounting->failed |= !rp_tick_bias_remove(
            window, &account->seen[RUNNING], &account->seen[BLOCKED], thread->cpu_ns,
            account->ticks.running_ns > CROWDED * (double)cpu_ns, &account->bias);
    }
}

static int by_group(const void *a, const void *b)
{
    const struct account *left = *(struct account *const *)a, *right = *(struct account *const *)b;
    if (left->thread->start_routine != right->thread->start_routine)
        return left->thread->start_routine < right->thread->start_routine ? -1 : 1;
    return (left->longest_wait > right->longest_wait) - (left->longest_wait < right->longest_wait);
}

/* One that outlasts the window may be old, however short that window is. */
static bool is_short_lived(const struct accounting *accounting, const struct account *account)
{
    const struct rp_window_thread *thread = account->thread;
    bool outlasts = thread->start_ns == 0 && thread->end_ns == accounting->window->duration_ns;
    return account->ticks.life_ns <=
           (double)(outlasts ? accounting->brief_ns : accounting->short_life_ns);
}

/*
 * A runtime starts all of its threads in one routine. Those that live long are alike only if they
 * also wait in the same place.
 */
static uint32_t longest_wait_of(const struct accounting *accounting, const struct account *account)
{
    const struct rp_observations *waits = &account->seen[BLOCKED];
    struct rp_observation longest = {0};
    if (is_short_lived(accounting, account))
        return 0;
    for (size_t i = 0; i < waits->list.count; i++)
        if (waits->list.items[i].weight_ns > longest.weight_ns)
            longest = waits->list.items[i];
    return longest.stack;
}

static void find_groups(struct accounting *accounting)
{
    size_t count = accounting->window->threads.count;
    struct account **sorted = calloc(count + 1, sizeof(struct account *));
    if (!sorted) {
        accounting->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &accounting->accounts[i];
        sorted[i]->longest_wait = longest_wait_of(accounting, sorted[i]);
    }
    qsort(sorted, count, sizeof(struct account *), by_group);
    for (size_t i = 0; i < count; i++) {
        if (sorted[i]->thread->start_routine == 0)
            continue;
        if (i == 0 || by_group(&sorted[i - 1], &sorted[i]) != 0)
            accounting->group_count++;
        sorted[i]->group = &accounting->groups[accounting->group_count - 1];
    }
    free(sorted);
}

static bool shares_ticks(const struct accounting *accounting, const struct account *account)
{
    return account->group && is_short_lived(accounting, account);
}

/* Such a thread can only have queued for a CPU on its way out of a wait. */
static bool hardly_ran(const struct accounting *accounting, const struct account *account)
{
    return account->seen[RUNNING].list.count == 0 && account->seen[BLOCKED].list.count > 0 &&
           account->thread->cpu_ns <= accounting->brief_ns;
}

/* Of its time off the CPU, at each kind of stack. A short life ends before its queued time is read.
 */
static void find_queued_shares(const struct accounting *accounting, const struct account *account,
                               double shares[KIND_COUNT])
{
    bool is_shared = shares_ticks(accounting, account);
    const struct rp_ticks *ticks = is_shared ? &account->group->ticks : &account->ticks;
    bool is_measured = !is_shared && account->thread->has_queued_time;
    struct rp_queued queued =
        is_measured
            ? rp_queueing_divide(
                  ticks, (double)RP_MAX(0, account->thread->queued_ns - account->earlier_queued_ns),
                  (double)account->unobserved_ns)
            : rp_queueing_estimate(ticks);
    if (!is_shared && hardly_ran(accounting, account))
        queued = (struct rp_queued){0, queued.woken_ns + (is_measured ? queued.preempted_ns : 0)};
    double off_cpu_ns = RP_MAX(ticks->life_ns - ticks->cpu_ns, 1);
    shares[RUNNING] = queued.preempted_ns / off_cpu_ns;
    shares[BLOCKED] = queued.woken_ns / off_cpu_ns;
}

static void split_wall_time(struct accounting *accounting)
{
    size_t count = accounting->window->threads.count;
    for (struct account *account = accounting->accounts; account < accounting->accounts + count;
         account++) {
        if (!shares_ticks(accounting, account))
            continue;
        struct rp_ticks *sum = &account->group->ticks;
        sum->life_ns += account->ticks.life_ns;
        sum->cpu_ns += account->ticks.cpu_ns;
        sum->running_ns += account->ticks.running_ns;
        sum->blocked_ns += account->ticks.blocked_ns;
        sum->woken_ns += account->ticks.woken_ns;
    }
    for (struct account *account = accounting->accounts; account < accounting->accounts + count;
         account++) {
        const struct rp_window_thread *thread = account->thread;
        int64_t life_ns = thread->end_ns - thread->start_ns - account->unobserved_ns;
        int64_t cpu_ns = RP_MIN(thread->cpu_ns, life_ns), off_cpu_ns = life_ns - cpu_ns;
        double shares[KIND_COUNT];
        find_queued_shares(accounting, account, shares);
        account->wall_ns[RUNNING] = cpu_ns + part_of(off_cpu_ns, shares[RUNNING]);
        account->wall_ns[BLOCKED] = life_ns - account->wall_ns[RUNNING];
        if (!accounting->window->begin.records_states)
            continue;
        account->queued_ns[RUNNING] = account->wall_ns[RUNNING] - cpu_ns;
        account->queued_ns[BLOCKED] =
            RP_MIN(part_of(off_cpu_ns, shares[BLOCKED]), account->wall_ns[BLOCKED]);
    }
}

/* The measured time that samples of this kind stand for. */
static int64_t measured_ns(const struct account *account, enum kind kind)
{
    return kind == RUNNING ? account->thread->cpu_ns : account->wall_ns[BLOCKED];
}

/* Only brief threads lend: one start routine often serves both small jobs and a main loop. */
static struct pool *pool_of(const struct accounting *accounting, const struct account *account,
                            enum kind kind)
{
    bool is_brief = kind == RUNNING ? account->thread->cpu_ns <= accounting->brief_ns
                                    : shares_ticks(accounting, account);
    return account->group && is_brief ? &account->group->pools[kind] : NULL;
}

static void fill_pool(struct accounting *accounting, const struct account *account, enum kind kind)
{
    struct pool *pool = pool_of(accounting, account, kind);
    if (!pool)
        return;
    const struct rp_observations *seen = &account->seen[kind];
    pool->demand_ns += (double)measured_ns(account, kind);
    if (seen->list.count == 0)
        pool->borrowers_ns += (double)measured_ns(account, kind);
    for (size_t i = 0; i < seen->list.count; i++) {
        const struct rp_observation *one = &seen->list.items[i];
        if (one->weight_ns > 0)
            observe(accounting, &pool->seen, *one);
        if (one->is_wait && one->end_ns == accounting->window->duration_ns)
            pool->cut_ns += (double)RP_MAX(0, one->interval_ns - one->weight_ns);
    }
}

/* Borrowers walk through the pool in step with their time, so each stack gets its due. */
static const struct rp_observation *borrow(struct pool *pool, int64_t time_ns)
{
    double step = time_ns > 0 ? (double)time_ns / pool->borrowers_ns : 0;
    double target = (pool->position + step / 2) * pool->seen.weight_ns;
    pool->position += step;
    for (; pool->next + 1 < pool->seen.list.count; pool->next++) {
        double weight = (double)pool->seen.list.items[pool->next].weight_ns;
        if (pool->weight_before_next + weight > target)
            break;
        pool->weight_before_next += weight;
    }
    return &pool->seen.list.items[pool->next];
}

static double explained_share(const struct accounting *accounting, double stretched_ns,
                              double time_ns)
{
    double limit_ns = stretched_ns + (double)accounting->brief_ns;
    return time_ns > limit_ns ? limit_ns / time_ns : 1;
}

static void add_slice(struct accounting *accounting, struct rp_slice slice)
{
    if (!accounting->window->begin.records_states)
        slice.state = RP_SLICE_UNSEEN;
    if ((slice.wall_ns > 0 || slice.cpu_ns > 0) && !rp_array_push(accounting->slices, slice))
        accounting->failed = true;
}

/* Spreads `share` of `rest` over the observations by weight, and takes it out of `rest`. */
static void spread(struct accounting *accounting, const struct rp_observations *seen, double share,
                   bool estimated, struct rp_slice *rest)
{
    int64_t wall_ns = part_of(rest->wall_ns, share), cpu_ns = part_of(rest->cpu_ns, share);
    int64_t wall_spread_ns = 0, cpu_spread_ns = 0;
    double weight_ns = 0;
    for (size_t i = 0; i < seen->list.count; i++) {
        const struct rp_observation *one = &seen->list.items[i];
        weight_ns += (double)one->weight_ns;
        struct rp_slice slice = {
            .thread = rest->thread,
            .stack = one->stack,
            .marker = rest->marker,
            .estimated = estimated,
            .end_ns = RP_MIN(one->end_ns, rest->end_ns),
            .wall_ns = part_of(wall_ns, weight_ns / seen->weight_ns) - wall_spread_ns,
            .cpu_ns = part_of(cpu_ns, weight_ns / seen->weight_ns) - cpu_spread_ns,
            .labels = one->labels,
            .interval_ns = one->interval_ns,
            .doubt_ns = part_of(rest->doubt_ns, (double)one->weight_ns / seen->weight_ns),
            .is_partial = one->is_partial,
            .view_ns = one->view_ns,
            .state = rest->state,
        };
        if (slice.state == RP_SLICE_BLOCKED) {
            slice.wait = one->wait;
            /* Nobody saw who held the lock in the time that a stretched wait makes up for. */
            slice.holder = slice.wall_ns <= one->weight_ns + one->weight_ns / 2 ? one->holder : 0;
        }
        if (one->is_wait)
            slice.span_ns = RP_MAX(one->weight_ns - (one->end_ns - slice.end_ns), 0);
        wall_spread_ns += slice.wall_ns;
        cpu_spread_ns += slice.cpu_ns;
        add_slice(accounting, slice);
    }
    rest->wall_ns -= wall_spread_ns;
    rest->cpu_ns -= cpu_spread_ns;
    rest->doubt_ns = 0;
}

/* Gives the queued time the stacks of `seen`, and takes what it can out of `queued`. */
static void spread_turns(struct accounting *accounting, struct account *account, enum kind kind,
                         double share, struct rp_slice *queued)
{
    struct rp_observations *turns = &account->turns[kind], *seen = &account->seen[kind];
    if (queued->wall_ns == 0)
        return;
    if (kind == RUNNING && account->bias.is_uneven)
        turns->weight_ns = (double)(turns->list.count = 0);
    accounting->failed |= (kind == BLOCKED && !rp_queueing_cut_waits(seen, turns)) ||
                          !rp_queueing_place(turns, seen, queued->wall_ns,
                                             (int64_t)accounting->window->begin.period_ns);
    if (turns->weight_ns > 0)
        spread(accounting, turns, share, false, queued);
}

static void add_slices_of_kind(struct accounting *accounting, struct account *account,
                               enum kind kind)
{
    struct rp_slice rest = {
        .thread = account->id,
        .marker = kind == RUNNING ? RP_MARKER_RUNNING_NOT_SAMPLED : RP_MARKER_UNOBSERVED,
        .end_ns = account->thread->end_ns,
        .wall_ns = account->wall_ns[kind] - account->queued_ns[kind],
        .cpu_ns = kind == RUNNING ? account->thread->cpu_ns : 0,
        .state = kind == RUNNING ? RP_SLICE_RUNNING : RP_SLICE_BLOCKED,
    };
    struct rp_slice queued = {.thread = rest.thread,
                              .marker = rest.marker,
                              .end_ns = rest.end_ns,
                              .wall_ns = account->queued_ns[kind],
                              .state = RP_SLICE_QUEUED};
    int64_t time_ns = measured_ns(account, kind);
    const struct rp_observations *seen = &account->seen[kind];
    struct pool *pool = pool_of(accounting, account, kind);
    if (seen->weight_ns > 0) {
        double weight_ns = kind == RUNNING ? seen->weight_ns
                                           : account->ticks.blocked_ns + account->ticks.running_ns;
        double share = kind == RUNNING && account->bias.misses_work
                           ? weight_ns / (double)time_ns
                           : explained_share(accounting, MAX_STRETCH * weight_ns, (double)time_ns);
        rest.doubt_ns = part_of(rest.cpu_ns, account->bias.doubt);
        spread_turns(accounting, account, kind, share, &queued);
        spread(accounting, seen, share, false, &rest);
        rest.is_partial = kind == RUNNING && account->bias.misses_work;
    } else if (pool && pool->seen.list.count > 0) {
        const struct rp_observation *lent = borrow(pool, time_ns);
        struct rp_observation borrowed = {lent->stack,
                                          rest.end_ns,
                                          .weight_ns = 1,
                                          .is_partial = lent->is_partial,
                                          .interval_ns = lent->interval_ns,
                                          .wait = lent->wait};
        struct rp_observations one = {{&borrowed, 1, 1}, 1};
        double share = explained_share(
            accounting, MAX_STRETCH * (pool->seen.weight_ns + pool->cut_ns), pool->demand_ns);
        spread(accounting, &one, share, true, &queued);
        spread(accounting, &one, share, true, &rest);
    }
    add_slice(accounting, queued);
    /* What no look explains need not have been a wait. */
    rest.state = kind == RUNNING ? RP_SLICE_RUNNING : RP_SLICE_UNSEEN;
    add_slice(accounting, rest);
}

/* Each span stays where the sampler was away, so that it falls into the right view and hang. */
static void add_unobserved_slices(struct accounting *accounting, const struct account *account)
{
    struct rp_slice rest = {
        .thread = account->id,
        .marker = RP_MARKER_UNOBSERVED,
        .end_ns = account->thread->end_ns,
        .wall_ns = account->unobserved_ns,
    };
    spread(accounting, &account->unobserved, 1, false, &rest);
}

const char *rp_slice_state_name(enum rp_slice_state state)
{
    static const char *const names[] = {"", RP_STATE_QUEUED, RP_STATE_RUNNING, RP_STATE_BLOCKED};
    return names[state];
}

int rp_slice_compare(const void *a, const void *b)
{
    const struct rp_slice *left = a, *right = b;
    /* Thread 0 wraps round to the end. */
    if (left->thread != right->thread)
        return left->thread - 1 < right->thread - 1 ? -1 : 1;
    if (left->end_ns != right->end_ns)
        return left->end_ns < right->end_ns ? -1 : 1;
    if (left->stack != right->stack)
        return left->stack < right->stack ? -1 : 1;
    return left->marker != right->marker ? (int)left->marker - (int)right->marker
                                         : (int)left->state - (int)right->state;
}

int64_t rp_profiler_cpu_ns(const struct rp_window *window)
{
    int64_t cpu_ns = window->profiler_cpu_ns;
    for (size_t i = 0; i < window->threads.count; i++)
        if (rp_is_service_thread(window->threads.items[i].name))
            cpu_ns += RP_MIN(window->threads.items[i].cpu_ns, INT64_MAX - cpu_ns);
    return cpu_ns;
}

static void add_all_slices(struct accounting *accounting)
{
    const struct rp_window *window = accounting->window;
    int64_t unclaimed_ns = window->process_cpu_ns - window->profiler_cpu_ns;
    for (size_t i = 0; i < window->threads.count; i++) {
        size_t first = accounting->slices->count;
        if (!rp_is_service_thread(window->threads.items[i].name)) {
            add_slices_of_kind(accounting, &accounting->accounts[i], RUNNING);
            add_slices_of_kind(accounting, &accounting->accounts[i], BLOCKED);
            add_unobserved_slices(accounting, &accounting->accounts[i]);
        }
        if (accounting->slices->count > first)
            qsort(accounting->slices->items + first, accounting->slices->count - first,
                  sizeof(struct rp_slice), rp_slice_compare);
        unclaimed_ns = RP_MAX(0, unclaimed_ns - window->threads.items[i].cpu_ns);
    }
    add_slice(accounting, (struct rp_slice){.marker = RP_MARKER_UNOBSERVED,
                                            .end_ns = window->duration_ns,
                                            .cpu_ns = RP_MAX(0, unclaimed_ns)});
}

static void free_observations(struct account *account, struct group *group)
{
    for (enum kind kind = RUNNING; kind < KIND_COUNT; kind++) {
        free(account->seen[kind].list.items);
        free(account->turns[kind].list.items);
        free(group->pools[kind].seen.list.items);
    }
    free(account->unobserved.list.items);
}

int rp_account(const struct rp_window *window, rp_slices *slices)
{
    size_t count = window->threads.count;
    struct account *accounts = calloc(count + 1, sizeof(*accounts));
    struct group *groups = calloc(count + 1, sizeof(*groups));
    struct accounting accounting = {
        .window = window,
        .brief_ns = BRIEF_PERIODS * (int64_t)window->begin.period_ns,
        .short_life_ns = BRIEF_PERIODS * (int64_t)window->begin.period_ns,
        .accounts = accounts,
        .groups = groups,
        .slices = slices,
        .failed = !accounts || !groups,
    };
    if (!accounting.failed) {
        for (size_t i = 0; i < count; i++)
            accounts[i] =
                (struct account){.thread = &window->threads.items[i], .id = (uint32_t)i + 1};
        gather_observations(&accounting);
        find_groups(&accounting);
        split_wall_time(&accounting);
        for (size_t i = 0; i < count * KIND_COUNT; i++)
            fill_pool(&accounting, &accounts[i / KIND_COUNT], i % KIND_COUNT);
        add_all_slices(&accounting);
        for (size_t i = 0; i < count; i++)
            free_observations(&accounts[i], &groups[i]);
    }
    free(accounts);
    free(groups);
    return accounting.failed ? -ENOMEM : 0;
}
