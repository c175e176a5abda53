/* Finds out whether this process may use perf, and if not, what stands in the way. */
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sampler/linux/perf_event.h"
#include "sampler/linux/remote/perf_source.h"

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"
#define MAX_PARANOID 2
#define KILLED (-1)
#define UNTRIED (-2)

#define SECCOMP_CURE                                                                               \
    "Allow that call in the filter: in Docker with --cap-add PERFMON, and under systemd with "     \
    "SystemCallFilter=perf_event_open."

/*
 * Returns an errno value. The kernel looks for the thread only after its checks of permission, so
 * ESRCH means yes. A real event would be slow: see rp_perf_warm_up.
 */
static int try_event(void)
{
    struct rp_perf_event event;
    return -rp_perf_event_open(&event, INT32_MAX, RP_SECOND);
}

static int try_in_child(void)
{
    long child = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* so that its death leaves no core file */
        _exit(try_event());
    }
    if (child < 0)
        return UNTRIED;
    int status = 0;
    while (waitpid((pid_t)child, &status, __WALL) < 0)
        if (errno != EINTR)
            return UNTRIED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED;
}

static bool is_paranoid(void)
{
    struct rp_buffer text = {0};
    bool is_above = rp_file_read(PARANOID_FILE, RP_KIB, &text, NULL) == 0 && text.size > 0 &&
                    strtol(text.data, NULL, 10) > MAX_PARANOID;
    rp_buffer_free(&text);
    return is_above;
}

static const char *find_refusal(void)
{
    bool is_filtered = prctl(PR_GET_SECCOMP) != 0;
    int result = is_filtered ? try_in_child() : try_event();
    if (result == ESRCH)
        return NULL;
    if (result == UNTRIED)
        return "No process could be started to try perf_event_open under the seccomp filter. Raise "
               "the limit on processes (ulimit -u).";
    if (result == KILLED)
        return "A seccomp filter kills a process that calls perf_event_open. " SECCOMP_CURE;
    if (result == EACCES && is_paranoid())
        return "kernel.perf_event_paranoid is above 2, which refuses perf to ordinary "
               "users. " RP_PERF_PARANOID_CURE ", or run rumprof as root.";
    bool is_denied = result == EACCES || result == EPERM;
    if (is_filtered && (is_denied || access(PARANOID_FILE, F_OK) == 0))
        return "A seccomp filter refuses perf_event_open. " SECCOMP_CURE;
    if (is_denied)
        return "A security module, such as SELinux, refuses perf_event_open. Allow perf events in "
               "its policy.";
    return "This kernel has no perf events. They need a Linux kernel that was built with "
           "CONFIG_PERF_EVENTS.";
}

const char *rp_perf_refusal(void)
{
    static bool is_known;
    static const char *refusal;
    if (!is_known)
        refusal = find_refusal();
    is_known = true;
    return refusal;
}

void rp_perf_warm_up(void)
{
    struct rp_perf_event event;
    if (!rp_perf_refusal() && rp_perf_event_open(&event, 0, RP_SECOND) == 0)
        rp_perf_event_close(&event);
}
