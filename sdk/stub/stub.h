/*
 * The stub is all of rumprof that is in a host whose observer is outside, and its files share these
 * declarations. It has no thread, so all runs on the host's: in a constructor, a wrapper, a handler
 * of fork or the signal handler. docs/internals/stub.md describes it.
 */
#ifndef RP_SDK_STUB_STUB_H
#define RP_SDK_STUB_STUB_H

#include <signal.h>

#include "base/clock.h"
#include "sampler/linux/stub_page.h"
#include "sdk/stub/hello.h"

#define RP_STUB_MAX_THREADS 8192
/* For a thread that was preempted in the stub's code. */
#define RP_STUB_PATIENCE_NS RP_SECOND

struct rp_stub_thread {
    _Atomic int task;      /* 0 while the entry is free */
    _Atomic int64_t timer; /* positive if it has one, in a form that only timers.c knows */
    uint64_t bounds;
    /* How often it has lost a spare timer by blocking that signal, and since when. */
    unsigned deletions;
    int64_t counted_since_ns;
};

/* What belongs to one process alone. It is zero in a child, however that was made. */
struct rp_stub_process {
    struct rp_stub_page *_Atomic page; /* once the observer has heard of it */
    int id, observer_id;               /* the observer's is 0 if it is in an outer namespace */
    uint64_t awaited_proof;            /* 0 if none is needed */
    uint64_t memfd_device;
    _Atomic bool is_growing, is_listing, has_slow_timers;
    _Atomic int64_t unheard_since_ns;
    _Atomic uint64_t listed_generation; /* of the last whole list of modules */
    uint64_t last_generation;           /* of the last list, whole or not */
    size_t permanent_count;             /* of those listed so far */
    _Atomic int muted_count;
    /* Timers that send the spare signal, and calls of the host's that name it. */
    _Atomic int spare_users, spare_lenders;
    /* Until its next sample, this thread may be a vfork child that a system call would kill. */
    _Atomic uintptr_t vfork_thread;
    _Atomic unsigned used; /* no entry beyond these has been */
    struct rp_stub_thread threads[RP_STUB_MAX_THREADS];
};

/* Never NULL once there is a handler, a timer or an `rp_profiler` of the stub's. */
extern struct rp_stub_process *rp_stub;

/* life.c */

/*
 * Every system call of the stub's own lies between these two, so that stepping aside can wait for
 * it. False once the host's sandbox might kill for one, and then nothing is to be left.
 */
bool rp_stub_enter(void);
void rp_stub_leave(void);
/* The page, unless the stub has stepped aside. */
struct rp_stub_page *rp_stub_live_page(void);
/* Whether it is live, and the caller is no vfork child that shares its memory. */
bool rp_stub_is_own_process(void);
/* Whether the stub may still make calls, so that a new seccomp filter concerns it. */
bool rp_stub_is_awake(void);
/*
 * These enclose a call that may change the action of `signal` without sigaction. The second follows
 * only if the first returned true.
 */
bool rp_stub_lend_signal(int signal);
void rp_stub_reclaim_signal(void);
/* Deletes every timer for good. Safe in the signal handler. */
void rp_stub_stop(enum rp_stub_state why);
/* Undoes all that the host could notice. The stub makes no system call afterwards. */
void rp_stub_fall_silent(void);

/* environment.c */

/* Fills in all that a hello tells of the program, and returns the size of its settings. */
size_t rp_stub_read_settings(struct rp_hello *hello);
/* NULL if it is not set. */
const char *rp_stub_variable(const char *name);
/* The count of seccomp filters, or RP_UNKNOWN_FILTERS if /proc does not tell. */
uint32_t rp_stub_count_filters(char *scratch, size_t size);
/* Also true if /proc does not tell. */
bool rp_stub_has_terminal(char *scratch, size_t size);
/* Puts the current folder before a relative path, if both fit. */
void rp_stub_make_absolute(char *path, size_t size);

/* imports.c */

/* Whether the stub can start without calling a library whose constructor may not have run. */
bool rp_stub_calls_only_glibc(void);

