#include "tools/observer/outside.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"
#include "base/uuid.h"
#include "sampler/linux/mounts.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/remote/process_files.h"

#define PROCESS_NAME "rumprof-observe" /* as long as the kernel allows */
#define ANSWER_TIMEOUT_MS 5000
#define END_TIMEOUT_MS 500
#define MAX_FILE_SIZE (4 * RP_MIB)

const char *rp_outside_obstacle(void)
{
    int folder = rp_procfs_open_self();
    struct rp_buffer text = {0};
    bool has_clocks = rp_process_read_file(folder, "schedstat", RP_KIB, &text) &&
                      strcmp(text.data, "0 0 0\n") != 0;
    rp_buffer_free(&text);
    rp_sys_close(folder);
    if (folder < 0)
        return "/proc is not mounted for this pid namespace";
    return has_clocks ? NULL
                      : "this kernel does not show threads' CPU time in /proc/PID/schedstat "
                        "(CONFIG_SCHED_INFO)";
}

static void read_own_file(const char *name, struct rp_buffer *contents)
{
    int folder = rp_process_open(getpid());
    rp_process_read_file(folder, name, MAX_FILE_SIZE, contents);
    rp_sys_close(folder);
}

static uint32_t count_filters(void)
{
    struct rp_buffer status = {0};
    read_own_file("status", &status);
    uint32_t count = status.data ? rp_count_filters(status.data) : 0;
    rp_buffer_free(&status);
    return count;
}

void rp_outside_init(struct rp_outside *outside, int64_t period_ns)
{
    char name[RP_UUID_SIZE], token[RP_UUID_SIZE];
    rp_uuid_generate(name);
    rp_uuid_generate(token);
    *outside = (struct rp_outside){.control = -1};
    snprintf(outside->variable, sizeof outside->variable, "%s:%s:%u:%" PRIu32 ":%" PRId64, name,
             token, geteuid(), count_filters(), period_ns);
    rp_observer_address_parse(outside->variable, &outside->address);
}

static void close_unless_kept(void *kept, const char *name)
{
    const int *fds = kept;
    int fd = (int)strtol(name, NULL, 10);
    if (fd != fds[0] && fd != fds[1])
        close(fd);
}

/* A pipe must close when the command closes it. Returns where `control` is now. */
static int let_go_of_descriptors(int control)
{
    int kept[2] = {fcntl(control, F_DUPFD, STDERR_FILENO + 1), -1};
    close(control);
    kept[1] = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    rp_sys_list(kept[1], close_unless_kept, kept);
    close(kept[1]);
    /* Whatever libc might print must not land in a window. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        open("/", O_PATH);
    return kept[0];
}

/* Or `pgrep -f` would take this process for the command. */
static void rename_process(void)
{
    struct rp_buffer arguments = {0};
    read_own_file("cmdline", &arguments);
    if (arguments.size > 0 && strcmp(arguments.data, program_invocation_name) == 0) {
        memset(program_invocation_name, 0, arguments.size);
        snprintf(program_invocation_name, arguments.size, PROCESS_NAME);
    }
    rp_buffer_free(&arguments);
    prctl(PR_SET_NAME, PROCESS_NAME);
}

static _Noreturn void become_observer(int control, const struct rp_observer_address *address,
                                      const struct rp_outside_options *options)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    rp_mounts_note_busy("/");
    rp_mounts_note_busy("/proc/self/exe");
    /* Our caller stays in this folder. */
    if (!options->outlives_caller)
        rp_mounts_note_busy(".");
    /* The job's signals and stops are not for us, and its folder may be unmounted. */
    setsid();
    if (chdir("/") != 0)
        _exit(EXIT_FAILURE);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    control = let_go_of_descriptors(control);
    rename_process();
    rp_observer_serve(control, address, options);
}

