/*
 * librumprof: a continuous profiler inside your process. docs/reference/sdk.md walks through it.
 *
 * Every function may be called from any thread, in any order, before rumprof_enable or after
 * rumprof_disable, but not from a signal handler. Each keeps errno, copies the strings that it is
 * given, and returns 0 or a negative errno value that rumprof_strerror explains. Only enable,
 * disable and flush ever wait on the disk, and nothing here touches the network.
 *
 * Text is UTF-8. A name or value past its limit is cut, and invalid bytes become U+FFFD in the
 * profile. An id past its limit is refused, since a cut one would match nothing.
 *
 * A program built against this header works with every later library: see
 * docs/reference/compatibility.md. Treat any negative code as a failure, listed here or not. A
 * negative timeout counts as 0.
 */
#ifndef RUMPROF_H
#define RUMPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In bytes, without the NUL. */
#define RUMPROF_MAX_ID 64    /* of a view, an operation or an event; also a label's key */
#define RUMPROF_MAX_TEXT 200 /* a name, or a label's value */
#define RUMPROF_MAX_MESSAGE 511
#define RUMPROF_MAX_LABELS 8
#define RUMPROF_MAX_OPERATIONS 64
#define RUMPROF_MAX_WATCHED 64 /* threads */
#define RUMPROF_MIN_HANG_MS 50

enum rumprof_consent {
    RUMPROF_CONSENT_PENDING = 0, /* record, but send nothing; that dies with the process */
    RUMPROF_CONSENT_GRANTED = 1,
    RUMPROF_CONSENT_DENIED = 2, /* record nothing, and delete all that is unsent */
};

/* Not a boolean: `true` is ON, but `false` is DEFAULT. */
enum rumprof_switch { RUMPROF_SWITCH_DEFAULT = 0, RUMPROF_SWITCH_ON = 1, RUMPROF_SWITCH_OFF = 2 };

/* With -fshort-enums, the structs below would silently differ from the library's. */
typedef char
    rumprof_needs_enums_the_size_of_int[sizeof(enum rumprof_switch) == sizeof(int) ? 1 : -1];

enum rumprof_log_level {
    RUMPROF_LOG_ERROR = 0,
    RUMPROF_LOG_WARNING = 1,
    RUMPROF_LOG_INFO = 2,
    RUMPROF_LOG_DEBUG = 3,
};

/* For a sample rate in the options, where 0 means the default: a rate of 0%. */
#define RUMPROF_RATE_NEVER (-1.0f)

/*
 * Zero the struct and set its size. A field left at zero takes its variable, then its default. With
 * an application_id here, the only DD_* variable that counts is DD_PROFILING_ENABLED=false.
 */
struct rumprof_options {
    size_t size;                /* sizeof(struct rumprof_options) */
    const char *service;        /* RUMPROF_SERVICE, DD_SERVICE; the program's name */
    const char *env;            /* RUMPROF_ENV, DD_ENV */
    const char *app_version;    /* RUMPROF_APP_VERSION, DD_VERSION */
    const char *const *tags;    /* "key:value", ended by NULL; added to RUMPROF_TAGS and DD_TAGS */
    const char *application_id; /* RUMPROF_APPLICATION_ID: a UUID, which makes this a RUM app */
    const char *install_id;     /* RUMPROF_INSTALL_ID: what rates pick by, outside a RUM app */
    const char *spool;          /* RUMPROF_SPOOL: a folder that only this user can write to */
    const char *defaults;       /* RUMPROF_DEFAULTS: the operator's plist */
    uint64_t spool_size;        /* RUMPROF_SPOOL_SIZE, in bytes; 512 MiB */

    /* These are the application's flags. The operator's plist and the environment override them. */
    double window_seconds;               /* 0.1 to 600; 60 */
    float continuous_sample_rate;        /* percent of sessions; 5 in a RUM app, else 100 */
    float app_launch_sample_rate;        /* percent of launches; 5 */
    float operation_sample_rate;         /* percent of sessions; 5 */
    int sampling_hz;                     /* 1 to 1000; 101 */
    enum rumprof_switch record_cpu_time; /* off */
    float cpu_time_rollout;              /* percent in which record_cpu_time takes effect; 100 */

