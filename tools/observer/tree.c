#include "tools/observer/tree.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "sampler/linux/timer.h"

/* Of the processes that have been still for this long, only so many are polled for each tick. */
#define STILL_NS RP_SECOND
#define STILL_POLLS_PER_TICK 16
#define MAX_POLL_INTERVAL_NS (500 * RP_MS)
/* A still process's checkpoint holds nothing but the time, so together they write only so often. */
#define STILL_CHECKPOINT_SPACING_NS (20 * RP_MS)
#define MAX_CHECKPOINT_INTERVAL_NS (10 * RP_SECOND)
#define UNSAMPLED_POLL_INTERVAL_NS (RP_SECOND / 2)
#define MOVED_WEIGHT 32

static const char crowded_refusal[] =
    "A process was not profiled, because the observer had no room for it. Raise the hard limit on "
    "open files (ulimit -Hn) to ten for each process.";

struct visit {
    int64_t planned_ns, now_ns;
    int64_t next_ns;
    bool flushes;
    size_t still_count;
    int64_t still_checkpoint_ns;
};

struct rp_member *rp_tree_find(const struct rp_tree *tree, pid_t id)
{
    for (size_t i = tree->members.count; i-- > 0;)
        if (tree->members.items[i].member->id == id)
            return tree->members.items[i].member;
    return NULL;
}

void rp_member_set_group(struct rp_member *member, struct rp_group *group)
{
    if (member->group)
        member->group->process_count--;
    member->group = group;
    if (group)
        group->process_count++;
}

void rp_tree_refuse(struct rp_tree *tree, pid_t id, const char *reason)
{
    pid_t *known = &tree->refused_ids[id % RP_REMEMBERED_REFUSALS];
    tree->refusal = reason ? reason : crowded_refusal;
    tree->refused_count += *known != id;
    *known = id;
}

struct rp_member *rp_tree_add(struct rp_tree *tree, pid_t id, struct rp_remote_start start,
                              struct rp_group *group)
{
    struct rp_member *member =
        tree->members.count < tree->max_members ? malloc(sizeof *member) : NULL;
    if (!member || !rp_array_push(&tree->members, (struct rp_member_slot){member, 0})) {
        free(member);
        rp_tree_refuse(tree, id, NULL);
        return NULL;
    }
    *member = (struct rp_member){.id = id, .start = start, .found_visit = tree->visit_count};
    rp_member_set_group(member, group);
    tree->discovery.found_ns = rp_monotonic_ns();
    if (tree->first_id == 0)
        tree->first_id = id;
    return member;
}

static struct rp_plan plan_of(const struct rp_member *member)
{
    struct rp_plan plan = member->group->plan;
    plan.config = &member->config;
    return plan;
}

/* The rest of this file's functions run with the rights of the member's group. */
static void open_loop(struct rp_tree *tree, struct rp_member *member)
{
    int64_t cpu_ns = rp_thread_cpu_ns(0);
    member->config = member->group->setup->config;
    member->config.process_name = member->name;
    member->config.home = member->home;
    rp_remote_describe(member->remote, &member->config);
    member->plan_number = member->group->plan_number;
    struct rp_plan plan = plan_of(member);
    if (plan.purpose == RP_PURPOSE_NONE)
        rp_remote_rest(member->remote);
    member->loop = rp_loop_new(&plan, &member->history);
    if (member->loop)
        rp_loop_open(member->loop);
    member->written_ns = member->start.time_ns ? member->start.time_ns : rp_monotonic_ns();
    member->weight += MOVED_WEIGHT;
    tree->fixed_cpu_ns += rp_thread_cpu_ns(0) - cpu_ns;
}

/* Shares the observer's CPU time so far among the windows, so that each can say what it cost. */
static void share_cost(struct rp_tree *tree)
{
    int64_t cpu_ns = rp_thread_cpu_ns(0), unshared_ns = cpu_ns - tree->shared_cpu_ns;
    uint64_t total = 0;
    for (size_t i = 0; i < tree->members.count; i++)
        total += tree->members.items[i].member->weight;
    for (size_t i = 0; i < tree->members.count && total > 0; i++) {
        struct rp_member *member = tree->members.items[i].member;
        int64_t share_ns = (int64_t)((double)unshared_ns * member->weight / (double)total);
        member->history.windows.observer_cpu_ns += share_ns;
        tree->shared_cpu_ns += share_ns;
        member->weight = 0;
    }
}

static void pass_on_refusal(struct rp_tree *tree, struct rp_member *member)
{
    if (tree->refusal && member->group->identity.user == tree->own.user) {
        rp_loop_note_refusals(member->loop, tree->refusal, tree->refused_count);
        tree->refused_count = 0;
        tree->refusal = NULL;
    }
}