static int ask(struct rp_outside *outside, enum rp_control_kind kind, pid_t process,
               struct rp_control_reply *reply)
{
    struct rp_control_request request = {++outside->request_count, kind, process};
    struct pollfd answered = {.fd = outside->control, .events = POLLIN};
    bool is_sent = outside->control >= 0 && send(outside->control, &request, sizeof request,
                                                 MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof request;
    /* One that is stopped must not cost every further request its whole time. */
    int timeout_ms = outside->is_silent ? 0 : ANSWER_TIMEOUT_MS;
    for (int ready; is_sent && (ready = poll(&answered, 1, timeout_ms)) != 0;) {
        if (ready < 0 && errno == EINTR)
            continue;
        if (recv(outside->control, reply, sizeof *reply, MSG_DONTWAIT) != sizeof *reply)
            break;
        timeout_ms = ANSWER_TIMEOUT_MS;
        outside->is_silent = false;
        if (reply->number == request.number)
            return reply->result;
    }
    outside->is_silent = true;
    return rp_fail(&reply->error, -ETIMEDOUT, "the observer's process gives no answer");
}

static int ask_or_fail(struct rp_outside *outside, enum rp_control_kind kind,
                       struct rp_error *error)
{
    struct rp_control_reply reply;
    int result = ask(outside, kind, 0, &reply);
    return result == 0 ? 0 : rp_fail(error, result, "%s", reply.error.message);
}

int rp_outside_start(struct rp_outside *outside, const struct rp_outside_options *options,
                     struct rp_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return rp_fail_errno(error, "cannot start the observer");
    /* Like fork, but with no signal at its end. A call of exec would bring that back. */
    long pid = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (pid == 0)
        become_observer(ends[1], &outside->address, options);
    int result = pid < 0 ? rp_fail_errno(error, "cannot start the observer") : 0;
    close(ends[1]);
    outside->control = ends[0];
    outside->pid = (pid_t)RP_MAX(pid, 0);
    return result != 0 ? result : ask_or_fail(outside, RP_CONTROL_LISTEN, error);
}

int rp_outside_prepare(struct rp_outside *outside, struct rp_error *error)
{
    return ask_or_fail(outside, RP_CONTROL_PREPARE, error);
}

void rp_outside_admit(const struct rp_outside *outside)
{
    if (outside->pid > 0)
        prctl(PR_SET_PTRACER, outside->pid, 0, 0, 0);
}

void rp_outside_follow(struct rp_outside *outside, pid_t process)
{
    ask(outside, RP_CONTROL_FOLLOW, process, &(struct rp_control_reply){0});
}

void rp_outside_follow_exec(struct rp_outside *outside)
{
    ask(outside, RP_CONTROL_FOLLOW_EXEC, getpid(), &(struct rp_control_reply){0});
}

bool rp_outside_flush(struct rp_outside *outside)
{
    return ask_or_fail(outside, RP_CONTROL_FLUSH, NULL) == 0;
}

bool rp_outside_stop(struct rp_outside *outside)
{
    return ask_or_fail(outside, RP_CONTROL_STOP, NULL) == 0;
}

bool rp_outside_ask(struct rp_outside *outside, struct rp_outside_report *report)
{
    struct rp_control_reply reply;
    if (ask(outside, RP_CONTROL_ASK, 0, &reply) != 0)
        return false;
    *report = reply.report;
    return true;
}

void rp_outside_release(struct rp_outside *outside)
{
    if (outside->pid == 0)
        return;
    /* Unless it stays, it is reaped here: process 1 of a container may reap nothing. */
    struct pollfd closed = {.fd = outside->control};
    struct rp_control_reply reply;
    bool stays = ask(outside, RP_CONTROL_RELEASE, 0, &reply) != 0 || reply.stays;
    bool has_closed = !stays && poll(&closed, 1, END_TIMEOUT_MS) == 1;
    close(outside->control);
    waitpid(outside->pid, NULL, __WALL | (has_closed ? 0 : WNOHANG));
    outside->pid = 0;
    outside->control = -1;
}