    /*
     * Explains what is wrong, on a thread of the app and inside one of its calls. A plist that goes
     * bad later is reported by the next rumprof_get_status, rumprof_flush or rumprof_disable, so
     * both must stay valid until then. It must not call rumprof_enable or rumprof_disable.
     */
    void (*log)(void *context, enum rumprof_log_level level, const char *message);
    void *log_context;
};

/*
 * Sets an option by the name of its field, here or in rumprof_service.h, so that a binding needs no
 * struct. It stays set, and counts wherever a struct is NULL or leaves that field at zero. "0"
 * means zero, a switch is "true" or "false", and `tags` has commas between them. A NULL or empty
 * value unsets it. The service's options are checked when that starts.
 *   -ENOENT    no such key
 *   -EINVAL    a bad value; the option stays as it was
 *   -EALREADY  it is one of rumprof_enable's, which the app has called already
 */
int rumprof_set_option(const char *key, const char *value);

/*
 * Starts the process's one profiler, and opts the next launch in to launch profiling. `options`
 * may be NULL. A forked child goes on with a profiler of its own.
 * If it fails while a launch or `rumprof run` is being profiled, a refusal of consent still holds.
 *   -EALREADY  it is enabled already, by an earlier call or by `rumprof run`
 *   -EBUSY     another copy of this library is the profiler; this one stays inert
 *   -EINVAL    a bad option, which the log names
 *   -ENOTSUP   an option of a later release is set, or this process cannot be sampled
 *   another    the spool cannot be used, as the log explains
 */
int rumprof_enable(enum rumprof_consent consent, const struct rumprof_options *options);

/*
 * Seals the window, and ends the profiler's thread and timers. Exit does this by itself. The
 * session, view, labels, conditions and flags that were set stay set. -ESRCH: not enabled.
 */
int rumprof_disable(void);

/*
 * Seals the current window, if there is one, and starts the next. -ESRCH: not enabled.
 * -ETIMEDOUT: it may yet happen.
 */
int rumprof_flush(int timeout_ms);

/*
 * Takes effect in the background, within moments; rumprof_flush waits for that. Granting releases
 * what this process recorded while pending. Denying also cancels the next launch's profile, until
 * the next rumprof_enable. A forked child follows the app's consent, in about a second, until it
 * sets its own. -ESRCH: not enabled, so nothing changed.
 */
int rumprof_set_consent(enum rumprof_consent consent);

/*
 * Starts a session, or ends it when session_id is NULL. Both ids are UUIDs, in either case;
 * application_id may be NULL once it is known. session_sample_rate is the percentage, 0 to 100,
 * with which the RUM SDK samples sessions. The end of a session ends its view
 * and its operations too, and its open hangs are forgotten.
 */
int rumprof_set_session(const char *application_id, const char *session_id,
                        float session_sample_rate);

/* For every thread's samples from now on. A NULL id clears it; `name` may be NULL. */
int rumprof_set_view(const char *id, const char *name);

/*
 * For the calling thread's samples from now on. A NULL or empty value clears it. Once a thread
 * has set one, this takes no lock and makes no system call.
 * -EINVAL: the key is one that rumprof itself sets, or starts with "rum.", "rumprof." or "pprof::".
 * -ERANGE: the thread has RUMPROF_MAX_LABELS.
 */
int rumprof_set_label(const char *key, const char *value);

/*
 * Sets a flag by its key in the plist, such as "profiling_record_cpu_time" to "true". A NULL value
 * unsets it. It overrides the options; false for a boolean overrides everything. -ENOENT: no such
 * key.
 */
int rumprof_set_flag(const char *key, const char *value);

enum {
    RUMPROF_BLOCKER_BACKGROUND = 1,
    RUMPROF_BLOCKER_LOW_POWER = 2,
    RUMPROF_BLOCKER_LOW_BATTERY = 4,
};

/*
 * Replaces the set of blockers. While enabled with any, nothing is sampled or uploaded.
 * -EINVAL: one is of a later release, and nothing changed.
 */
int rumprof_set_conditions(unsigned blockers);

/* The server's clock minus this device's. It is added to every time in profiles not yet sealed. */
int rumprof_set_server_time_offset(int64_t nanoseconds);

/*
 * The first frame is on screen: seals the launch profile, if this launch has one, with a
 * time_to_initial_display vital of this id. -EALREADY: it was called before.
 */
