#include "tools/observer/group.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sys.h"
#include "spool/files.h"
#include "tools/observer/settings_list.h"

static const char unwritable_refusal[] =
    "A process was not profiled, because its user cannot write to the spool that it names, or it "
    "names a plist of its own with another user's spool.";
static const char foreign_refusal[] =
    "A process of another user was not profiled, because it names its own spool or plist, and the "
    "observer could not open those as that process would.";

static const char unvouched_refusal[] =
    "A process of root's without the stub, such as a static one, was not profiled, because it "
    "names a spool or plist of its own, which the caller of a setuid program could have chosen.";

/* These say where files are, and how much the spool may hold. */
static const char *const place_names[] = {
    "RUMPROF_SPOOL", "RUMPROF_SPOOL_SIZE", "RUMPROF_SPOOL_AGE",   "RUMPROF_DEFAULTS",
    "HOME",          "XDG_CONFIG_HOME",    RP_RUN_CONFIG_VARIABLE};

static const char *value_of(const struct rp_group *group, const char *name)
{
    return rp_settings_list_find(group->settings.data, group->settings.size, name);
}

static bool agree_on(const struct rp_group *one, const struct rp_group *other, const char *name)
{
    const char *first = value_of(one, name), *second = value_of(other, name);
    return first && second ? strcmp(first, second) == 0 : first == second;
}

static bool is_place(const char *entry)
{
    for (size_t i = 0; i < RP_COUNT(place_names); i++)
        if (strcspn(entry, "=") == strlen(place_names[i]) &&
            strncmp(entry, place_names[i], strlen(place_names[i])) == 0)
            return true;
    return false;
}

/* A group of the observer's own user with the same files: a worker has those of its master. */
static const struct rp_group *find_lender(const struct rp_groups *groups,
                                          const struct rp_group *group, uid_t own_user)
{
    for (size_t i = 0; value_of(group, "RUMPROF_SPOOL") && i < groups->list.count; i++) {
        const struct rp_group *other = groups->list.items[i];
        if (other->user == own_user && !other->is_unvouched && other->setup &&
            agree_on(group, other, "RUMPROF_SPOOL") && agree_on(group, other, "RUMPROF_DEFAULTS"))
            return other;
    }
    return NULL;
}

/* Under another root, the paths that it names lead elsewhere for us. */
static bool has_our_root(int folder)
{
    struct rp_sys_status its, ours;
    return folder >= 0 && rp_sys_stat(folder, "root", &its) == 0 &&
           rp_sys_stat(RP_SYS_CURRENT_FOLDER, "/", &ours) == 0 && its.device == ours.device &&
           its.inode == ours.inode;
}

static bool build_environment(rp_names *environment, const struct rp_group *group,
                              const struct rp_group *lender)
{
    bool is_built = rp_names_add(environment, "LD_PRELOAD=" RP_PRELOAD_LIBRARY);
    RP_EACH_ENTRY(entry, group->settings.data, group->settings.size)
    {
        if (!lender || !is_place(entry))
            is_built &= rp_names_add(environment, entry);
    }
    RP_EACH_ENTRY(entry, lender ? lender->settings.data : NULL, lender ? lender->settings.size : 0)
    {
        if (is_place(entry))
            is_built &= rp_names_add(environment, entry);
    }
    return is_built && rp_array_push(environment, NULL);
}

/* As a host's own start does, with our environment and name standing in for the host's. */
static void read_settings(struct rp_group *group, char **environment, bool is_lent)
{
    static const struct rp_flag_memory no_memory;
    char **own_environment = environ, *own_name = program_invocation_short_name;
    environ = environment;
    if (group->program)
        program_invocation_short_name = group->program;

    struct rp_setup *setup;
    rp_setup_new(NULL, RP_ROLE_OPERATOR, &no_memory, &setup);
    bool is_asked =
        setup && rp_settings_ask_for_profiling(&setup->settings) && rp_setup_join_run(setup);
    if (is_asked && rp_setup_prepare_spool(setup) == 0) {
        /* A borrower leaves no install id in its lender's spool. */
        if (is_lent)
            rp_flag_watch_add_spool(&setup->watch, &setup->settings, &setup->app_logger);
        else
            rp_setup_read_flags(setup);
        group->setup = setup;
    } else {
        group->refusal = is_asked ? unwritable_refusal : NULL;
        rp_setup_free(setup);
    }
    environ = own_environment;
    program_invocation_short_name = own_name;
}

void rp_group_set_up(struct rp_group *group, const struct rp_groups *groups,
                     const struct rp_applicant *applicant)
{
    const struct rp_identity own = rp_identity_current();
    bool is_foreign = group->user != own.user;
    const struct rp_group *lender =
        is_foreign || group->is_unvouched ? find_lender(groups, group, own.user) : NULL;
    bool acts_as_host = is_foreign && !lender;
    group->identity = acts_as_host ? applicant->identity : own;

    rp_names environment = {0};
    if (group->is_unvouched && !lender)
        group->refusal = unvouched_refusal;
    else if (!rp_identity_assume(&group->identity) ||
             (acts_as_host && !has_our_root(applicant->folder)))
        group->refusal = foreign_refusal;
    else if (build_environment(&environment, group, lender))
        read_settings(group, environment.items, lender);
    rp_identity_assume(&own);
    rp_names_free(&environment);
    if (!group->setup)
        group->identity = own;
}
