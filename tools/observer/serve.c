/* The observer's process: it sleeps until a tick, and answers the command that started it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/mounts.h"
#include "sampler/linux/own_thread.h"
#include "sampler/linux/remote/module_file.h"
#include "sampler/linux/remote/process_files.h"
#include "sampler/linux/timer.h"
#include "spool/run_lock.h"
#include "tools/observer/control.h"
#include "tools/observer/tree.h"

/* Hellos wait for the next tick, which saves a wake-up, unless that is further off than this. */
#define MAX_HELLO_WAIT_NS (20 * RP_MS)
/* An orphan is found at the second try at the latest, and admitted a visit later. */
#define LAST_LOOKS 3
#define FLUSH_ROUNDS 20
/* These say that the command's socket, and the stubs', have something to read. */
#define CONTROL_SIGNAL SIGIO
#define HELLO_SIGNAL SIGURG
#define FILES_PER_PROCESS 7
#define SPARE_FILES 32

struct server {
    const struct rp_outside_options *options;
    int control;
    bool is_prepared, is_stopped;
    bool has_old_children; /* of the processes that are attached to, yet to be found */
    pid_t execing;         /* the command, until its exec closes the socket */
    pid_t command;         /* the same, for good */
    int exec_lock;         /* until its last window is sealed */
    bool has_hellos;
    int64_t prepared_ns, wake_ns, flags_due_ns;
    unsigned empty_looks;
    struct rp_greeter greeter;
    struct rp_tree tree;
};

static int prepare(struct server *server, struct rp_error *error)
{
    struct rp_tree *tree = &server->tree;
    struct rp_buffer environment = {0};
    for (char *const *entry = server->options->environment; *entry; entry++)
        rp_buffer_append(&environment, *entry, strlen(*entry) + 1);
    struct rp_applicant applicant = {
        environment.data, environment.size, tree->own, "unnamed", false, -1};
    const struct rp_group *group =
        environment.failed ? NULL : rp_groups_join(&tree->groups, &applicant);
    rp_buffer_free(&environment);
    if (!group || group->refusal)
        return rp_fail(error, -EPERM, "the observer cannot use the spool");
    if (group->setup)
        rp_mounts_note_busy(group->setup->settings.spool);
    rp_discovery_start(&tree->discovery);
    tree->budget = rp_budget_start();
    tree->charged_ns = tree->heard_ns = server->wake_ns = rp_monotonic_ns();
    server->is_prepared = true;
    return 0;
}

static void follow(struct server *server, pid_t id, struct rp_remote_start start)
{
    struct rp_tree *tree = &server->tree;
    struct rp_member *member = rp_tree_find(tree, id);
    /* A brief command may have been recorded to its end already, and must not count again. */
    if (!member && id != tree->first_id)
        member = rp_tree_add(tree, id, start, tree->groups.list.items[0]);
    if (member && !member->remote && member->hello_ns == 0) {
        rp_member_set_group(member, tree->groups.list.items[0]);
        member->start = start;
        member->is_root = true;
    }
    server->has_old_children = tree->attaches;
}

static void follow_child(struct server *server, pid_t id)
{
    struct rp_process_stat stat;
    int folder = rp_process_open(id);
    if (rp_process_read_stat(folder, &stat))
        follow(server, id,
               server->tree.attaches
                   ? (struct rp_remote_start){0}
                   : rp_discovery_birth(id, RP_MAX(stat.birth_ns, server->prepared_ns)));
    rp_sys_close(folder);
}

static const char *own_spool(const struct server *server)
{
    const struct rp_setup *setup = server->tree.groups.list.items[0]->setup;
    return setup ? setup->settings.spool : NULL;
}

static void release_exec_lock(struct server *server)
{
    if (server->exec_lock >= 0)
        rp_exec_lock_release(own_spool(server), server->command, server->exec_lock);
    server->exec_lock = -1;
}

