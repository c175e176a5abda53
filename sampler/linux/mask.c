/*
 * Whether a thread blocks our signal. /proc shows the mask of the moment. During sigwait or ppoll
 * that is the wait's own, until the thread has woken and run. A timer armed on the strength of it
 * would leave a signal pending for the host's next wait.
 */
#include <sys/syscall.h>

#include "base/clock.h"
#include "linux_context.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/timer.h"

#define IO_URING_HAS_EXTENDED_ARGUMENT 8
/* A thread that has run this long without a sleep has left its wait. */
#define SHORT_RUN_NS (30 * RP_US)
#define LONG_RUN_NS RP_MS /* for one that is known to use masked waits */
#define ENOUGH_GLIMPSES 8

static uint64_t argument(const struct rp_registers *registers, unsigned index)
{
    return registers->value[rp_context_argument_register(index)];
}

/* All ones if it cannot be read, which errs on the safe side. */
static uint64_t word_at(struct rp_memory *memory, uint64_t address)
{
    uint64_t word = 0;
    return !address || rp_memory_read_all(memory, address, &word, sizeof word) ? word : UINT64_MAX;
}

static bool is_masked_wait(struct rp_memory *memory, long call,
                           const struct rp_registers *registers)
{
    switch (call) {
    case SYS_rt_sigtimedwait:
        return word_at(memory, argument(registers, 0)) & RP_SIGNAL_BIT(RP_SIGNAL);
    case SYS_rt_sigsuspend:
        return true;
    case SYS_ppoll:
        return argument(registers, 3);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return argument(registers, 4);
    case SYS_pselect6:
    case SYS_io_pgetevents:
        return word_at(memory, argument(registers, 5));
    case SYS_io_uring_enter:
        return argument(registers, 3) & IO_URING_HAS_EXTENDED_ARGUMENT
                   ? word_at(memory, argument(registers, 4))
                   : argument(registers, 4);
    default:
        return false;
    }
}

struct reading {
    struct rp_task_status status;
    int64_t before_ns, after_ns; /* the thread's clock */
    enum rp_task_state state;
    bool is_in_masked_wait;
};

/* For a thread that is awake, or has just been. */
static bool shows_own_mask(struct rp_mask_evidence *seen, const struct reading *now)
{
    if (seen->has_wait_mask && now->status.blocked_signals != seen->wait_mask)
        return true;
    if (seen->blocks_between_waits)
        return false;
    if (seen->awake_cpu_ns == 0 || (uint32_t)now->status.waits != seen->waits)
        seen->awake_cpu_ns = now->after_ns;
    if (now->before_ns - seen->awake_cpu_ns >=
        (seen->has_masked_waits ? LONG_RUN_NS : SHORT_RUN_NS))
        return true;
    /* One that sleeps between any two readings can only be glimpsed at work. */
    seen->glimpses +=
        now->after_ns > now->before_ns || (uint32_t)now->status.preemptions != seen->preemptions;
    return !seen->has_masked_waits && seen->glimpses >= ENOUGH_GLIMPSES;
}

/* For a reading that shows our signal open. */
static enum rp_mask judge(struct rp_mask_evidence *seen, const struct reading *now)
{
    bool is_still = now->after_ns == now->before_ns;
    bool is_asleep =
        is_still && (now->state == RP_TASK_BLOCKED || now->state == RP_TASK_UNREADABLE);
    if (now->is_in_masked_wait) {
        seen->has_masked_waits = true;
        seen->has_wait_mask |= is_still;
        seen->wait_mask = is_still ? now->status.blocked_signals : seen->wait_mask;
    } else if (is_asleep && now->state == RP_TASK_BLOCKED) {
        return RP_MASK_OPEN;
    } else if (!is_asleep) {
        return shows_own_mask(seen, now) ? RP_MASK_OPEN : RP_MASK_UNSURE;
    }
    seen->awake_cpu_ns = 0;
    return RP_MASK_HIDDEN;
}

enum rp_mask rp_mask_read(struct rp_observer *observer, struct rp_task *task, bool must_be_sure)
{
    struct rp_mask_evidence *seen = &task->mask;
    int id = task->keys[RP_BY_ID];
    for (int turn = 1;; turn++) {
        struct reading now = {.before_ns = rp_thread_cpu_ns(id)};
        if (!rp_procfs_read_status(observer->task_folder, id, &now.status))
            return RP_MASK_UNREADABLE;
        if (now.status.blocked_signals & RP_SIGNAL_BIT(RP_SIGNAL)) {
            seen->blocks_between_waits = seen->has_masked_waits;
            seen->awake_cpu_ns = seen->glimpses = 0;
            return RP_MASK_BLOCKS;
        }
        if (!must_be_sure)
            return RP_MASK_OPEN;
        struct rp_registers registers;
        long call;
        now.state = rp_blocked_read_registers(observer, task, &registers, &call);
        now.is_in_masked_wait =
            now.state == RP_TASK_BLOCKED && is_masked_wait(&observer->memory, call, &registers);
        now.after_ns = rp_thread_cpu_ns(id);
        enum rp_mask mask = judge(seen, &now);
        seen->waits = (uint32_t)now.status.waits;
        seen->preemptions = (uint32_t)now.status.preemptions;
        /* Only a thread that is on a CPU can show something new at once. */
        if (mask != RP_MASK_UNSURE || now.after_ns <= now.before_ns || turn == ENOUGH_GLIMPSES)
            return mask;
    }
}
