#include "sampler/linux/self_perf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/headroom.h"
#include "sampler/linux/perf_rings.h"

/* The kernel charges rings to the user, who needs the same allowance for io_uring and RDMA. */
#define SHARE_OF_LOCKABLE 8
#define MAX_TOTAL (8 * RP_MIB)

#define UNUSED "perf would sample the threads that the timer cannot, but "
static const char filter_note[] =
    UNUSED "it is never tried in a process with a seccomp filter, which might kill for that. "
           "Profile the program from outside, with `rumprof run` or `rumprof attach`.";
static const char unknown_filter_note[] =
    UNUSED "without /proc it cannot be told whether a seccomp filter would kill for that.";
static const char denied_note[] =
    UNUSED "kernel.perf_event_paranoid or a security module refuses it. " RP_PERF_PARANOID_CURE ".";
static const char missing_note[] = UNUSED "this kernel has no perf events.";
static const char kernel_note[] =
    "perf may not sample the kernel, so system time is under [running: not sampled]. Allow it with "
    "`sysctl kernel.perf_event_paranoid=1`, or give the program CAP_PERFMON.";

/* It lasts: a filter is never lifted, and each denied call may leave a line in an audit log. */
static const char *known_refusal;

static bool is_untimely(struct rp_observer *observer, int64_t cpu_ns)
{
    (void)observer;
    (void)cpu_ns;
    return false;
}

/* Not by prctl, which is one more call that a filter could kill for. */
static const char *look_for_filter(const struct rp_observer *observer)
{
    char status[4096] = "";
    int file =
        observer->own_folder < 0 ? -1 : rp_sys_open(observer->own_folder, "status", O_RDONLY);
    if (file >= 0)
        rp_sys_read_at(file, status, sizeof status - 1, 0);
    rp_sys_close(file);
    if (strstr(status, "\nSeccomp:"))
        return strstr(status, "\nSeccomp:\t0") ? NULL : filter_note;
    /* A kernel without seccomp goes straight on to the later lines. */
    return strstr(status, "\nCpus_allowed:") ? NULL : unknown_filter_note;
}

static const char *refusal(struct rp_observer *observer)
{
    const char *note = known_refusal ? known_refusal : look_for_filter(observer);
    if (note == filter_note)
        known_refusal = note;
    return note;
}

static const char *explain(struct rp_observer *observer, int error)
{
    (void)observer;
    if (error == -EACCES || error == -EPERM)
        known_refusal = denied_note;
    else if (error == -ENOSYS || error == -ENOENT)
        known_refusal = missing_note;
    return known_refusal;
}

static bool has_room(size_t total, size_t more)
{
    struct rlimit lockable = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &lockable);
    return total + more <= RP_MIN(lockable.rlim_cur / SHARE_OF_LOCKABLE, MAX_TOTAL) &&
           rp_headroom_allows(more);
}

void rp_self_perf_prepare(struct rp_observer *observer, int max_file)
{
    static const struct rp_perf_ops ops = {is_untimely, refusal, explain, has_room,
                                           .kernel_note = kernel_note};
    rp_perf_rings_forget_parent();
    known_refusal = NULL;
    observer->target->perf = (struct rp_perf){&ops, max_file, NULL};
}