static void work(struct server *server, bool flushes)
{
    struct rp_tree *tree = &server->tree;
    int64_t cpu_ns = -1, now_ns = rp_monotonic_ns();
    if (!server->is_prepared || server->is_stopped || server->execing)
        return;
    if (now_ns >= server->flags_due_ns || server->has_hellos || flushes) {
        server->flags_due_ns = rp_groups_poll(&tree->groups, now_ns);
        rp_module_files_expire(now_ns);
    }
    bool has_heard_all = true;
    if (server->has_hellos || flushes || server->greeter.unheard_count > 0) {
        cpu_ns = rp_thread_cpu_ns(0);
        int rounds = flushes ? FLUSH_ROUNDS : 1;
        do
            has_heard_all = rp_greeter_take(&server->greeter, rp_tree_greet, tree);
        while (!has_heard_all && --rounds > 0);
    }
    server->has_hellos = !has_heard_all || server->greeter.has_failed;
    if (has_heard_all)
        tree->heard_ns = now_ns;
    if (server->has_old_children)
        rp_discovery_find_old(tree);
    server->has_old_children = false;
    rp_discovery_find_new(tree, now_ns, flushes || server->empty_looks > 0);
    if (cpu_ns >= 0)
        tree->fixed_cpu_ns += rp_thread_cpu_ns(0) - cpu_ns;

    now_ns = rp_monotonic_ns();
    int64_t next_ns = rp_tree_visit(tree, RP_MIN(server->wake_ns, now_ns), now_ns, flushes);
    server->empty_looks = rp_tree_has_hosts(tree) || !has_heard_all ? 0 : server->empty_looks + 1;
    if (server->empty_looks > 0 && server->empty_looks < LAST_LOOKS)
        next_ns = RP_MIN(next_ns, now_ns + RP_FOLLOW_UP_NS);
    if (server->has_hellos || rp_greeter_expects_hello(&server->greeter, now_ns))
        next_ns = RP_MIN(next_ns, now_ns + RP_FOLLOW_UP_NS);
    if (server->exec_lock >= 0 && !rp_tree_find(tree, server->command))
        release_exec_lock(server);
    /* While ticks come, the flags ride on them. */
    bool is_soon = next_ns - now_ns <= MAX_HELLO_WAIT_NS;
    server->wake_ns = is_soon ? next_ns : RP_MIN(next_ns, server->flags_due_ns);
}

/* A process that has called exec, or has vanished, needs a further visit. */
static void flush(struct server *server)
{
    for (int i = 0; i < LAST_LOOKS; i++)
        work(server, true);
    rp_tree_tell_refusal(&server->tree);
}

static void stop(struct server *server)
{
    flush(server);
    server->is_stopped = true;
    server->wake_ns = INT64_MAX;
    rp_greeter_close(&server->greeter);
    struct rp_tree *tree = &server->tree;
    while (tree->members.count > 0)
        rp_tree_remove(tree, tree->members.items[tree->members.count - 1].member);
    release_exec_lock(server);
}

static struct rp_outside_report report(const struct rp_tree *tree)
{
    struct rp_outside_report report = {.sdk_count = tree->sdk_count, .cpu_ns = rp_thread_cpu_ns(0)};
    for (size_t i = 0; i < tree->members.count; i++) {
        const struct rp_member *member = tree->members.items[i].member;
        report.process_count += !member->is_left_alone;
        report.thread_count +=
            member->remote ? (uint32_t)rp_remote_thread_count(member->remote) : 0;
    }
    return report;
}

static bool stays(const struct server *server)
{
    return server->options->outlives_caller && server->is_prepared && !server->is_stopped &&
           server->empty_looks < LAST_LOOKS;
}

static void let_go(struct server *server)
{
    if (!stays(server)) {
        server->execing = 0;
        stop(server);
        _exit(EXIT_SUCCESS);
    }
    close(server->control);
    server->control = -1;
    server->execing = 0;
}

/* A wait for signals costs far less than one for descriptors, and there is one for each tick. */
static void signal_input(int socket, int signal)
{
    fcntl(socket, F_SETOWN, getpid());
    fcntl(socket, F_SETSIG, signal);
    fcntl(socket, F_SETFL, O_NONBLOCK | O_ASYNC);
}