static void close_loop(struct rp_tree *tree, struct rp_member *member, bool keeps_window)
{
    if (!member->loop)
        return;
    int64_t cpu_ns = rp_thread_cpu_ns(0);
    if (!keeps_window) {
        struct rp_plan plan = plan_of(member);
        plan.purpose = RP_PURPOSE_NONE;
        plan.idle_reason = "the process's own SDK took over";
        plan.window_action = RP_WINDOW_DISCARD;
        rp_loop_follow(member->loop, &plan, 0);
    }
    member->weight += MOVED_WEIGHT;
    share_cost(tree);
    pass_on_refusal(tree, member);
    rp_loop_close(member->loop, NULL);
    rp_loop_free(member->loop, NULL);
    member->loop = NULL;
    tree->fixed_cpu_ns += rp_thread_cpu_ns(0) - cpu_ns;
}

/* What cannot be written with the group's rights stays an open window, which a service recovers. */
static bool assume_rights(struct rp_tree *tree, const struct rp_member *member)
{
    return rp_identity_assume(member->group ? &member->group->identity : &tree->own);
}

static void end_program(struct rp_tree *tree, struct rp_member *member, bool keeps_window)
{
    if (assume_rights(tree, member))
        close_loop(tree, member, keeps_window);
    rp_identity_assume(&tree->own);
}

static size_t slot_of(const struct rp_tree *tree, const struct rp_member *member)
{
    size_t slot = tree->members.count - 1;
    while (tree->members.items[slot].member != member)
        slot--;
    return slot;
}

void rp_tree_succeed(struct rp_tree *tree, struct rp_member *member)
{
    tree->members.items[slot_of(tree, member)].passed_until_ns = 0;
    struct rp_remote_start start = rp_remote_hand_over(member->remote);
    end_program(tree, member, true);
    /* Its SDK has recorded the time so far. */
    if (member->has_own_sdk)
        start = (struct rp_remote_start){0};
    /* A loop that could not be closed still points to it. */
    if (!member->loop)
        rp_remote_free(member->remote);
    *member = (struct rp_member){.id = member->id,
                                 .group = member->group,
                                 .start = start,
                                 .hello_ns = member->hello_ns,
                                 .found_visit = tree->visit_count};
}

/* A process that was admitted from /proc is given a while in which its stub may yet say hello. */
static void confirm_refusal(struct rp_tree *tree, struct rp_member *member)
{
    if (member->refusal)
        rp_tree_refuse(tree, member->id, member->refusal);
    member->refusal = NULL;
}

void rp_tree_remove(struct rp_tree *tree, struct rp_member *member)
{
    int64_t used_ns = 0;
    confirm_refusal(tree, member);
    if (member->remote && !member->is_left_alone && assume_rights(tree, member)) {
        rp_remote_poll(member->remote, rp_monotonic_ns(), true, &used_ns);
        if (!member->loop)
            open_loop(tree, member);
    }
    end_program(tree, member, true);
    if (!member->loop)
        rp_remote_free(member->remote);
    rp_member_set_group(member, NULL);
    size_t slot = slot_of(tree, member);
    tree->members.items[slot] = tree->members.items[--tree->members.count];
    free(member);
}

void rp_tree_leave_to_sdk(struct rp_tree *tree, struct rp_member *member, bool keeps_window)
{
    end_program(tree, member, keeps_window);
    tree->sdk_count++;
    member->is_left_alone = member->has_own_sdk = true;
    rp_remote_dismiss(member->remote);
}

static bool is_sampled(const struct rp_member *member)
{
    return !member->is_left_alone && member->group->next_tick_ns != INT64_MAX;
}

static bool needs_poll(const struct rp_member *member, const struct visit *visit)
{
    int64_t waited_ns = visit->now_ns - member->polled_ns;
    if (visit->flushes || member->has_vanished)
        return true;
    if (!member->is_left_alone && member->plan_number != member->group->plan_number)
        return true;
    if (!is_sampled(member))
        return waited_ns >= UNSAMPLED_POLL_INTERVAL_NS;
    return visit->now_ns >= member->window_due_ns || member->group->is_ticking ||
           visit->now_ns >= member->checkpoint_due_ns;
}

static bool is_look_due(const struct rp_member *member, int64_t now_ns)
{
    return member->look_ns != 0 && now_ns >= member->look_ns && member->group->is_ticking;
}

static void sample(struct rp_tree *tree, struct rp_member *member, bool has_moved,
                   struct visit *visit)
{
    const struct rp_group *group = member->group;
    int64_t now_ns = visit->now_ns;
    if (!member->loop) {
        open_loop(tree, member);
    } else if (member->plan_number != group->plan_number) {
        struct rp_plan plan = plan_of(member);
        member->plan_number = group->plan_number;
        rp_loop_follow(member->loop, &plan, 0);
        member->window_due_ns = 0;
    }
    if (!member->loop || !is_sampled(member))
        return;

