#include "sampler/linux/timer.h"

#include <time.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "sampler/linux/libc.h"

/* The kernel's encoding of a thread's clocks. */
enum { PROCESS_CLOCK = 2, TICK_CLOCK = 4, USER_CLOCK = 5, PRECISE_CLOCK = 6 };

static clockid_t clock_of(int task, unsigned kind)
{
    return (clockid_t)(~(unsigned)task << 3 | kind);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    long result = rp_syscall(SYS_clock_gettime, clock, &time);
    return result < 0 ? result : time.tv_sec * RP_SECOND + time.tv_nsec;
}

int64_t rp_thread_cpu_ns(int task)
{
    return read_clock(clock_of(task, PRECISE_CLOCK));
}

int64_t rp_thread_user_ns(int task)
{
    return read_clock(clock_of(task, USER_CLOCK));
}

int64_t rp_process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t rp_other_process_cpu_ns(int process)
{
    return read_clock(clock_of(process, PROCESS_CLOCK));
}

uint64_t rp_bounds_pack(uint64_t low, uint64_t high)
{
    uint64_t top = (high + 4095) >> 12, bottom = (low + 4095) >> 12;
    if (top >> 36 || bottom >= top)
        return RP_BOUNDS_UNKNOWN;
    return RP_BOUNDS_UNKNOWN | top << 20 | RP_MIN(top - bottom, 0xfffff);
}

int rp_timer_create(int task, uint64_t bounds, int signal)
{
    struct sigevent event = {
        .sigev_value.sival_ptr = (void *)bounds,
        .sigev_signo = signal,
        .sigev_notify = SIGEV_THREAD_ID,
    };
    rp_libc_set_signalled_thread(&event, task);
    int timer = -1;
    /* The precise clock would favour the end of each burst of work. */
    long result = rp_syscall(SYS_timer_create, clock_of(task, TICK_CLOCK), &event, &timer);
    return result < 0 ? (int)result : timer;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / RP_SECOND, ns % RP_SECOND};
}

int64_t rp_timer_arm(int timer, int64_t period_ns, uint64_t random)
{
    period_ns += period_ns * ((int64_t)(random % 2001) - 1000) / 10000;
    /* Relative and above zero: a time already past would signal at once, even a blocked thread. */
    int64_t first_ns = 1 + (int64_t)((random >> 16) % (uint64_t)period_ns);
    struct itimerspec schedule = {timespec_of(period_ns), timespec_of(first_ns)};
    rp_syscall(SYS_timer_settime, timer, 0, &schedule, NULL);
    return period_ns;
}

enum rp_timer_health rp_timer_health(int timer)
{
    struct itimerspec left = {0};
    if (rp_syscall(SYS_timer_gettime, timer, &left) != 0)
        return RP_TIMER_DELETED;
    return left.it_value.tv_sec || left.it_value.tv_nsec ? RP_TIMER_ARMED : RP_TIMER_ORPHANED;
}

void rp_timer_delete(int timer)
{
    if (timer >= 0)
        rp_syscall(SYS_timer_delete, timer);
}
