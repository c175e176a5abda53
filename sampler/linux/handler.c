/*
 * Everything here runs in the signal handler, on the host's stack. No lock, no allocation, no
 * thread-local storage, errno untouched, and, for a thread on its own known stack, no system call
 * unless it may be in a call that the kernel has wound back.
 */
#include "sampler/linux/handler.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "linux_context.h"
#include "sampler/labels.h"
#include "sampler/linux/events.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/interruption.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/timer.h"
#include "sampler/unwind/stack_view.h"

static _Atomic bool calls_leave_marks;

struct range {
    uint64_t start, size;
    bool is_mapped, is_cut;
};

static struct range range_up_to(uint64_t sp, uint64_t high, bool is_mapped)
{
    /* An epilogue's rules still point at registers that it has popped. */
    uint64_t start = sp - RP_RED_ZONE;
    return (struct range){start, RP_MIN(high - start, RP_MAX_STACK_BYTES), is_mapped,
                          high - start > RP_MAX_STACK_BYTES};
}

static struct range stack_range(uint64_t sp, uint64_t bounds)
{
    if (rp_bounds_hold(bounds, sp))
        return range_up_to(sp, rp_bounds_high(bounds), rp_stack_bounds_are_trusted());
    uint64_t top = rp_libc_stack_top();
    return range_up_to(sp, top > sp ? top : UINT64_MAX, false);
}

/* On an alternate stack, finds the stack pointer that the host's own handler interrupted. */
static uint64_t interrupted_stack_pointer(const stack_t *alternate, uint64_t sp)
{
    uint64_t low = (uint64_t)alternate->ss_sp, high = low + alternate->ss_size;
    for (uint64_t at = (high - sizeof(ucontext_t)) & ~UINT64_C(7); at >= sp && at < high; at -= 8) {
        const ucontext_t *outer = (const ucontext_t *)at;
        if (outer->uc_stack.ss_sp == alternate->ss_sp &&
            outer->uc_stack.ss_size == alternate->ss_size)
            return rp_context_stack_pointer(outer);
    }
    return 0;
}

static uint64_t copy_stack(struct rp_sample_event *sample, uint8_t *bytes, struct range range)
{
    if (!range.is_mapped) {
        struct iovec local = {bytes, range.size}, remote = {(void *)range.start, range.size};
        long got =
            rp_syscall(SYS_process_vm_readv, rp_syscall(SYS_gettid), &local, 1, &remote, 1, 0);
        sample->was_refused |= got < 0 && got != -EFAULT;
        return (uint64_t)RP_MAX(got, 0);
    }
    rp_arch_copy(bytes, (const void *)range.start, range.size);
    return range.size;
}

void rp_handler_take_sample(const siginfo_t *info, const ucontext_t *context,
                            uint64_t loader_generation, int task, int64_t period_ns)
{
    uint64_t bounds = (uint64_t)info->si_value.sival_ptr, sp = rp_context_stack_pointer(context);
    const stack_t *alternate = &context->uc_stack;
    struct range ranges[2] = {0};
    if (sp - (uint64_t)alternate->ss_sp < alternate->ss_size) {
        ranges[0] = range_up_to(sp, (uint64_t)alternate->ss_sp + alternate->ss_size, true);
        uint64_t outer_sp = interrupted_stack_pointer(alternate, sp);
        if (outer_sp != 0) {
            /* It may have overflowed, which is what alternate stacks are for. */
            ranges[1] = stack_range(outer_sp, bounds);
            ranges[1].is_mapped = false;
        }
    } else {
        ranges[0] = stack_range(sp, bounds);
    }

    struct rp_sample_event *sample = rp_queue_reserve(
        sizeof *sample + ranges[0].size + ranges[1].size + rp_labels_snapshot_own(NULL));
    if (!sample)
        return;
    sample->event.kind = RP_EVENT_SAMPLE;
    sample->timer = info->si_timerid;
    sample->overruns = info->si_overrun;
    sample->task = task;
    sample->period_ns = period_ns;
    sample->time_ns = rp_monotonic_ns();
    sample->loader_generation = loader_generation;
    sample->alternate_stack_size = alternate->ss_size;
    sample->is_cut = sample->was_refused = false;
    rp_context_registers(context, &sample->registers);
    uint64_t used = 0;
    for (int i = 0; i < 2; i++) {
        uint64_t size = ranges[i].size ? copy_stack(sample, sample->bytes + used, ranges[i]) : 0;
        sample->parts[i].address = ranges[i].start;
        sample->parts[i].size = size;
        sample->is_cut |= ranges[i].is_cut && size == ranges[i].size;
        used += size;
    }
    sample->labels_size = rp_labels_snapshot_own((char *)sample->bytes + used);
    rp_queue_commit(&sample->event, sizeof *sample + used + sample->labels_size);
}

void rp_handler_finish(int signal, ucontext_t *context)
{
    if (rp_is_interrupted_by_host(context, signal, calls_leave_marks))
        rp_context_interrupt_call(context);
}

static void handle_signal(int signal, siginfo_t *info, void *context)
{
    if (info && rp_signal_is_sample(info)) {
        rp_handler_take_sample(info, context, rp_libc_loader_generation(), 0, 0);
        rp_handler_finish(signal, context);
    } else {
        rp_host_signal_deliver(signal, info, context);
    }
}

/* Only these two are called from outside the handler. */
bool rp_handler_install_own(void (*handler)(int, siginfo_t *, void *), bool is_wrapped)
{
    calls_leave_marks = rp_context_calls_leave_marks();
    return rp_host_signal_install(handler, is_wrapped);
}

bool rp_handler_install(bool is_wrapped)
{
    return rp_handler_install_own(handle_signal, is_wrapped);
}
