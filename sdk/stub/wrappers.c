/* The wrappers that only the stub has, since no thread of ours could notice these calls later. */
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "base/linux/syscall.h"
#include "sdk/preload/wrappers.h"
#include "sdk/stub/filter.h"
#include "sdk/stub/stub.h"

#define SMALLEST_PAGE 4096

typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);

__attribute__((used)) long rp_fail_call(long result);

long rp_fail_call(long result)
{
    errno = (int)-result;
    return -1;
}

/* An allocator may call prctl or syscall as it starts, when dlsym would call the allocator. */
static long call_directly(long number, long a, long b, long c, long d, long e, long f)
{
    long result = rp_syscall6(number, a, b, c, d, e, f);
    return result >= 0 || result < -4095 ? result : rp_fail_call(result);
}

__attribute__((used)) syscall_function *rp_next_syscall = call_directly;
__attribute__((used)) syscall_function rp_watched_syscall;
static int (*next_prctl)(int option, ...);
static sighandler_t (*next_sigset)(int signal, sighandler_t handler);

void rp_stub_wrappers_prepare(void)
{
    syscall_function *next = rp_find_next("syscall");
    if (next)
        rp_next_syscall = next;
    next_prctl = rp_find_next("prctl");
    next_sigset = rp_find_next("sigset");
}

/* 0, or a negative errno value. */
static long try_reading(const void *start, size_t size)
{
    char byte;
    for (uintptr_t at = (uintptr_t)start; at - (uintptr_t)start < size;
         at = (at | (SMALLEST_PAGE - 1)) + 1) {
        struct iovec local = {&byte, 1}, remote = {(void *)at, 1};
        long got =
            rp_syscall(SYS_process_vm_readv, rp_syscall(SYS_gettid), &local, 1, &remote, 1, 0);
        if (got < 0)
            return got;
    }
    return 0;
}

static bool is_harmless(const struct sock_fprog *filter)
{
    if (!rp_stub_enter())
        return false;
    long result = try_reading(filter, sizeof *filter);
    if (result == 0)
        result = try_reading(filter->filter, filter->len * sizeof *filter->filter);
    rp_stub_leave();
    /* What cannot be read, the kernel refuses too. */
    return result == -EFAULT ||
           (result == 0 && (filter->len == 0 || rp_filter_is_plain(filter->filter, filter->len)));
}

/* Libraries find out what the kernel offers by calls that must fail, mostly for a NULL filter. */
static void before_filter(long filter)
{
    if (filter != 0 && rp_stub_is_awake() && !is_harmless((const void *)filter))
        rp_stub_fall_silent();
}

static void before_prctl(int option, long mode, long filter)
{
    if ((option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && (int)mode == PR_TSC_SIGSEGV))
        rp_stub_fall_silent();
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER)
        before_filter(filter);
}

RP_EXPORT int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long),
         d = va_arg(rest, long);
    va_end(rest);
    before_prctl(option, a, b);
    return next_prctl ? next_prctl(option, a, b, c, d)
                      : (int)call_directly(SYS_prctl, option, a, b, c, d, 0);
}

RP_EXPORT sighandler_t sigset(int signal, sighandler_t handler)
{
    if (!next_sigset)
        next_sigset = rp_find_next("sigset");
    bool is_lent = rp_stub_lend_signal(signal), is_spare_lent = rp_lend_spare_signal(signal);
    sighandler_t before = next_sigset(signal, handler);
    if (is_spare_lent)
        rp_reclaim_spare_signal();
    if (is_lent)
        rp_stub_reclaim_signal();
    rp_wrappers_follow_action(signal);
    return before;
}

/* Another name of `signal`, which the headers no longer declare. */
sighandler_t bsd_signal(int number, sighandler_t handler);
RP_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler)
{
    return signal(number, handler);
}

static int change_mask_directly(int how, const sigset_t *set, sigset_t *old)
{
    return (int)rp_next_syscall(SYS_rt_sigprocmask, how, (long)set, (long)old, sizeof(uint64_t), 0,
                                0);
}

/* Libraries learn whether memory can be read from calls that must fail. The kernel reads first. */
static bool is_mask_call(int how, long set, long size)
{
    if (!rp_profiler || size != sizeof(uint64_t) || (unsigned)how > SIG_SETMASK || !rp_stub_enter())
        return false;
    bool is_readable = set == 0 || rp_syscall(SYS_rt_sigprocmask, -1, set, NULL, size) == -EINVAL;
    rp_stub_leave();
    return is_readable;
}

static long watch(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_lent = false;
    bool is_spare_lent = (int)number == SYS_rt_sigaction && rp_lend_spare_signal((int)a);
    if ((int)number == SYS_rt_sigaction)
        is_lent = b != 0 && rp_stub_lend_signal((int)a);
    else if ((int)number == SYS_io_uring_enter)
        rp_stub_retire_thread();
    else if ((int)number == SYS_prctl)
        before_prctl((int)a, b, c);
    else if ((int)a == SECCOMP_SET_MODE_FILTER)
        before_filter(c);
    else if ((int)a == SECCOMP_SET_MODE_STRICT && (int)b == 0 && c == 0)
        rp_stub_fall_silent();
    long result = rp_next_syscall(number, a, b, c, d, e, f);
    if (is_spare_lent)
        rp_reclaim_spare_signal();
    if (is_lent)
        rp_stub_reclaim_signal();
    if ((int)number == SYS_rt_sigaction && b != 0)
        rp_wrappers_follow_action((int)a);
    return result;
}

long rp_watched_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = (int)number != SYS_rt_sigprocmask ? watch(number, a, b, c, d, e, f)
                  : is_mask_call((int)a, b, d)
                      ? rp_change_mask(change_mask_directly, (int)a, (void *)b, (void *)c)
                      : rp_next_syscall(number, a, b, c, d, e, f);
    /* No tail call: it would write to where the last argument is, which a caller need not pass. */
    __asm__ volatile("");
    return result;
}

/* Every other call, such as a futex or a clone, goes on with no frame of ours. */
#define TEXT(number) #number
#ifdef __x86_64__
#define ENTRY "endbr64\n"
#define WATCH(call) "cmp $" TEXT(call) ", %edi\n je rp_watched_syscall\n"
#define PASS_ON "jmp *rp_next_syscall(%rip)\n"
#else
#define ENTRY "hint #34\n" /* bti c */
#define WATCH(call) "cmp w0, #" TEXT(call) "\n b.eq rp_watched_syscall\n"
/* A thread that blocks in a leaf is unwound by finding the call to it, so this is that leaf. */
#define PASS_ON                                                                                    \
    "uxtw x8, w0\n mov x0, x1\n mov x1, x2\n mov x2, x3\n mov x3, x4\n mov x4, x5\n mov x5, x6\n"  \
    "mov x6, x7\n svc #0\n cmn x0, #4095\n b.cs rp_fail_call\n ret\n"
#endif
#define WATCHES                                                                                    \
    WATCH(SYS_io_uring_enter)                                                                      \
    WATCH(SYS_prctl) WATCH(SYS_rt_sigaction) WATCH(SYS_rt_sigprocmask) WATCH(SYS_seccomp)

__asm__(".pushsection .text.syscall, \"ax\"\n"
        ".balign 16\n"
        ".globl syscall\n"
        ".type syscall, %function\n"
        "syscall:\n"
        ".cfi_startproc\n" ENTRY WATCHES PASS_ON ".cfi_endproc\n"
        ".size syscall, . - syscall\n"
        ".popsection");
