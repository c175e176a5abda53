#include "exporter/waits.h"

#include <stdlib.h>
#include <string.h>

#include "exporter/stacks.h"

#define MAX_FRAMES 12

/* What a stack's innermost frames are. */
enum call {
    UNREAD,
    UNTOLD,
    HELPER,        /* it says nothing itself, and its caller decides */
    OWNED_LOCK,    /* the C library's, which records its owner */
    CONDITION,     /* the C library's, which also takes its mutex again */
    UNNAMED,       /* in the C library: a tail call hides its function's name */
    WRAPPING_LOCK, /* a lock that is built on some other kind of wait */
    PLAIN,         /* plus an rp_wait */
};

struct rule {
    const char *text;
    unsigned call;
};

/* By the start of a name. */
static const struct rule library_rules[] = {
    {"pthread_mutex_", OWNED_LOCK},
    {"pthread_rwlock_", OWNED_LOCK},
    {"mtx_", OWNED_LOCK},
    {"pthread_cond_", CONDITION},
    {"cnd_", CONDITION},
    {"lll_lock_wait_private", PLAIN + RP_WAIT_LOCK},
    {"pthread_once", PLAIN + RP_WAIT_LOCK},
    {"condvar_", PLAIN + RP_WAIT_CONDITION},
    {"do_futex_wait", PLAIN + RP_WAIT_CONDITION},
    {"new_sem_", PLAIN + RP_WAIT_CONDITION},
    {"sem_", PLAIN + RP_WAIT_CONDITION},
    {"pthread_barrier_", PLAIN + RP_WAIT_CONDITION},
    {"pthread_clockjoin", PLAIN + RP_WAIT_CONDITION},
    {"pthread_join", PLAIN + RP_WAIT_CONDITION},
    {"clock_nanosleep", PLAIN + RP_WAIT_SLEEP},
    {"nanosleep", PLAIN + RP_WAIT_SLEEP},
    {"poll", PLAIN + RP_WAIT_POLL},
    {"ppoll", PLAIN + RP_WAIT_POLL},
    {"epoll_", PLAIN + RP_WAIT_POLL},
    {"psynch_mutexwait", PLAIN + RP_WAIT_LOCK},
    {"psynch_rw_", PLAIN + RP_WAIT_LOCK},
    {"psynch_cvwait", PLAIN + RP_WAIT_CONDITION},
    {"semaphore_", PLAIN + RP_WAIT_CONDITION},
    {"kevent", PLAIN + RP_WAIT_POLL},
    {"mach_msg", PLAIN + RP_WAIT_POLL},
    {"mach_wait_until", PLAIN + RP_WAIT_SLEEP},
    {"futex_", HELPER},
    {"lll_", HELPER},
    {"internal_syscall_cancel", HELPER},
    {"syscall_cancel", HELPER},
    {NULL, UNTOLD},
};

/* Anywhere in a name: C++, Rust, Go, OpenMP, Abseil, PostgreSQL and CPython. */
static const struct rule runtime_rules[] = {
    {"LWLockAcquire", WRAPPING_LOCK},
    {"LWLockWaitForVar", WRAPPING_LOCK},
    {"ProcSleep", WRAPPING_LOCK},
    {"LockAcquireExtended", WRAPPING_LOCK},
    {"take_gil", WRAPPING_LOCK},
    {"Mutex::LockSlow", WRAPPING_LOCK},
    {"runtime.lock", WRAPPING_LOCK},
    {"::lock_slow", WRAPPING_LOCK},
    {"::lock_exclusive_slow", WRAPPING_LOCK},
    {"::lock_shared_slow", WRAPPING_LOCK},
    {"::lock_contended", PLAIN + RP_WAIT_LOCK},
    {"::read_contended", PLAIN + RP_WAIT_LOCK},
    {"::write_contended", PLAIN + RP_WAIT_LOCK},
    {"cxa_guard_acquire", PLAIN + RP_WAIT_LOCK},
    {"gomp_mutex_lock", PLAIN + RP_WAIT_LOCK},
    {"Condvar::wait", PLAIN + RP_WAIT_CONDITION},
    {"::park", PLAIN + RP_WAIT_CONDITION},
    {"_M_futex_wait_until", PLAIN + RP_WAIT_CONDITION},
    {"::__atomic_wait", PLAIN + RP_WAIT_CONDITION},
    {"::__platform_wait", PLAIN + RP_WAIT_CONDITION},
    {"barrier_wait", PLAIN + RP_WAIT_CONDITION},
    {"runtime.notesleep", PLAIN + RP_WAIT_CONDITION},
    {"runtime.notetsleep", PLAIN + RP_WAIT_CONDITION},
    {NULL, UNTOLD},
};