static int carry_out(struct server *server, const struct rp_control_request *request,
                     struct rp_error *error)
{
    struct rp_tree *tree = &server->tree;
    bool follows = server->is_prepared && !server->is_stopped;
    int result = 0;
    if (request->kind == RP_CONTROL_LISTEN && !tree->attaches) {
        result = rp_greeter_open(&server->greeter, tree->address);
        if (result != 0)
            rp_error_set(error, "the observer cannot listen: %s", strerror(-result));
        else
            signal_input(server->greeter.socket, HELLO_SIGNAL);
    } else if (request->kind == RP_CONTROL_PREPARE) {
        result = prepare(server, error);
        server->prepared_ns = rp_monotonic_ns();
    } else if (request->kind == RP_CONTROL_FOLLOW && follows) {
        follow_child(server, request->process);
    } else if (request->kind == RP_CONTROL_FOLLOW_EXEC && follows) {
        int64_t cpu_ns = rp_other_process_cpu_ns(request->process);
        follow(server, request->process,
               (struct rp_remote_start){rp_monotonic_ns(), cpu_ns, cpu_ns});
        server->execing = server->command = request->process;
        server->exec_lock =
            own_spool(server) ? rp_exec_lock_take(own_spool(server), server->command) : -1;
        server->empty_looks = 0;
    } else if (request->kind == RP_CONTROL_FLUSH) {
        flush(server);
    } else if (request->kind == RP_CONTROL_STOP) {
        stop(server);
    }
    return result;
}

/* False once no request waits. */
static bool answer(struct server *server)
{
    struct rp_control_request request;
    ssize_t size = recv(server->control, &request, sizeof request, 0);
    if (size != sizeof request) {
        if (size >= 0 || errno != EAGAIN)
            let_go(server);
        return false;
    }
    struct rp_control_reply reply = {.number = request.number};
    reply.result = carry_out(server, &request, &reply.error);
    reply.report = report(&server->tree);
    reply.stays = stays(server);
    send(server->control, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (request.kind == RP_CONTROL_RELEASE)
        let_go(server);
    return true;
}

/* A quarter of the descriptors is for threads. */
static size_t count_room(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return (RP_MAX(files.rlim_cur / 4 * 3, SPARE_FILES + FILES_PER_PROCESS) - SPARE_FILES) /
           FILES_PER_PROCESS;
}

/* Returns 0 at the timeout. */
static int await_signal(int64_t timeout_ns, bool hears_hellos)
{
    uint64_t set = RP_SIGNAL_BIT(SIGTERM) | RP_SIGNAL_BIT(SIGINT) | RP_SIGNAL_BIT(CONTROL_SIGNAL) |
                   (hears_hellos ? RP_SIGNAL_BIT(HELLO_SIGNAL) : 0);
    struct timespec timeout = {timeout_ns / RP_SECOND, timeout_ns % RP_SECOND};
    long signal = rp_syscall(SYS_rt_sigtimedwait, &set, NULL, &timeout, sizeof set);
    return (int)RP_MAX(signal, 0);
}

/* Returns once something is due. */
static void rest(struct server *server)
{
    bool works = server->is_prepared && !server->is_stopped && !server->execing;
    int signal;
    int64_t left_ns;
    do {
        left_ns = works ? RP_MAX(0, server->wake_ns - rp_monotonic_ns()) : RP_SECOND;
        signal = await_signal(left_ns, !server->has_hellos);
        server->has_hellos |= signal == HELLO_SIGNAL;
    } while (signal == HELLO_SIGNAL && server->wake_ns - rp_monotonic_ns() <= MAX_HELLO_WAIT_NS);

    if (signal == SIGTERM || signal == SIGINT) {
        stop(server);
        /* Otherwise the command has yet to export, through the files that are open here. */
        if (server->control < 0)
            _exit(EXIT_SUCCESS);
    }
    while (signal == CONTROL_SIGNAL && server->control >= 0 && answer(server))
        continue;
}

_Noreturn void rp_observer_serve(int control, const struct rp_observer_address *address,
                                 const struct rp_outside_options *options)
{
    static struct server server;
    server.options = options;
    server.control = control;
    signal_input(control, CONTROL_SIGNAL);
    /* The first request may have come already. */
    kill(getpid(), CONTROL_SIGNAL);
    server.greeter.socket = server.exec_lock = -1;
    server.is_prepared = false;
    server.tree = (struct rp_tree){.address = address,
                                   .choice = options->choice,
                                   .attaches = options->attaches,
                                   .own = rp_identity_current(),
                                   .max_members = count_room(),
                                   .groups.address = options->attaches ? NULL : address};
    rp_own_thread_ask_for_prompt_wake_ups(address->filter_count > 0);
    for (;;) {
        rest(&server);
        work(&server, false);
        if (server.control < 0 && server.empty_looks >= LAST_LOOKS)
            let_go(&server);
    }
}
