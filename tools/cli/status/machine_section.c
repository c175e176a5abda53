/* Tries each mechanism that the sampler and the service need, in this process. */
#include <curl/curl.h>
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sampler/linux/remote/perf_source.h"
#include "sdk/settings/settings.h"
#include "tools/cli/local_files.h"
#include "tools/cli/status/document.h"
#include "tools/observer/outside.h"

#define PATIENCE_NS (2 * RP_SECOND)

/* Each probe returns NULL, or why it failed. */

static const char *failure(const char *call)
{
    static struct rp_error error;
    rp_fail_errno(&error, "%s", call);
    return error.message;
}

static const char *probe_cpu_timers(void)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    struct sigevent event = {
        .sigev_signo = SIGURG, .sigev_notify = SIGEV_THREAD_ID, ._sigev_un._tid = gettid()};
    timer_t timer;
    /* The kernel's name for this thread's tick-counting clock, which the sampler uses. */
    if (timer_create((clockid_t)(~(unsigned)gettid() << 3 | 4), &event, &timer) != 0)
        return failure("timer_create");
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    int64_t deadline_ns = rp_monotonic_ns() + PATIENCE_NS;
    bool fired = false;
    while (!fired && rp_monotonic_ns() < deadline_ns)
        fired = sigtimedwait(&urgent, NULL, &(struct timespec){0}) == SIGURG;
    timer_delete(timer);
    return fired ? NULL : "a CPU timer never fired";
}

struct sleeper {
    pthread_mutex_t lock;
    _Atomic pid_t task;
};

static void *sleep_on_lock(void *argument)
{
    struct sleeper *sleeper = argument;
    sleeper->task = gettid();
    pthread_mutex_lock(&sleeper->lock);
    pthread_mutex_unlock(&sleeper->lock);
    return NULL;
}

static const char *read_registers(const struct sleeper *sleeper)
{
    static struct rp_error error;
    for (int64_t end_ns = rp_monotonic_ns() + PATIENCE_NS; rp_monotonic_ns() < end_ns;
         usleep(200)) {
        if (!sleeper->task)
            continue;
        char path[64];
        struct rp_buffer line = {0};
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", sleeper->task);
        int result = rp_file_read(path, RP_KIB, &line, &error);
        bool has_registers = result == 0 && strstr(line.data, " 0x");
        rp_buffer_free(&line);
        if (result != 0 || has_registers)
            return has_registers ? NULL : error.message;
    }
    return "/proc shows no registers for a waiting thread";
}

static const char *probe_blocked_stacks(void)
{
    struct sleeper sleeper = {.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t thread;
    pthread_mutex_lock(&sleeper.lock);
    int result = errno = pthread_create(&thread, NULL, sleep_on_lock, &sleeper);
    const char *cause = result != 0 ? failure("pthread_create") : read_registers(&sleeper);
    pthread_mutex_unlock(&sleeper.lock);
    if (result == 0)
        pthread_join(thread, NULL);
    return cause;
}

static const char *probe_memory_reads(void)
{
    char from = 1, to = 0;
    struct iovec local = {&to, 1}, remote = {&from, 1};
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1 ? NULL
                                                                     : failure("process_vm_readv");
}

static const char *probe_private_descriptors(void)
{
    return syscall(SYS_close_range, UINT_MAX, UINT_MAX, 0) == 0 || unshare(CLONE_FILES) == 0
               ? NULL
               : failure("close_range and unshare");
}

static bool may_trace_any_process(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_SYS_PTRACE & 1;
}

/* The level of Yama that binds this process, which is 0 without Yama. */
static long ptrace_scope(void)
{
    struct rp_buffer text = {0};
    bool is_read = rp_file_read("/proc/sys/kernel/yama/ptrace_scope", RP_KIB, &text, NULL) == 0;
    long scope = is_read && text.size > 0 ? strtol(text.data, NULL, 10) : 0;
    rp_buffer_free(&text);
    return scope < 3 && may_trace_any_process() ? 0 : scope;
}

static const char *probe_reading_children(void)
{
    long scope = ptrace_scope();
    if (scope >= 3)
        return "kernel.yama.ptrace_scope is 3; use `rumprof run --observer inside`";
    return scope == 2 ? "kernel.yama.ptrace_scope is 2; set it to 1, give rumprof CAP_SYS_PTRACE, "
                        "or use `rumprof run --observer inside`"
                      : NULL;
}

static const char *probe_attach(void)
{
    long scope = ptrace_scope();
    if (scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which holds until the next boot";
    return scope > 0 ? "kernel.yama.ptrace_scope is not 0; set it to 0, or give rumprof "
                       "CAP_SYS_PTRACE"
                     : NULL;
}

static const char *locate(const char *library)
{
    static struct rp_error error;
    char path[PATH_MAX];
    return rp_cli_locate(path, library, &error) == 0 ? NULL : error.message;
}

static const char *probe_stub_library(void)
{
    return locate(RP_STUB_LIBRARY);
}

static const char *probe_preload_library(void)
{
    return locate(RP_PRELOAD_LIBRARY);
}

static const char *probe_inotify(void)
{
    int fd = inotify_init1(IN_CLOEXEC);
    if (fd < 0)
        return failure("inotify_init1");
    const char *cause =
        inotify_add_watch(fd, "/", IN_MOVE_SELF) < 0 ? failure("inotify_add_watch") : NULL;
    close(fd);
    return cause;
}

static const char *probe_https(void)
{
    return curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_SSL
               ? NULL
               : "libcurl was built without TLS";
}

static const struct {
    const char *name;
    const char *(*probe)(void);
    const char *effect;
} features[] = {
    {"cpu_timers", probe_cpu_timers, "CPU time is measured but has no stacks"},
    {"perf", rp_perf_refusal, "threads that the timer cannot sample have no running stacks"},
    {"blocked_stacks", probe_blocked_stacks, "waits have no stacks"},
    {"outside_observer", rp_outside_obstacle, "the sampler has to run inside each process"},
    {"blocked_stacks_outside", probe_reading_children, "waits have no stacks under `rumprof run`"},
    {"attach", probe_attach, "`rumprof attach` may not read other processes"},
    {"process_vm_readv", probe_memory_reads, "stacks are read through a pipe, which costs more"},
    {"private_descriptors", probe_private_descriptors, "nothing is sampled"},
    {"stub_library", probe_stub_library, "`rumprof run` cannot sample with the timer"},
    {"preload_library", probe_preload_library, "`rumprof run --observer inside` cannot profile"},
    {"inotify", probe_inotify, "the service polls its spool"},
    {"https", probe_https, "only http:// and unix:// destinations work"},
};

json_t *rp_status_probe_machine(void)
{
    json_t *found = json_object();
    for (size_t i = 0; i < RP_COUNT(features); i++) {
        const char *cause = features[i].probe();
        json_object_set_new(found, features[i].name,
                            json_pack("{s:b, s:o, s:s?}", "works", !cause, "cause",
                                      rp_cli_json_text(cause), "effect",
                                      cause ? features[i].effect : NULL));
    }
    struct utsname system = {0};
    uname(&system);
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "system", rp_cli_json_text(system.sysname),
                     "release", rp_cli_json_text(system.release), "architecture",
                     rp_cli_json_text(system.machine), "tick_hz",
                     tick.tv_nsec ? json_integer((RP_SECOND + tick.tv_nsec / 2) / tick.tv_nsec)
                                  : json_null(),
                     "features", found);
}
