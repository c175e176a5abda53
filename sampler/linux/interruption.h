/*
 * The signal handler asks here whether a system call must fail with EINTR. A timer that expires on
 * the way into a call that blocks is delivered when the call ends. If a signal of the host's ended
 * it, ours may be handled first, and the kernel then restarts the call as our flags say. The host
 * may be counting on EINTR, as with alarm before read.
 */
#ifndef RP_SAMPLER_LINUX_INTERRUPTION_H
#define RP_SAMPLER_LINUX_INTERRUPTION_H

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/linux/futex.h"
#include "base/linux/syscall.h"
#include "linux_context.h"
#include "sampler/linux/signals.h"

enum rp_waiting { RP_NEVER_WAITS, RP_WAITS, RP_WAITS_IF_ITS_FILE_DOES };

static inline enum rp_waiting rp_call_waiting(const ucontext_t *context)
{
    uint64_t second = rp_context_argument(context, 1), third = rp_context_argument(context, 2),
             fourth = rp_context_argument(context, 3);
    switch (rp_context_call(context)) {
    case SYS_futex:
        second &= RP_FUTEX_CMD_MASK;
        return second == RP_FUTEX_WAIT || second == RP_FUTEX_WAIT_BITSET ? RP_WAITS
                                                                         : RP_NEVER_WAITS;
    case SYS_fcntl:
        return (int)second == F_SETLKW || (int)second == F_OFD_SETLKW ? RP_WAITS : RP_NEVER_WAITS;
    case SYS_flock:
        return second & (LOCK_NB | LOCK_UN) ? RP_NEVER_WAITS : RP_WAITS;
    case SYS_wait4:
        return third & WNOHANG ? RP_NEVER_WAITS : RP_WAITS;
    case SYS_waitid:
        return fourth & WNOHANG ? RP_NEVER_WAITS : RP_WAITS;
    case SYS_recvfrom:
    case SYS_sendto:
        return fourth & MSG_DONTWAIT ? RP_NEVER_WAITS : RP_WAITS_IF_ITS_FILE_DOES;
    case SYS_recvmsg:
    case SYS_sendmsg:
        return third & MSG_DONTWAIT ? RP_NEVER_WAITS : RP_WAITS_IF_ITS_FILE_DOES;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
        return RP_WAITS_IF_ITS_FILE_DOES;
    default:
        return RP_NEVER_WAITS;
    }
}

/* A file on a disk, and anything that does not block, never answers EINTR. */
static inline bool rp_descriptor_may_wait(uint64_t fd)
{
    struct stat file;
    file.st_mode = S_IFREG;
    rp_syscall(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH);
    return !S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode) &&
           !(rp_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static inline bool rp_is_at_call_instruction(const ucontext_t *context)
{
    /* Code need not be readable. */
    uint32_t code = 0;
    struct iovec local = {&code, RP_CALL_INSTRUCTION_SIZE},
                 remote = {(void *)rp_context_program_counter(context), RP_CALL_INSTRUCTION_SIZE};
    rp_syscall(SYS_process_vm_readv, rp_syscall(SYS_gettid), &local, 1, &remote, 1, 0);
    return code == RP_CALL_INSTRUCTION;
}

/* Whether the first waiting signal that the host will now handle asks for calls to fail. */
static inline bool rp_host_signal_interrupts(const ucontext_t *context, int our_signal)
{
    uint64_t pending = 0, blocked = rp_signal_bits(&context->uc_sigmask);
    rp_syscall(SYS_rt_sigpending, &pending, sizeof pending);
    pending &= ~blocked & ~RP_SIGNAL_BIT(our_signal);
    for (int signal = 1; pending != 0; signal++, pending >>= 1) {
        struct rp_kernel_action action = {0};
        if ((pending & 1) && rp_syscall(SYS_rt_sigaction, signal, NULL, &action, 8) == 0 &&
            action.handler > (uint64_t)SIG_IGN)
            return !(action.flags & SA_RESTART);
    }
    return false;
}

/*
 * Whether the call is to fail with EINTR instead. Where calls leave no marks, one that was wound
 * back looks like one that is about to begin, so only those count that are made to wait.
 */
static inline bool rp_is_interrupted_by_host(const ucontext_t *context, int our_signal,
                                             bool calls_leave_marks)
{
    if (calls_leave_marks)
        return rp_context_has_marks_of_restart(context) &&
               rp_host_signal_interrupts(context, our_signal);
    enum rp_waiting waiting = rp_call_waiting(context);
    return waiting != RP_NEVER_WAITS && rp_host_signal_interrupts(context, our_signal) &&
           rp_is_at_call_instruction(context) &&
           (waiting == RP_WAITS || rp_descriptor_may_wait(rp_context_argument(context, 0)));
}

#endif
