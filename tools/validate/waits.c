/* Finds the stacks that end in a call whose only job is to wait. */
#include <stdlib.h>
#include <string.h>

#include "tools/validate/subject.h"

/* A wait may lie under this many stubs and unnamed frames. */
#define MAX_STUBS 4

enum kind { WORK, WAIT, STUB };

/* read, recv, accept and their like are left out: they block too, but often do real work. */
static const char *const waits[] = {
    "clock_nanosleep",
    "nanosleep",
    "usleep",
    "sleep",
    "thrd_sleep",
    "pause",
    "sigsuspend",
    "sigwait",
    "sigwaitinfo",
    "sigtimedwait",
    "poll",
    "ppoll",
    "select",
    "pselect",
    "epoll_wait",
    "epoll_pwait",
    "epoll_pwait2",
    "wait4",
    "waitpid",
    "waitid",
    "sem_wait",
    "sem_timedwait",
    "sem_clockwait",
    "new_sem_wait_slow64",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_cond_clockwait",
    "pthread_join",
    "pthread_clockjoin_ex",
    "pthread_barrier_wait",
    "lll_lock_wait",
    "lll_lock_wait_private",
    "futex_wait",
    "futex_abstimed_wait_common",
    "futex_abstimed_wait_common64",
    "futex_abstimed_wait_cancelable64",
    "futex_wait_cancelable",
    "futex_abstimed_wait_cancelable",
    /* Apple's */
    "mach_msg_trap",
    "mach_msg2_trap",
    "mach_wait_until",
    "psynch_cvwait",
    "psynch_mutexwait",
    "semwait_signal",
    "semaphore_wait_trap",
    "semaphore_timedwait_trap",
    "ulock_wait",
    "ulock_wait2",
    "workq_kernreturn",
    "kevent",
    "kevent64",
    "kevent_id",
    "kevent_qos",
    /* Windows' */
    "NtWaitForSingleObject",
    "NtWaitForMultipleObjects",
    "NtDelayExecution",
    "NtWaitForAlertByThreadId",
    "NtWaitForWorkViaWorkerFactory",
    "NtRemoveIoCompletion",
};

static const char *const stubs[] = {"syscall", "syscall_cancel", "syscall_cancel_arch",
                                    "internal_syscall_cancel", "kernel_vsyscall"};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    size_t length = strcspn(name, "@$");
    for (size_t i = 0; i < count; i++)
        if (name[0] == names[i][0] && strncmp(name, names[i], length) == 0 && !names[i][length])
            return true;
    return false;
}

/* glibc has aliases such as __GI___libc_poll. */
static const char *without_prefixes(const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_"};
    for (size_t i = 0; i < RP_COUNT(prefixes); i++) {
        name += strspn(name, "_");
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            name += strlen(prefixes[i]);
    }
    return name + strspn(name, "_");
}

static enum kind kind_of(const char *function)
{
    const char *name = without_prefixes(function);
    if (is_among(name, waits, RP_COUNT(waits)))
        return WAIT;
    return !*name || strstr(name, "+0x") || is_among(name, stubs, RP_COUNT(stubs)) ? STUB : WORK;
}

uint8_t *rp_waits_classify(const struct rp_profile *profile)
{
    uint32_t functions = rp_intern_table_count(&profile->functions);
    uint32_t locations = rp_intern_table_count(&profile->locations);
    uint8_t *kinds = calloc(locations + 1, 1), *by_function = calloc(functions + 1, 1);
    if (!kinds || !by_function) {
        free(kinds);
        free(by_function);
        return NULL;
    }
    for (uint32_t id = 1; id <= functions; id++)
        by_function[id] =
            kind_of(rp_profile_string(profile, rp_profile_function(profile, id).name));
    for (uint32_t id = 1; id <= locations; id++) {
        struct rp_location location = rp_profile_location(profile, id);
        kinds[id] = STUB;
        for (uint32_t i = 0; i < location.line_count && kinds[id] == STUB; i++)
            kinds[id] = by_function[location.lines[i].function];
    }
    free(by_function);
    return kinds;
}

uint32_t rp_waits_find(const struct rp_profile *profile, const uint8_t *kinds, uint32_t stack)
{
    for (int depth = 0; stack && depth <= MAX_STUBS; depth++) {
        struct rp_stack frame = rp_profile_stack(profile, stack);
        if (kinds[frame.location] != STUB)
            return kinds[frame.location] == WAIT ? frame.location : 0;
        stack = frame.callers;
    }
    return 0;
}
