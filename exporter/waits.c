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
    {"pthread_timedjoin", PLAIN + RP_WAIT_CONDITION},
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
    {"cp_end", HELPER},
    {"syscall_cp", HELPER},
    {"futex4", HELPER},
    {"timedwait", HELPER},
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

static bool is_musl(const char *file)
{
    return strstr(file, "/ld-musl-") || strstr(file, "musl/libc.so") ||
           strstr(file, "musl/lib/libc.so");
}

static bool is_libc(const char *file)
{
    return strstr(file, "/libc.so.6") || strstr(file, "/libpthread") || is_musl(file);
}

/* The waits that names can refine, as RP_LABEL_RAW_WAIT spells them. */
static const char *const raw_waits[RP_WAIT_COUNT] = {
    [RP_WAIT_UNKNOWN] = "unknown",
    [RP_WAIT_FUTEX] = "futex",
    [RP_WAIT_LOCKLIKE_FUTEX] = "locklike_futex",
    [RP_WAIT_CONTENDED_FUTEX] = "contended_futex",
    [RP_WAIT_CONDITION] = "condition",
    [RP_WAIT_POLL] = "poll",
};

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
    /* musl's waits as a contended lock does, and takes its mutex again in pthread_mutex_lock. */
    return rule->call == CONDITION && is_musl(file) ? PLAIN + RP_WAIT_CONDITION : rule->call;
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

static bool depends_on_names(const struct rp_slice *slice)
{
    return slice->state == RP_SLICE_BLOCKED &&
           (!*rp_wait_name(slice->wait) || slice->wait == RP_WAIT_CONDITION ||
            slice->wait == RP_WAIT_POLL);
}

void rp_settle_waits(struct rp_profile *profile, rp_slices *slices)
{
    uint8_t *calls = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *calls);
    profile->failed |= !calls;
    for (size_t i = 0; i < slices->count && !profile->failed; i++) {
        struct rp_slice *slice = &slices->items[i];
        if (!depends_on_names(slice))
            continue;
        if (calls[slice->stack] == UNREAD)
            calls[slice->stack] = (uint8_t)read_stack(profile, slice->stack);
        settle(slice, calls[slice->stack]);
    }
    free(calls);
}

static struct rp_label thread_label(struct rp_profile *profile, const char *key, uint32_t thread)
{
    return (struct rp_label){.key = rp_profile_add_string(profile, key), .number = thread};
}

size_t rp_wait_labels(struct rp_profile *profile, const struct rp_slice *slice, bool is_settled,
                      struct rp_label *labels)
{
    bool is_raw = !is_settled && depends_on_names(slice);
    struct rp_slice shown = *slice;
    if (is_raw)
        settle(&shown, UNTOLD);
    size_t count = 0;
    if (*rp_wait_name(shown.wait))
        labels[count++] = rp_profile_text_label(profile, RP_LABEL_WAIT, rp_wait_name(shown.wait));
    uint32_t holder = is_raw ? 0 : slice->holder;
    if (holder)
        labels[count++] = thread_label(profile, RP_LABEL_HOLDER, holder);
    if (is_raw && (unsigned)slice->wait < RP_WAIT_COUNT)
        labels[count++] = rp_profile_text_label(profile, RP_LABEL_RAW_WAIT, raw_waits[slice->wait]);
    if (is_raw && slice->holder)
        labels[count++] = thread_label(profile, RP_LABEL_RAW_HOLDER, slice->holder);
    return count;
}

static bool has_key(const struct rp_profile *profile, struct rp_label label, const char *key)
{
    return strcmp(rp_profile_string(profile, label.key), key) == 0;
}

/* False for a sample that is settled, or whose evidence is a later release's. */
static bool read_evidence(const struct rp_profile *profile, uint32_t id, struct rp_slice *slice)
{
    size_t count;
    const struct rp_label *labels = rp_profile_labels(profile, id, &count);
    const char *text = NULL;
    for (size_t i = 0; i < count; i++) {
        if (has_key(profile, labels[i], RP_LABEL_RAW_WAIT))
            text = rp_profile_string(profile, labels[i].text);
        else if (has_key(profile, labels[i], RP_LABEL_RAW_HOLDER))
            slice->holder = (uint32_t)labels[i].number;
    }
    for (slice->wait = 0; text && slice->wait < RP_WAIT_COUNT; slice->wait++)
        if (raw_waits[slice->wait] && strcmp(raw_waits[slice->wait], text) == 0)
            return true;
    return false;
}

/* How many of the innermost frames come before one that awaits its file, or MAX_FRAMES. */
static unsigned count_known_frames(const struct rp_profile *profile, uint32_t id,
                                   const bool *lacks_file)
{
    for (unsigned count = 0; id != 0 && count < MAX_FRAMES; count++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        struct rp_location location = rp_profile_location(profile, stack.location);
        uint32_t name =
            location.line_count ? rp_profile_function(profile, location.lines[0].function).name : 0;
        if (lacks_file[location.mapping] &&
            (!name || strstr(rp_profile_string(profile, name), RP_UNNAMED_INFIX)))
            return count;
        id = stack.callers;
    }
    return MAX_FRAMES;
}

/* The wait follows the state, as the exporter orders them. */
static uint32_t relabel(struct rp_profile *profile, uint32_t id, const struct rp_slice *slice,
                        bool keeps_evidence)
{
    size_t old_count, count = 0;
    const struct rp_label *old = rp_profile_labels(profile, id, &old_count);
    struct rp_label *labels = calloc(old_count + RP_MAX_WAIT_LABELS, sizeof *labels);
    profile->failed |= !labels;
    bool has_wait = false;
    for (size_t i = 0; labels && i < old_count; i++) {
        bool is_evidence = has_key(profile, old[i], RP_LABEL_RAW_WAIT) ||
                           has_key(profile, old[i], RP_LABEL_RAW_HOLDER);
        if (is_evidence ? keeps_evidence
                        : !has_key(profile, old[i], RP_LABEL_WAIT) &&
                              !has_key(profile, old[i], RP_LABEL_HOLDER))
            labels[count++] = old[i];
        if (!has_wait && has_key(profile, old[i], RP_LABEL_STATE)) {
            count += rp_wait_labels(profile, slice, true, labels + count);
            has_wait = true;
        }
    }
    id = has_wait ? rp_profile_add_labels(profile, labels, count) : id;
    free(labels);
    return id;
}

bool rp_settle_raw_waits(struct rp_profile *profile, const bool *lacks_file)
{
    uint8_t *calls = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *calls);
    profile->failed |= !calls;
    bool has_changed = false;
    for (size_t i = 0; i < profile->samples.count && !profile->failed; i++) {
        struct rp_sample *sample = &profile->samples.items[i];
        struct rp_slice slice = {.state = RP_SLICE_BLOCKED};
        unsigned known = read_evidence(profile, sample->labels, &slice)
                             ? count_known_frames(profile, sample->stack, lacks_file)
                             : 0;
        if (known == 0)
            continue;
        if (calls[sample->stack] == UNREAD)
            calls[sample->stack] = (uint8_t)read_stack(profile, sample->stack);
        settle(&slice, calls[sample->stack]);
        uint32_t labels = relabel(profile, sample->labels, &slice, known < MAX_FRAMES);
        has_changed |= labels != sample->labels;
        sample->labels = labels;
    }
    free(calls);
    return has_changed;
}
