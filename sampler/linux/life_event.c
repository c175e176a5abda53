#include "sampler/linux/life_event.h"

#include <sys/prctl.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "sampler/linux/timer.h"

uint64_t rp_signals_block_all(void)
{
    uint64_t all = UINT64_MAX, before = 0;
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    return before;
}

void rp_signals_set_mask(uint64_t mask)
{
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

struct rp_life_event *rp_life_event_begin(enum rp_event_kind kind, int task)
{
    int64_t cpu_ns = rp_thread_cpu_ns(task);
    struct rp_life_event *life = task == 0 || cpu_ns >= 0 ? rp_queue_reserve(sizeof *life) : NULL;
    if (!life)
        return NULL;
    *life = (struct rp_life_event){
        .event = {life->event.size, kind},
        .task = task ? task : (int)rp_syscall(SYS_gettid),
        .timer = -1,
        .cpu_ns = cpu_ns,
    };
    if (task == 0)
        rp_syscall(SYS_prctl, PR_GET_NAME, life->name);
    life->time_ns = rp_monotonic_ns();
    return life;
}
