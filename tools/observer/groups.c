#include "tools/observer/groups.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"
#include "flags/sampling.h"
#include "tools/observer/greeter.h"
#include "tools/observer/settings_list.h"

#define MAX_GROUPS 4096
#define KEPT_EMPTY_NS (10 * RP_SECOND)

static void free_group(struct rp_group *group)
{
    rp_sys_close(group->kill_switch_socket);
    rp_setup_free(group->setup);
    rp_buffer_free(&group->settings);
    free(group->program);
    free(group);
}

/* A stub learns of the kill switch only from whether this socket is there. */
static void show_kill_switch(const struct rp_groups *groups, struct rp_group *group)
{
    bool is_killed = rp_flag_decide(group->inputs.layers, RP_FLAG_ENABLED).value == 0;
    if (!is_killed) {
        rp_sys_close(group->kill_switch_socket);
        group->kill_switch_socket = -1;
    } else if (group->kill_switch_socket < 0 && groups->address) {
        struct sockaddr_un name;
        unsigned size =
            rp_observer_socket(&name, groups->address, group->settings.data, group->settings.size);
        group->kill_switch_socket = rp_greeter_listen(&name, size);
    }
}

static void replan(struct rp_groups *groups, struct rp_group *group, int64_t now_ns)
{
    struct rp_plan plan = rp_policy_decide(&group->inputs, &group->plan, now_ns);
    if (rp_policy_differs(&plan, &group->plan)) {
        bool samples = plan.purpose != RP_PURPOSE_NONE;
        group->plan = plan;
        group->plan_number = ++groups->plan_count;
        group->ticker = rp_ticker_start(now_ns);
        group->next_tick_ns =
            samples ? rp_ticker_next_ns(&group->ticker, plan.period_ns, 1) : INT64_MAX;
    }
    show_kill_switch(groups, group);
}

static void start_policy(struct rp_group *group)
{
    struct rp_setup *setup = group->setup;
    group->inputs = (struct rp_policy_inputs){
        .config = &setup->config,
        .install_id = setup->install_id,
        .install_seed = rp_sampling_seed_of_text(setup->install_id),
        .consent = RP_CONSENT_UNASKED,
        .is_enabled = true,
        .is_unattended = true,
        .session_rate = 100,
    };
    memcpy(group->inputs.layers, setup->settings.layers, sizeof group->inputs.layers);
    memcpy(group->inputs.application_id, setup->settings.application_id, RP_UUID_SIZE);
    memcpy(group->inputs.session_id, setup->settings.session_id, RP_UUID_SIZE);
}

/* Whether `other` will do for one who asks for `one`. */
static bool is_alike(const struct rp_group *one, const struct rp_group *other)
{
    return one->user == other->user && (one->is_unvouched || !other->is_unvouched) &&
           one->settings.size == other->settings.size &&
           memcmp(one->settings.data, other->settings.data, one->settings.size) == 0 &&
           (!one->program || strcmp(one->program, other->program) == 0);
}

/* NULL when memory ran out. */
static struct rp_group *new_group(const struct rp_applicant *applicant)
{
    struct rp_group *group = malloc(sizeof *group);
    if (!group)
        return NULL;
    *group =
        (struct rp_group){.user = applicant->identity.user,
                          .is_unvouched = applicant->is_unvouched && applicant->identity.user == 0,
                          .unused_since_ns = rp_monotonic_ns(),
                          .kill_switch_socket = -1,
                          .next_tick_ns = INT64_MAX};
    struct rp_buffer *settings = &group->settings;
    rp_settings_list_filter(settings, applicant->environment, applicant->environment_size);
    if (!settings->failed &&
        !rp_settings_list_find(settings->data, settings->size, "RUMPROF_SERVICE"))
        settings->failed = !(group->program = strdup(applicant->program));
    if (!settings->failed)
        return group;
    free_group(group);
    return NULL;
}

struct rp_group *rp_groups_join(struct rp_groups *groups, const struct rp_applicant *applicant)
{
    struct rp_group *group = new_group(applicant);
    if (!group)
        return NULL;
    for (size_t i = 0; i < groups->list.count; i++) {
        if (is_alike(group, groups->list.items[i])) {
            free_group(group);
            return groups->list.items[i];
        }
    }
    if (groups->list.count == MAX_GROUPS || !rp_array_reserve(&groups->list, 1)) {
        free_group(group);
        return NULL;
    }
    rp_group_set_up(group, groups, applicant);
    if (group->setup) {
        start_policy(group);
        replan(groups, group, rp_monotonic_ns());
    }
    groups->list.items[groups->list.count++] = group;
    return group;
}

static void follow_flags(struct rp_groups *groups, struct rp_group *group, int64_t now_ns)
{
    struct rp_flag_watch *watch = &group->setup->watch;
    struct rp_file_problems problems[RP_WATCHED_FILES];
    const struct rp_identity own = rp_identity_current();
    if (now_ns < watch->due_ns || !rp_identity_assume(&group->identity))
        return;
    bool has_read = rp_flag_watch_look(watch, now_ns, group->inputs.layers, problems);
    rp_identity_assume(&own);
    for (size_t i = 0; has_read && i < RP_WATCHED_FILES; i++) {
        group->inputs.notes_number +=
            memcmp(&watch->files[i].problems, &problems[i], sizeof *problems) != 0;
        watch->files[i].problems = problems[i];
    }
    replan(groups, group, now_ns);
}

int64_t rp_groups_poll(struct rp_groups *groups, int64_t now_ns)
{
    int64_t due_ns = now_ns + RP_SECOND;
    size_t kept = 0;
    for (size_t i = 0; i < groups->list.count; i++) {
        struct rp_group *group = groups->list.items[i];
        if (group->process_count > 0 || i == 0)
            group->unused_since_ns = now_ns;
        /* A refusal may not hold for the next who asks. */
        if (now_ns - group->unused_since_ns > (group->refusal ? 0 : KEPT_EMPTY_NS)) {
            free_group(group);
            continue;
        }
        groups->list.items[kept++] = group;
        if (!group->setup)
            continue;
        follow_flags(groups, group, now_ns);
        due_ns = RP_MIN(due_ns, group->setup->watch.due_ns);
        for (int peer; group->kill_switch_socket >= 0 &&
                       (peer = accept(group->kill_switch_socket, NULL, NULL)) >= 0;)
            close(peer);
    }
    groups->list.count = kept;
    return due_ns;
}

static const struct rp_group *leader_of(const struct rp_groups *groups,
                                        const struct rp_group *group)
{
    struct rp_group *const *other = groups->list.items;
    while ((*other)->next_tick_ns == INT64_MAX || (*other)->plan.period_ns != group->plan.period_ns)
        other++;
    return *other;
}

void rp_groups_tick(struct rp_groups *groups, int64_t now_ns, double stretch)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        struct rp_group *group = groups->list.items[i];
        group->is_ticking = now_ns >= group->next_tick_ns;
        if (group->next_tick_ns == INT64_MAX)
            continue;
        const struct rp_group *leader = leader_of(groups, group);
        if (leader != group) {
            group->is_ticking = leader->is_ticking;
            group->ticker = leader->ticker;
        } else if (group->is_ticking) {
            rp_ticker_advance(&group->ticker, now_ns, group->plan.period_ns, stretch);
        }
        group->next_tick_ns = rp_ticker_next_ns(&group->ticker, group->plan.period_ns, stretch);
    }
}

int64_t rp_groups_next_tick_ns(const struct rp_groups *groups)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < groups->list.count; i++)
        next_ns = RP_MIN(next_ns, groups->list.items[i]->next_tick_ns);
    return next_ns;
}