/* connection.c */

struct rp_stub_peer {
    int id; /* 0 if it is in an outer pid namespace */
    bool
        is_known; /* else its user has no id in our user namespace, and it gets no stack unproved */
};

/* A descriptor, or a negative value if no one listens there who could be the observer. */
int rp_stub_connect(const struct rp_observer_address *address, const char *settings,
                    size_t settings_size, struct rp_stub_peer *peer);
/* `memory` is a descriptor, or negative. */
bool rp_stub_send(int connection, const struct rp_hello *hello, size_t settings_size, int memory);

/* page.c */

/* Maps the page with its first queue. Returns the memfd, or a negative value. */
int rp_stub_page_open(struct rp_stub_page **page);
void rp_stub_page_discard(struct rp_stub_page *page);
/* Moves on to a larger queue if this one may not hold another sample. False if it is closed. */
bool rp_stub_make_room(struct rp_stub_page *page);
/* Whether the observer has left the handler's signals uncounted for that long. */
bool rp_stub_is_unheard(const struct rp_stub_page *page, int64_t duration_ns);

/* timers.c. Those that take the page need it live, and all signals blocked. */

void rp_stub_timers_prepare(void);
/* For the calling thread. Returns the signal mask that it is to go on with. */
uint64_t rp_stub_announce(struct rp_stub_page *page, uint64_t start_routine, uint64_t bounds,
                          uint64_t mask);
void rp_stub_thread_began(uint64_t start_routine, size_t stack_size);
/* With RP_STUB_PERIOD_OFF, it makes the timer a slow one. Returns the period that it drew. */
int64_t rp_stub_arm(int timer, int64_t period_ns);
/* RP_STUB_PERIOD_OFF for a slow timer, and negative for a deleted one. */
int64_t rp_stub_timer_period(int timer);
void rp_stub_arm_all(int64_t period_ns);
void rp_stub_create_all_timers(struct rp_stub_page *page);
void rp_stub_delete_all_timers(void);
/* Needs all signals blocked. */
void rp_stub_delete_spare_timers(void);
/* Gives the calling thread, if it is muted, a timer that suits `mask`. Needs the same. */
void rp_stub_unmute(uint64_t mask);
void rp_stub_serve_requests(struct rp_stub_page *page);
/* A request would wait for a handler, and none runs while the threads with timers are blocked. */
void rp_stub_arm_older_threads(void);
void rp_stub_report_clocks(void);
/* The calling thread never has a timer again. Once that is so, it makes no system call. */
void rp_stub_retire_thread(void);

/* spare_signal.c */

/* The process has a controlling terminal, which rules the signal out in this session. */
void rp_spare_note_terminal(void);
/* Whether the observer has seen one in the process's present session. */
bool rp_spare_has_seen_terminal(const struct rp_stub_page *page);
/* Takes the signal for one more timer, if that is safe. Needs all signals blocked. */
bool rp_spare_acquire(const struct rp_stub_page *page);
void rp_spare_release(void);
/* The host has changed an action, which may bear on what the handler must block. */
void rp_spare_renew_handler(void);
/* Someone else has sent the signal, so it is the host's for good. Runs in the handler. */
void rp_spare_give_up(const ucontext_t *context);
/* For a child, which inherits the handler but no timer. */
void rp_spare_restore_action(void);

/* sampling.c */

void rp_stub_handle_signal(int signal, siginfo_t *info, void *context);

/* modules.c */

/* Describes the executable, and finds the loader's list. Returns whether it is a Go program. */
bool rp_stub_modules_prepare(void);
void rp_stub_describe_executable(struct rp_module_event *event);
/* Lists the modules if they have changed or are wanted. Returns the loader's generation. */
uint64_t rp_stub_list_modules(struct rp_stub_page *page);

/* new_files.c */

/* Opens a library that was just loaded, if the observer should have it now. Else a negative value.
 */
int rp_stub_open_new_file(const char *path, const char *spool);

/* wrappers.c */

void rp_stub_wrappers_prepare(void);

#endif
