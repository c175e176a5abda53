#include "tools/intake/http/limiter.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

static const unsigned slot_counts[RP_WORK_COUNT] = {
    [RP_WORK_SMALL_UPLOADS] = 8,
    [RP_WORK_LARGE_UPLOADS] = 1,
    [RP_WORK_LISTS] = 2,
    [RP_WORK_PROFILES] = 2,
};

int rp_limiter_init(struct rp_limiter *limiter, struct rp_error *error)
{
    for (int work = 0; work < RP_WORK_COUNT; work++)
        sem_init(&limiter->slots[work], 0, slot_counts[work]);
    limiter->cancelled = eventfd(0, EFD_CLOEXEC);
    return limiter->cancelled >= 0 ? 0 : rp_fail_errno(error, "cannot start the intake");
}

void rp_limiter_destroy(struct rp_limiter *limiter)
{
    for (int work = 0; work < RP_WORK_COUNT; work++)
        sem_destroy(&limiter->slots[work]);
    if (limiter->cancelled >= 0)
        close(limiter->cancelled);
}

int rp_limiter_acquire(struct rp_limiter *limiter, enum rp_work_class work, struct rp_error *error)
{
    while (sem_wait(&limiter->slots[work]) != 0 && errno == EINTR)
        continue;
    return rp_limiter_sleep(limiter, 0) ? 0 : rp_fail(error, -ECANCELED, "the intake is stopping");
}

void rp_limiter_release(struct rp_limiter *limiter, enum rp_work_class work)
{
    sem_post(&limiter->slots[work]);
}

bool rp_limiter_sleep(const struct rp_limiter *limiter, int64_t duration_ns)
{
    struct timespec delay = {duration_ns / RP_SECOND, duration_ns % RP_SECOND};
    return ppoll(&(struct pollfd){limiter->cancelled, POLLIN, 0}, 1, &delay, NULL) == 0;
}

void rp_limiter_cancel(struct rp_limiter *limiter)
{
    eventfd_write(limiter->cancelled, 1);
}