int rumprof_launch_finished(const char *vital_id);

/*
 * In a session that the operation rate picks, an operation is profiled even when continuous
 * profiling is off: for at least 5 s, and at most 60 s. `name` may be NULL.
 * -ESRCH: not enabled. -EEXIST: it has begun already. Past RUMPROF_MAX_OPERATIONS open ones, the
 * oldest is forgotten.
 */
int rumprof_operation_begin(const char *id, const char *name);

/* -ENOENT: no such operation is open. */
int rumprof_operation_end(const char *id);

/*
 * Each is listed by every unsent profile of this process that overlaps it, and by the current
 * window or the session's next. start_epoch_ns is on this device's clock. -ESRCH: not enabled.
 * -ERANGE: over 1,000 are waiting, and this one was counted as lost.
 */
int rumprof_report_hang(const char *id, int64_t start_epoch_ns, int64_t duration_ns);
int rumprof_report_long_task(const char *id, int64_t start_epoch_ns, int64_t duration_ns);

/*
 * For an app with a watchdog of its own: from now on, the main thread hangs. If the process dies
 * before the end, the next launch uploads the hang as a fatal one. The errors and the limit are
 * those of an operation, but a hang past the limit is ended.
 */
int rumprof_hang_begin(const char *id);
int rumprof_hang_end(const char *id);

/*
 * Has rumprof find the calling thread's hangs: work that lasts threshold_ms or more. 0 stops that,
 * and so does the thread's end. -EINVAL: it is below RUMPROF_MIN_HANG_MS, where a stopped process
 * could pass for a hang. -ERANGE: RUMPROF_MAX_WATCHED threads are watched already.
 */
int rumprof_watch_thread(int threshold_ms);

/*
 * The calling thread takes up work, such as a frame or a request, or it waits for more. Either ends
 * its last piece of work. They take no lock, and only read the clock. -ENOENT: it is not watched.
 */
int rumprof_thread_busy(void);
int rumprof_thread_idle(void);

/* Every state above IDLE is one of sampling. A later release may add such states, up to 7. */
enum rumprof_state {
    RUMPROF_STATE_DISABLED = 0,
    RUMPROF_STATE_IDLE = 1, /* enabled, but not sampling now */
    RUMPROF_STATE_CONTINUOUS = 2,
    RUMPROF_STATE_LAUNCH = 3,
    RUMPROF_STATE_OPERATION = 4,
};

/*
 * Its pointers are to constants that last as long as the library, and are never NULL. `reason`,
 * `note` and `flags_problem` are for people: their wording may change.
 */
struct rumprof_status {
    size_t size; /* set it to sizeof(struct rumprof_status) */
    enum rumprof_state state;
    enum rumprof_consent consent;
    int records_cpu_time;
    int sampling_hz;
    /* The launch path looked for another spool than enable named, so no launch is profiled. */
    int launch_spool_differs;
    int reserved;
    uint64_t windows_sealed;
    uint64_t windows_lost; /* they could not be written */
    uint64_t samples_lost;
    uint64_t events_lost;
    const char *reason; /* why it is not sampling; else empty */
    const char *note;   /* the latest mechanism that was found missing; else empty */
    const char *cohort; /* "cpu", "control" or "wall", as in the profile's tag; empty if disabled */
    uint64_t flags_version; /* of the remote document in force; else 0 */
    /* The layer that holds each kill switch: "remote", "host" or "defaults"; else empty. */
    const char *profiling_killed_by, *cpu_time_killed_by;
    char flags_problem[RUMPROF_MAX_MESSAGE + 1]; /* the first fault in a plist now; else empty */
};

/* Fills in as much as status->size has room for, and zeroes what this release does not know. */
int rumprof_get_status(struct rumprof_status *status);

/* A constant, never NULL. It also explains the codes of rumprof_service.h. */
const char *rumprof_strerror(int code);

/*
 * The app may define this. It is called before main and before the app's static constructors, so
 * it must need neither. Return the service, the application id or the spool that you will give
 * rumprof_enable, and any tags; its flags are ignored. An app that loads librumprof with dlopen
 * must export it.
 */
__attribute__((visibility("default"))) const struct rumprof_options *rumprof_launch_options(void);

#ifdef __cplusplus
}
#endif

#endif