    bool ticks = has_moved && group->is_ticking;
    if (has_moved) {
        rp_loop_wake(member->loop, visit->planned_ns, now_ns);
        member->moved_ns = now_ns;
        member->is_dirty = true;
    }
    if (ticks && is_look_due(member, now_ns))
        rp_remote_widen_tick(member->remote, member->interval_start_ns, member->interval_end_ns);
    else if (ticks && member->look_ns == 0 && member->interval_end_ns != 0)
        rp_remote_widen_tick(member->remote, RP_MIN(member->interval_end_ns, now_ns),
                             group->next_tick_ns);
    if (ticks)
        rp_loop_tick(member->loop, rp_monotonic_ns(), tree->budget.stretch);
    member->weight += ticks ? MOVED_WEIGHT : 1;
    pass_on_refusal(tree, member);

    /* A checkpoint rides on the last tick before it is due, which saves a wake-up. */
    int64_t interval_ns = member->is_dirty ? rp_loop_checkpoint_interval_ns(member->loop)
                                           : visit->still_checkpoint_ns;
    bool checkpoints = visit->flushes ||
                       member->written_ns + interval_ns <= (ticks ? group->next_tick_ns : now_ns);
    if (has_moved || checkpoints || now_ns >= member->window_due_ns)
        member->window_due_ns = rp_loop_write(member->loop, now_ns, checkpoints, ticks);
    if (checkpoints) {
        member->written_ns = now_ns;
        member->is_dirty = false;
        interval_ns =
            has_moved ? rp_loop_checkpoint_interval_ns(member->loop) : visit->still_checkpoint_ns;
    }
    member->checkpoint_due_ns = member->written_ns + interval_ns;
}

static void take_news(struct rp_tree *tree, struct rp_member *member, enum rp_remote_news news,
                      const struct visit *visit)
{
    if (news == RP_REMOTE_EXECED) {
        rp_tree_succeed(tree, member);
    } else if (news == RP_REMOTE_YIELDED || news == RP_REMOTE_DENIED) {
        /* An SDK that was there from the start has recorded the same moments. */
        bool is_young = visit->now_ns - member->start.time_ns < RP_CHECKPOINT_NS;
        rp_tree_leave_to_sdk(tree, member,
                             news == RP_REMOTE_YIELDED && (member->hello_ns != 0 || !is_young));
    } else if (news == RP_REMOTE_VANISHED && !member->has_vanished) {
        member->has_vanished = true;
    } else {
        rp_tree_remove(tree, member);
    }
}

/*
 * A still member is polled at a random moment of an interval that is fixed beforehand, as
 * sampler/linux/rounds.h explains. Those of one period fall due together, and find the code warm.
 */
static void plan_look(const struct rp_tree *tree, struct rp_member *member)
{
    int64_t ticks = (int64_t)(tree->still_count / STILL_POLLS_PER_TICK);
    int64_t length_ns = RP_MIN(ticks * member->group->plan.period_ns, MAX_POLL_INTERVAL_NS);
    if (ticks <= 1) {
        /* Each poll from now on shows it still, so no later tick stands for the time since. */
        if (member->interval_end_ns <= member->polled_ns)
            member->interval_end_ns = 0;
        return;
    }
    int64_t start_ns = RP_MAX(member->polled_ns, member->interval_end_ns);
    int64_t end_ns = (start_ns / length_ns + 1) * length_ns;
    member->interval_start_ns = start_ns;
    member->interval_end_ns = end_ns;
    member->look_ns =
        start_ns + (int64_t)(rp_mix64((uint64_t)end_ns) % (uint64_t)(end_ns - start_ns));
}

/* Until when visits pass it by. One that has moved is followed once its interval is over. */
static int64_t next_visit_ns(const struct rp_tree *tree, struct rp_member *member, bool is_still)
{
    if (is_look_due(member, member->polled_ns)) {
        member->look_ns = 0;
        member->interval_end_ns = RP_MAX(member->interval_end_ns, member->polled_ns);
    } else if (!is_still && member->group->is_ticking) {
        member->look_ns = member->interval_end_ns = 0;
    }
    if (is_still && member->look_ns == 0)
        plan_look(tree, member);
    return RP_MIN(member->look_ns ? member->look_ns : member->interval_end_ns,
                  member->window_due_ns);
}

