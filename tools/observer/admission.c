/* Gives a new member its group and its remote, from its stub's hello or from /proc. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/remote/module_file.h"
#include "sampler/linux/remote/process_files.h"
#include "tools/observer/settings_list.h"
#include "tools/observer/tree.h"

#define ID_REUSE_NS (100 * RP_MS) /* less than ids take to come round again */
#define MAX_ENVIRONMENT_SIZE (2 * RP_MIB)

static bool names_observer(const struct rp_tree *tree, const struct rp_buffer *environment)
{
    struct rp_observer_address named;
    const char *value =
        rp_settings_list_find(environment->data, environment->size, RP_OBSERVER_VARIABLE);
    return rp_observer_address_parse(value, &named) &&
           memcmp(named.token, tree->address->token, sizeof named.token) == 0;
}

bool rp_tree_is_named_by(const struct rp_tree *tree, int folder)
{
    struct rp_buffer environment = {0};
    bool is_named = rp_process_read_file(folder, "environ", MAX_ENVIRONMENT_SIZE, &environment) &&
                    names_observer(tree, &environment);
    rp_buffer_free(&environment);
    return is_named;
}

static struct rp_group *join(struct rp_tree *tree, pid_t id, const struct rp_applicant *applicant)
{
    struct rp_group *group = rp_groups_join(&tree->groups, applicant);
    if (!group || (group->refusal && !applicant->is_unvouched))
        rp_tree_refuse(tree, id, group ? group->refusal : NULL);
    return group;
}

/* With the group's rights, so that a host's own spool gets nothing that the host could not read. */
static bool open_remote(struct rp_tree *tree, struct rp_member *member, int folder,
                        const struct rp_identity *identity)
{
    member->is_left_alone = !member->group || !member->group->setup || member->has_own_sdk;
    if (member->group && !rp_identity_assume(&member->group->identity))
        member->is_left_alone = true;
    member->remote = rp_remote_open(member->id, folder, identity, tree->choice, member->start);
    rp_identity_assume(&tree->own);
    return member->remote;
}

/* As a program knows its own: the end of its first argument. False in the middle of an exec. */
static bool read_name(struct rp_member *member, int folder)
{
    struct rp_buffer text = {0};
    bool has_arguments = rp_process_read_file(folder, "cmdline", PATH_MAX, &text);
    if (!has_arguments && rp_process_read_file(folder, "comm", NAME_MAX, &text))
        text.data[strcspn(text.data, "\n")] = '\0';
    snprintf(member->name, sizeof member->name, "%s",
             text.data ? rp_path_base_name(text.data) : "");
    rp_buffer_free(&text);
    return has_arguments;
}

static void take_home(struct rp_member *member, const char *settings, size_t size)
{
    const char *home = rp_settings_list_find(settings, size, "HOME");
    if (home)
        snprintf(member->home, sizeof member->home, "%s", home);
}

/* A copy has its parent's settings, and may have overwritten its environment with a title. */
static void choose_group(struct rp_tree *tree, struct rp_member *member, int folder, bool is_copy)
{
    struct rp_applicant applicant = {
        .program = member->name, .is_unvouched = true, .folder = folder};
    struct rp_buffer environment = {0};
    struct rp_sys_status status;
    bool is_read = rp_process_read_file(folder, "environ", MAX_ENVIRONMENT_SIZE, &environment);
    take_home(member, environment.data, environment.size);
    if (tree->attaches || (is_copy && member->group)) {
        rp_buffer_free(&environment);
        return;
    }
    if (is_read) {
        applicant.environment = environment.data;
        applicant.environment_size = environment.size;
        if (!names_observer(tree, &environment))
            rp_member_set_group(member, member->is_root ? member->group : NULL);
        /* A setuid program's environment is its caller's, and must not say where root writes. */
        else if (rp_identity_of_caller(folder, &applicant.identity))
            rp_member_set_group(member, join(tree, member->id, &applicant));
    } else if (!member->is_root && rp_process_may_read(folder, "environ") &&
               rp_sys_stat(folder, "exe", &status) == 0) {
        rp_member_set_group(member, NULL);
    }
    rp_buffer_free(&environment);
}

bool rp_tree_admit(struct rp_tree *tree, struct rp_member *member)
{
    struct rp_process_stat stat;
    int folder = rp_process_open(member->id);
    if (!rp_process_read_stat(folder, &stat)) {
        rp_sys_close(folder);
        return false;
    }
    if (!read_name(member, folder) && !stat.is_exiting && member->admission_count++ == 0) {
        rp_sys_close(folder);
        return true;
    }
    choose_group(tree, member, folder, stat.is_copy);
    member->refusal = member->group ? member->group->refusal : NULL;
    return open_remote(tree, member, folder, NULL);
}

