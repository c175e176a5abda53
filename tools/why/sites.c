/* Reads a stack as a person would: which of the program's functions, in which library call. */
#include <stdlib.h>
#include <string.h>

#include "tools/why/steps.h"

enum role { LIBRARY, PRIMITIVE, NAMED, STRIPPED };

struct frame {
    uint32_t sighting;
    enum role role;
    bool has_symbol, is_inlined, is_dependency;
};

struct reading {
    uint32_t path, named, innermost, call, leaf;
    bool is_in_primitive;
    bool keeps_name; /* what was inlined into this function counts as a part of it */
};

/* A dependency may hold a thread's loop, so paths go through it. The words name the program. */
struct readings {
    struct reading own, with_dependencies;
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

static struct frame read_frame(const struct rp_functions *functions, uint32_t id)
{
    const struct rp_sighting *seen = rp_sighting(functions, id);
    const char *name = rp_function_name(functions, id);
    bool has_symbol = !strstr(name, "+0x") && strncmp(name, "0x", 2) != 0;
    return (struct frame){id,
                          seen->origin > RP_ORIGIN_DEPENDENCY ? LIBRARY
                          : is_primitive(name)                ? PRIMITIVE
                          : has_symbol                        ? NAMED
                                                              : STRIPPED,
                          has_symbol && seen->origin != RP_ORIGIN_PROFILER, seen->is_inlined,
                          seen->origin == RP_ORIGIN_DEPENDENCY};
}

static void descend(struct rp_why *why, struct reading *reading, struct frame frame)
{
    reading->leaf = frame.sighting;
    /* A whole program may be inlined into main, or into a thread's start routine. */
    if (!frame.is_inlined)
        reading->keeps_name = frame.role == NAMED && reading->path;
    if (frame.role == NAMED || (frame.role == STRIPPED && !reading->is_in_primitive)) {
        struct rp_why_path path = {reading->path, frame.sighting,
                                   rp_why_path(why, reading->path).depth + 1};
        reading->path = rp_why_intern(why, &why->paths, &path, sizeof path);
        if (frame.role == NAMED && !(frame.is_inlined && reading->keeps_name))
            reading->named = frame.sighting;
        reading->innermost = frame.sighting;
        reading->call = 0;
        reading->is_in_primitive = false;
    } else if (!reading->call && reading->path && frame.has_symbol) {
        reading->call = frame.sighting;
        reading->is_in_primitive = frame.role == PRIMITIVE;
    }
}

static void read_step(struct rp_why *why, struct readings *readings, struct frame frame)
{
    descend(why, &readings->with_dependencies, frame);
    if (frame.is_dependency && frame.role != PRIMITIVE)
        frame.role = LIBRARY;
    descend(why, &readings->own, frame);
}

static struct rp_why_stack conclude(const struct rp_why *why, const struct readings *readings)
{
    const struct reading *whole = &readings->with_dependencies;
    struct reading reading = readings->own.path ? readings->own : *whole;
    /* A stripped function's named caller says more than its address, unless that is just main. */
    bool is_telling =
        reading.named && strcmp(rp_function_name(&why->functions, reading.named), "main") != 0;
    uint32_t function = is_telling          ? reading.named
                        : reading.innermost ? reading.innermost
                                            : reading.leaf;
    const char *leaf = rp_function_name(&why->functions, reading.leaf);
    return (struct rp_why_stack){
        {whole->path, function, reading.call, whole->call},
        .is_marker = strcmp(leaf, rp_marker_name(RP_MARKER_RUNNING_NOT_SAMPLED)) == 0 ||
                     strcmp(leaf, rp_marker_name(RP_MARKER_BLOCKED_UNREADABLE)) == 0 ||
                     strcmp(leaf, rp_marker_name(RP_MARKER_UNOBSERVED)) == 0};
}

struct rp_why_stack *rp_why_read_stacks(struct rp_why *why, const struct rp_profile *profile)
{
    uint32_t count = rp_intern_table_count(&profile->stacks);
    struct rp_frames frames = {0};
    why->text.failed |= !rp_functions_add(&why->functions, profile, &frames);
    struct rp_why_stack *stacks = rp_why_allocate(why, count, sizeof *stacks);
    struct readings *readings = rp_why_allocate(why, count, sizeof *readings);
    /* By sighting, each read when it is first needed. */
    struct frame *known = rp_why_allocate(why, why->functions.sightings.count, sizeof *known);
    if (stacks)
        stacks[0].site.function = frames.no_stack;
    for (uint32_t id = 1; stacks && readings && known && !why->text.failed && id <= count; id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        readings[id] = readings[stack.callers];
        for (size_t i = frames.ends[stack.location - 1]; i < frames.ends[stack.location]; i++) {
            uint32_t sighting = frames.sightings[i];
            if (!known[sighting].sighting)
                known[sighting] = read_frame(&why->functions, sighting);
            read_step(why, &readings[id], known[sighting]);
        }
        stacks[id] = conclude(why, &readings[id]);
    }
    free(readings);
    free(known);
    rp_frames_free(&frames);
    return stacks;
}

static uint32_t function_of(const struct rp_why *why, uint32_t sighting)
{
    return sighting ? rp_sighting(&why->functions, sighting)->function : 0;
}

void rp_why_settle_sites(struct rp_why *why)
{
    uint32_t count = rp_intern_table_count(&why->paths);
    uint32_t *ids = rp_why_allocate(why, count, sizeof *ids);
    struct rp_intern_table paths = {0};
    why->text.failed |= !rp_functions_settle(&why->functions);
    for (uint32_t id = 1; ids && id <= count && !why->text.failed; id++) {
        struct rp_why_path path = rp_why_path(why, id);
        path = (struct rp_why_path){ids[path.callers], function_of(why, path.function), path.depth};
        ids[id] = rp_why_intern(why, &paths, &path, sizeof path);
    }
    for (size_t i = 0; ids && i < why->spans.count && !why->text.failed; i++) {
        struct rp_why_site *site = &why->spans.items[i].site;
        *site =
            (struct rp_why_site){ids[site->path], function_of(why, site->function),
                                 function_of(why, site->call), function_of(why, site->last_call)};
    }
    rp_intern_table_free(&why->paths);
    why->paths = paths;
    free(ids);
}

const char *rp_why_last_name(const struct rp_why *why, struct rp_why_site site)
{
    return rp_function_name(&why->functions, site.last_call ? site.last_call : site.function);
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
    const char *name = rp_why_last_name(why, site);
    for (size_t wait = 0; wait < RP_COUNT(calls); wait++)
        if (is_listed(calls[wait], name))
            return (enum rp_activity)wait;
    return otherwise;
}
