/* Reads a stack as a person would: which of the program's functions, in which library call. */
#include <stdlib.h>
#include <string.h>

#include "tools/report/tally.h"
#include "tools/why/steps.h"

enum role { LIBRARY, PRIMITIVE, NAMED, STRIPPED };

struct frame {
    uint32_t name;
    enum role role;
    bool has_symbol, is_inlined;
};

struct reading {
    uint32_t path, named, innermost, call, leaf;
    bool is_in_primitive;
    bool keeps_name; /* what was inlined into this function counts as a part of it */
};

/* Every wait of a program may pass through these, so only their callers tell the waits apart. */
static bool is_primitive(const char *name)
{
    static const char *const prefixes[] = {
        "absl::",    "boost::",       "parking_lot", "uv_mutex_",   "uv_cond_",    "g_mutex_",
        "g_cond_",   "QMutex::",      "QBasicMutex", "PyThread_",   "PGSemaphore", "LWLock",
        "WaitLatch", "WaitEventSetW", "ProcSleep",   "LockAcquire", "pg_usleep"};
    for (size_t i = 0; i < RP_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static struct frame read_frame(struct rp_why *why, const struct rp_named_frame *named,
                               bool is_inlined)
{
    bool has_symbol = !strstr(named->name, "+0x") && strncmp(named->name, "0x", 2) != 0;
    return (struct frame){rp_profile_add_string(&why->text, named->name),
                          !rp_tally_is_own(named)     ? LIBRARY
                          : is_primitive(named->name) ? PRIMITIVE
                          : has_symbol                ? NAMED
                                                      : STRIPPED,
                          has_symbol && strncmp(named->module, "librumprof", 10) != 0, is_inlined};
}

static void descend(struct rp_why *why, struct reading *reading, struct frame frame)
{
    reading->leaf = frame.name;
    /* A whole program may be inlined into main, or into a thread's start routine. */
    if (!frame.is_inlined)
        reading->keeps_name = frame.role == NAMED && reading->path;
    if (frame.role == NAMED || (frame.role == STRIPPED && !reading->is_in_primitive)) {
        struct rp_why_path path = {reading->path, frame.name,
                                   rp_why_path(why, reading->path).depth + 1};
        reading->path = rp_why_intern(why, &why->paths, &path, sizeof path);
        if (frame.role == NAMED && !(frame.is_inlined && reading->keeps_name))
            reading->named = frame.name;
        reading->innermost = frame.name;
        reading->call = 0;
        reading->is_in_primitive = false;
    } else if (!reading->call && reading->path && frame.has_symbol) {
        reading->call = frame.name;
        reading->is_in_primitive = frame.role == PRIMITIVE;
    }
}

static struct rp_why_stack conclude(const struct rp_why *why, struct reading reading)
{
    /* A stripped function's named caller says more than its address, unless that is just main. */
    bool is_telling = reading.named && strcmp(rp_why_string(why, reading.named), "main") != 0;
    uint32_t function = is_telling          ? reading.named
                        : reading.innermost ? reading.innermost
                                            : reading.leaf;
    const char *leaf = rp_why_string(why, reading.leaf);
    return (struct rp_why_stack){{reading.path, function, reading.call},
                                 strcmp(leaf, rp_marker_name(RP_MARKER_RUNNING_NOT_SAMPLED)) == 0 ||
                                     strcmp(leaf, rp_marker_name(RP_MARKER_BLOCKED_UNREADABLE)) ==
                                         0 ||
                                     strcmp(leaf, rp_marker_name(RP_MARKER_UNOBSERVED)) == 0};
}

struct rp_why_stack *rp_why_read_stacks(struct rp_why *why, const struct rp_profile *profile)
{
    uint32_t count = rp_intern_table_count(&profile->stacks);
    uint32_t location_count = rp_intern_table_count(&profile->locations);
    struct rp_why_stack *stacks = rp_why_allocate(why, count, sizeof *stacks);
    struct reading *readings = rp_why_allocate(why, count, sizeof *readings);
    /* Location N has the frames from ends[N - 1] up to ends[N], the outermost first. */
    size_t *ends = rp_why_allocate(why, location_count, sizeof *ends);
    RP_ARRAY(struct frame) frames = {0};
    for (uint32_t id = 1; ends && id <= location_count; id++) {
        struct rp_location location = rp_profile_location(profile, id);
        for (size_t i = rp_location_frame_count(location); i-- > 0;) {
            struct rp_named_frame named;
            rp_location_name_frame(profile, location, i, &named);
            why->text.failed |=
                !rp_array_push(&frames, read_frame(why, &named, i + 1 < location.line_count));
        }
        ends[id] = frames.count;
    }
    if (stacks)
        stacks[0].site.function = rp_profile_add_string(&why->text, RP_FRAME_NO_STACK);
    for (uint32_t id = 1; stacks && readings && ends && frames.items && id <= count; id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        readings[id] = readings[stack.callers];
        for (size_t i = ends[stack.location - 1]; i < ends[stack.location]; i++)
            descend(why, &readings[id], frames.items[i]);
        stacks[id] = conclude(why, readings[id]);
    }
    free(readings);
    free(ends);
    free(frames.items);
    return stacks;
}

/* The list has a space before and after each name. */
static bool is_listed(const char *list, const char *name)
{
    name += strspn(name, "_");
    size_t length = strlen(name);
    for (const char *at = list; length > 0 && at && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool rp_why_is_io_call(const char *name)
{
    return is_listed(
        " open open64 openat close read pread pread64 readv write pwrite pwrite64 writev "
        "fsync fdatasync unlink rename stat fstat send sendto sendmsg recv recvfrom "
        "recvmsg accept accept4 connect poll select epoll_wait ",
        name);
}

enum rp_activity rp_why_guess_wait(const struct rp_why *why, struct rp_why_site site,
                                   enum rp_activity otherwise)
{
    /* `read` is not here, since it may wait for anything. */
    static const char *const calls[] = {
        [RP_ACTIVITY_LOCK] = " pthread_mutex_lock pthread_mutex_timedlock pthread_rwlock_rdlock "
                             "pthread_rwlock_wrlock std::mutex::lock flock psynch_mutexwait ",
        [RP_ACTIVITY_CONDITION] = " pthread_cond_wait pthread_cond_timedwait "
                                  "pthread_cond_clockwait std::condition_variable::wait sem_wait "
                                  "sem_timedwait pthread_join std::thread::join psynch_cvwait ",
        [RP_ACTIVITY_DISK] = " fsync fdatasync msync ",
        [RP_ACTIVITY_NETWORK] = " accept accept4 connect recv recvfrom recvmsg ",
        [RP_ACTIVITY_POLL] = " poll ppoll select pselect epoll_wait epoll_pwait kevent "
                             "mach_msg_trap mach_msg2_trap ",
        [RP_ACTIVITY_SLEEP] = " sleep usleep nanosleep clock_nanosleep pause ",
        [RP_ACTIVITY_CHILD] = " waitpid wait4 waitid system ",
    };
    const char *name = rp_why_string(why, site.call ? site.call : site.function);
    for (size_t wait = 0; wait < RP_COUNT(calls); wait++)
        if (is_listed(calls[wait], name))
            return (enum rp_activity)wait;
    return otherwise;
}