/* It may leave the tree. */
static void visit_member(struct rp_tree *tree, size_t slot, struct visit *visit)
{
    struct rp_member *member = tree->members.items[slot].member;
    tree->members.items[slot].passed_until_ns = 0;
    if (!member->remote && (member->found_visit != tree->visit_count || visit->flushes) &&
        !rp_tree_admit(tree, member)) {
        rp_tree_remove(tree, member);
        return;
    }
    enum rp_remote_news news = RP_REMOTE_STILL;
    if (member->remote && needs_poll(member, visit) && assume_rights(tree, member)) {
        news = rp_remote_poll(member->remote, visit->now_ns, visit->flushes,
                              &tree->spending.host_cpu_ns);
        if (member->polled_ns != 0)
            confirm_refusal(tree, member);
        member->polled_ns = visit->now_ns;
        if (news <= RP_REMOTE_MOVED && !member->is_left_alone)
            sample(tree, member, news == RP_REMOTE_MOVED, visit);
        rp_identity_assume(&tree->own);
    }

    if (news > RP_REMOTE_MOVED) {
        take_news(tree, member, news, visit);
        visit->next_ns = RP_MIN(visit->next_ns, visit->now_ns + RP_FOLLOW_UP_NS);
    } else if (!member->remote) {
        visit->next_ns = RP_MIN(visit->next_ns, visit->now_ns + RP_FOLLOW_UP_NS);
    } else if (is_sampled(member) && member->loop) {
        bool is_still = member->polled_ns - member->moved_ns >= STILL_NS;
        visit->still_count += is_still;
        tree->members.items[slot].passed_until_ns = next_visit_ns(tree, member, is_still);
        visit->next_ns = RP_MIN(visit->next_ns, member->window_due_ns);
        /* When the budget has made ticks rare, checkpoints still take in what its stub has sent. */
        if (member->is_dirty || member->moved_ns == visit->now_ns)
            visit->next_ns = RP_MIN(visit->next_ns, member->checkpoint_due_ns);
    }
}

/* One budget serves the whole tree. */
static void charge_budget(struct rp_tree *tree, int64_t now_ns)
{
    int64_t cpu_ns = rp_thread_cpu_ns(0);
    tree->spending.elapsed_ns = now_ns - tree->charged_ns;
    tree->spending.own_cpu_ns = RP_MAX(0, cpu_ns - tree->charged_cpu_ns - tree->fixed_cpu_ns);
    rp_budget_charge(&tree->budget, tree->spending);
    tree->spending = (struct rp_spending){0};
    tree->charged_ns = now_ns;
    tree->charged_cpu_ns = cpu_ns;
    tree->fixed_cpu_ns = 0;
    share_cost(tree);
}

int64_t rp_tree_visit(struct rp_tree *tree, int64_t planned_ns, int64_t now_ns, bool flushes)
{
    int64_t spacing_ns = (int64_t)tree->still_count * STILL_CHECKPOINT_SPACING_NS;
    struct visit visit = {
        .planned_ns = planned_ns,
        .now_ns = now_ns,
        .next_ns = INT64_MAX,
        .flushes = flushes,
        .still_checkpoint_ns =
            RP_MAX(RP_CHECKPOINT_NS, RP_MIN(spacing_ns, MAX_CHECKPOINT_INTERVAL_NS)),
    };
    tree->spending.ticked |= now_ns >= rp_groups_next_tick_ns(&tree->groups);
    rp_groups_tick(&tree->groups, now_ns, tree->budget.stretch);
    if (flushes || now_ns - tree->charged_ns >= RP_CHECKPOINT_NS)
        charge_budget(tree, now_ns);
    /* One that leaves gives its place to the last, which has had its visit. */
    bool visits_all = flushes || tree->plan_count != tree->groups.plan_count;
    tree->plan_count = tree->groups.plan_count;
    for (size_t slot = tree->members.count; slot-- > 0;) {
        if (visits_all || now_ns >= tree->members.items[slot].passed_until_ns)
            visit_member(tree, slot, &visit);
        else
            visit.still_count++;
    }
    tree->still_count = visit.still_count;
    tree->visit_count++;
    return RP_MIN(visit.next_ns, rp_groups_next_tick_ns(&tree->groups));
}

void rp_tree_tell_refusal(struct rp_tree *tree)
{
    if (tree->refusal && tree->groups.list.items[0]->setup)
        rp_loop_decline(&tree->groups.list.items[0]->plan, &(struct rp_history){0}, tree->refusal);
    tree->refusal = NULL;
}

bool rp_tree_has_hosts(const struct rp_tree *tree)
{
    for (size_t i = 0; i < tree->members.count; i++) {
        const struct rp_member *member = tree->members.items[i].member;
        if (member->group || member->hello_ns != 0 || !member->remote)
            return true;
    }
    return false;
}
