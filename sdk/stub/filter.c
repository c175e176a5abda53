#include "sdk/stub/filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "base/macros.h"

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* Of the branches on a call's arguments: how many may wait, and how many one call may meet. */
#define MAX_OPEN_BRANCHES 16
#define MAX_BRANCHES 256

/*
 * tests/structure/test_stub_library.py checks that these two hold every call that follows the load.
 */
static const uint16_t needed[] = {
    SYS_clock_gettime, SYS_close,           SYS_fcntl,
    SYS_getpid,        SYS_gettid,          SYS_munmap,
    SYS_nanosleep,     SYS_newfstatat,      SYS_rt_sigaction,
    SYS_rt_sigpending, SYS_rt_sigprocmask,  SYS_rt_sigqueueinfo,
    SYS_rt_sigreturn,  SYS_rt_sigtimedwait, SYS_rt_tgsigqueueinfo,
    SYS_timer_delete,  SYS_timer_gettime,   SYS_timer_settime,
};
static const uint16_t dispensable[] = {
    SYS_connect,    SYS_ftruncate,    SYS_getcwd,    SYS_geteuid,          SYS_getsid,
    SYS_getsockopt, SYS_kill,         SYS_madvise,   SYS_memfd_create,     SYS_mmap,
    SYS_mremap,     SYS_prctl,        SYS_prlimit64, SYS_process_vm_readv, SYS_sendmsg,
    SYS_socket,     SYS_timer_create,
};

static bool holds(uint16_t test, uint32_t value, uint32_t operand)
{
    return test == BPF_JEQ   ? value == operand
           : test == BPF_JGT ? value > operand
           : test == BPF_JGE ? value >= operand
                             : (value & operand) != 0;
}

static bool allows(uint32_t verdict)
{
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

/* An error of 0 would pass for success, and these two for facts about memory or the observer. */
static bool refuses_plainly(uint32_t verdict)
{
    uint32_t error = verdict & SECCOMP_RET_DATA;
    return (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO && error != 0 &&
           error != EFAULT && error != ESRCH;
}

struct walk {
    const struct sock_filter *program;
    size_t count;
    uint32_t call;
    size_t open[MAX_OPEN_BRANCHES], open_count, branch_count;
};

/* Where the value is an argument, the other way is kept for later. False when there is no room. */
static bool branch(struct walk *walk, size_t other)
{
    if (walk->open_count == MAX_OPEN_BRANCHES || walk->branch_count++ == MAX_BRANCHES)
        return false;
    walk->open[walk->open_count++] = other;
    return true;
}

/* Of one way through the program. A program that the kernel would not take counts as one that
 * kills. */
static uint32_t verdict(struct walk *walk, size_t at)
{
    uint32_t value = 0;
    bool is_known = at == 0;
    /* Every jump is forwards. */
    for (; at < walk->count; at++) {
        const struct sock_filter step = walk->program[at];
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            is_known = step.k <= offsetof(struct seccomp_data, arch);
            value = step.k == offsetof(struct seccomp_data, nr) ? walk->call : ARCHITECTURE;
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
        case BPF_JMP | BPF_JGT | BPF_K:
        case BPF_JMP | BPF_JGE | BPF_K:
        case BPF_JMP | BPF_JSET | BPF_K:
            if (!is_known && !branch(walk, at + 1 + step.jt))
                return SECCOMP_RET_KILL_PROCESS;
            at += is_known && holds(BPF_OP(step.code), value, step.k) ? step.jt : step.jf;
            break;
        case BPF_RET | BPF_K:
            return step.k;
        default:
            return SECCOMP_RET_KILL_PROCESS;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static bool is_harmless(const struct sock_filter *program, size_t count, uint32_t call,
                        bool may_fail)
{
    struct walk walk = {program, count, call, .open_count = 1};
    while (walk.open_count > 0) {
        uint32_t result = verdict(&walk, walk.open[--walk.open_count]);
        if (!allows(result) && !(may_fail && refuses_plainly(result)))
            return false;
    }
    return true;
}

bool rp_filter_is_plain(const struct sock_filter *program, size_t count)
{
    for (size_t i = 0; i < RP_COUNT(needed); i++)
        if (!is_harmless(program, count, needed[i], false))
            return false;
    for (size_t i = 0; i < RP_COUNT(dispensable); i++)
        if (!is_harmless(program, count, dispensable[i], true))
            return false;
    return true;
}