static bool is_libc(const char *file)
{
    return strstr(file, "/libc.so.6") || strstr(file, "/libpthread");
}

static unsigned call_in_library(const char *name, const char *file)
{
    if (strstr(name, RP_UNNAMED_INFIX))
        return is_libc(file) ? UNNAMED : UNTOLD;
    name += strspn(name, "_");
    if (strncmp(name, "GI_", 3) == 0)
        name += 3 + strspn(name + 3, "_");
    const struct rule *rule = library_rules;
    while (rule->text && strncmp(name, rule->text, strlen(rule->text)) != 0)
        rule++;
    return rule->call;
}

static unsigned call_in_runtime(const char *name)
{
    const struct rule *rule = runtime_rules;
    while (rule->text && !strstr(name, rule->text))
        rule++;
    return rule->call;
}

struct reading {
    unsigned call;
    bool is_past_library; /* its own frames, which are the innermost */
};

static void read_frame(struct reading *reading, const char *name, const char *file)
{
    unsigned call = reading->is_past_library ? UNTOLD : call_in_library(name, file);
    /* Any other function of the library, such as malloc, has a lock of another layout. */
    if (!reading->is_past_library && call != HELPER && (call != UNTOLD || is_libc(file)))
        reading->call = call;
    reading->is_past_library |= call != UNNAMED && call != HELPER;
    call = call_in_runtime(name);
    if (call == WRAPPING_LOCK ? reading->call != OWNED_LOCK
                              : call != UNTOLD && reading->call == UNTOLD)
        reading->call = call;
}

static unsigned read_stack(const struct rp_profile *profile, uint32_t id)
{
    struct reading reading = {UNTOLD, false};
    for (unsigned count = 0; id != 0 && count < MAX_FRAMES; count++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        struct rp_location location = rp_profile_location(profile, stack.location);
        uint32_t file =
            location.mapping ? profile->mappings.items[location.mapping - 1].filename : 0;
        for (uint32_t i = 0; i < location.line_count; i++) {
            uint32_t name = rp_profile_function(profile, location.lines[i].function).name;
            read_frame(&reading, rp_profile_string(profile, name),
                       rp_profile_string(profile, file));
        }
        id = stack.callers;
    }
    return reading.call;
}

static void settle(struct rp_slice *slice, unsigned call)
{
    if (slice->wait == RP_WAIT_POLL && call != WRAPPING_LOCK)
        return;
    bool is_contended = slice->wait == RP_WAIT_CONTENDED_FUTEX;
    bool is_owned = call == OWNED_LOCK || (call == CONDITION && is_contended) ||
                    (call == UNNAMED && slice->holder != 0);
    if (!is_owned)
        slice->holder = 0;
    if (is_owned || call == WRAPPING_LOCK)
        slice->wait = RP_WAIT_LOCK;
    else if (call == CONDITION || slice->wait == RP_WAIT_CONDITION ||
             (call == UNNAMED && slice->wait == RP_WAIT_FUTEX))
        slice->wait = RP_WAIT_CONDITION;
    else if (call >= PLAIN)
        slice->wait = (enum rp_wait)(call - PLAIN);
    else if (slice->wait != RP_WAIT_UNKNOWN)
        slice->wait = is_contended ? RP_WAIT_LOCK : RP_WAIT_OTHER;
}

void rp_settle_waits(struct rp_profile *profile, rp_slices *slices)
{
    uint8_t *calls = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *calls);
    profile->failed |= !calls;
    for (size_t i = 0; i < slices->count && !profile->failed; i++) {
        struct rp_slice *slice = &slices->items[i];
        if (slice->state != RP_SLICE_BLOCKED ||
            (*rp_wait_name(slice->wait) && slice->wait != RP_WAIT_CONDITION &&
             slice->wait != RP_WAIT_POLL))
            continue;
        if (calls[slice->stack] == UNREAD)
            calls[slice->stack] = (uint8_t)read_stack(profile, slice->stack);
        settle(slice, calls[slice->stack]);
    }
    free(calls);
}
