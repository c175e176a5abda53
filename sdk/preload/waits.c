/*
 * Waits that have a signal mask of their own. If a sample were handled first, its return would put
 * the old mask back, and the wait would end before the handler of the signal that ended it has run.
 */
#undef _FORTIFY_SOURCE /* which would define ppoll */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "sampler/linux/signals.h"
#include "sdk/preload/wrappers.h"

/* What ppoll is called in a fortified program. */
int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                const sigset_t *mask, size_t files_size);
/* musl, and glibc before 2.35, do not declare it. */
int epoll_pwait2(int poller, struct epoll_event *events, int count, const struct timespec *timeout,
                 const sigset_t *mask);

struct wait {
    sigset_t during, before;
    int64_t timer;
    bool is_masked, restores;
};

/*
 * Returns the mask to wait with. Our signal is let in only if the host waits for it too, and then
 * its being blocked just before tells our handler so.
 */
static const sigset_t *begin(struct wait *wait, const sigset_t *mask)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    struct sigaction host;
    wait->is_masked = wait->restores = false;
    if (!mask || !profiler || !profiler->exchange_action(NULL, &host))
        return mask;
    wait->is_masked = true;
    wait->timer = rp_before_masked_wait();
    wait->during = *mask;
    rp_mask_to_kernel(profiler, &wait->during, false);
    if (rp_has_spare_timer())
        sigaddset(&wait->during, RP_SPARE_SIGNAL);
    if (sigismember(mask, profiler->signal) || host.sa_handler == SIG_DFL ||
        host.sa_handler == SIG_IGN) {
        sigaddset(&wait->during, profiler->signal);
        return &wait->during;
    }
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, profiler->signal);
    wait->restores = RP_NEXT(pthread_sigmask)(SIG_BLOCK, &ours, &wait->before) == 0;
    return &wait->during;
}

static int end(const struct wait *wait, int result)
{
    if (wait->restores)
        RP_NEXT(pthread_sigmask)(SIG_SETMASK, &wait->before, NULL);
    if (wait->is_masked)
        rp_after_masked_wait(wait->timer);
    return result;
}

RP_EXPORT int sigsuspend(const sigset_t *mask)
{
    struct wait wait;
    return end(&wait, RP_NEXT(sigsuspend)(begin(&wait, mask)));
}

RP_EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                    const sigset_t *mask)
{
    struct wait wait;
    return end(&wait, RP_NEXT(ppoll)(files, count, timeout, begin(&wait, mask)));
}

RP_EXPORT int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                          const sigset_t *mask, size_t files_size)
{
    struct wait wait;
    return end(&wait, RP_NEXT(__ppoll_chk)(files, count, timeout, begin(&wait, mask), files_size));
}

RP_EXPORT int pselect(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                      const struct timespec *timeout, const sigset_t *mask)
{
    struct wait wait;
    return end(&wait,
               RP_NEXT(pselect)(count, reading, writing, failing, timeout, begin(&wait, mask)));
}

RP_EXPORT int epoll_pwait(int poller, struct epoll_event *events, int count, int timeout_ms,
                          const sigset_t *mask)
{
    struct wait wait;
    return end(&wait, RP_NEXT(epoll_pwait)(poller, events, count, timeout_ms, begin(&wait, mask)));
}

RP_EXPORT int epoll_pwait2(int poller, struct epoll_event *events, int count,
                           const struct timespec *timeout, const sigset_t *mask)
{
    /* An older libc has none, and a host may have found ours by its name. */
    if (!RP_NEXT(epoll_pwait2)) {
        errno = ENOSYS;
        return -1;
    }
    struct wait wait;
    return end(&wait, RP_NEXT(epoll_pwait2)(poller, events, count, timeout, begin(&wait, mask)));
}