/* If the hello has waited, its sender may have ended and its id gone to a stranger. */
static int open_sender(const struct rp_tree *tree, const struct rp_greeting *greeting)
{
    struct rp_process_stat stat;
    int folder = rp_process_open(greeting->process);
    int64_t alive_ns = RP_MIN(greeting->accepted_ns, greeting->hello.time_ns);
    if (rp_monotonic_ns() - RP_MIN(tree->heard_ns, greeting->accepted_ns) < ID_REUSE_NS ||
        (rp_process_read_stat(folder, &stat) && stat.birth_ns <= alive_ns))
        return folder;
    rp_sys_close(folder);
    return -1;
}

/* The member that stands for the sender's program, which may be new. NULL when memory ran out. */
static struct rp_member *member_for(struct rp_tree *tree, const struct rp_greeting *greeting,
                                    const struct rp_group *group)
{
    const struct rp_hello *hello = &greeting->hello;
    struct rp_member *member = rp_tree_find(tree, greeting->process);
    if (member && member->remote) {
        bool is_same = group == member->group && !member->is_left_alone &&
                       rp_remote_awaits_hello(member->remote, hello->is_fork);
        bool has_reused_id =
            rp_remote_has_exited(member->remote) || (hello->is_fork && member->hello_ns != 0);
        if (has_reused_id) {
            rp_tree_remove(tree, member);
            member = NULL;
        } else if (!is_same) {
            rp_tree_succeed(tree, member);
        }
    }
    /* The hello cannot be from before the hellos that were taken last. */
    int64_t birth_ns = RP_MAX(hello->time_ns, tree->heard_ns - RP_SECOND) - hello->thread_cpu_ns;
    if (!member)
        return rp_tree_add(tree, greeting->process,
                           (struct rp_remote_start){.time_ns = RP_MAX(1, birth_ns)}, NULL);
    /* /proc gives a birth only to within its tick. */
    if (!member->remote && member->start.time_ns != 0 && member->start.process_cpu_ns == 0 &&
        birth_ns < member->start.time_ns + RP_PROCFS_TICK_NS)
        member->start.time_ns = RP_MAX(1, RP_MIN(member->start.time_ns, birth_ns));
    return member;
}

void rp_tree_greet(void *context, const struct rp_greeting *greeting)
{
    struct rp_tree *tree = context;
    const struct rp_hello *hello = &greeting->hello;
    if (hello->state == RP_HELLO_OFFERS_FILE) {
        rp_module_file_take_offer(greeting->memory, &greeting->identity);
        return;
    }
    struct rp_member *known = rp_tree_find(tree, greeting->process);
    if (known && hello->time_ns < known->hello_ns)
        return;
    /* A stub that shares no memory can tell of its SDK only by another hello. */
    if (known && known->remote && hello->state == RP_STUB_SDK_DENIES && !hello->is_fork) {
        rp_tree_leave_to_sdk(tree, known, false);
        return;
    }
    int folder = open_sender(tree, greeting);
    bool has_own_sdk = hello->state == RP_STUB_SDK_RULES || hello->state == RP_STUB_SDK_DENIES;
    struct rp_applicant applicant = {
        hello->settings, greeting->settings_size, greeting->identity, hello->process_name, false,
        folder};
    struct rp_group *group =
        hello->state == RP_STUB_UNWANTED ? NULL : join(tree, greeting->process, &applicant);
    struct rp_member *member = member_for(tree, greeting, group);
    if (!member || member->remote)
        rp_sys_close(folder);
    if (!member)
        return;

    member->hello_ns = hello->time_ns;
    snprintf(member->name, sizeof member->name, "%s", hello->process_name);
    take_home(member, hello->settings, greeting->settings_size);
    if (!member->remote) {
        rp_member_set_group(member, group);
        member->has_own_sdk = false;
        if (!open_remote(tree, member, folder, &greeting->identity))
            return;
    }
    rp_remote_greet(member->remote, hello->process_id, hello->state, greeting->memory);
    rp_remote_prove(member->remote, rp_observer_proof(tree->address));
    if (has_own_sdk)
        rp_tree_leave_to_sdk(tree, member, false);
    if (member->is_left_alone)
        rp_remote_dismiss(member->remote);
}
