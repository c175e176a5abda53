/*
 * These functions read what /proc says of a process and its threads, without allocating. The
 * observer calls them, mostly on the sampler's thread. `tasks` is an open /proc/PID/task.
 */
#ifndef RP_SAMPLER_LINUX_PROCFS_H
#define RP_SAMPLER_LINUX_PROCFS_H

#include "arch.h"
#include "base/clock.h"

/* USER_HZ is 100 on x86-64 and arm64, whatever the kernel's own tick. */
#define RP_PROCFS_TICK_NS (10 * RP_MS)

/* Opens the calling thread's folder. Fails when /proc is missing or of another pid namespace. */
int rp_procfs_open_self(void);

/* For a thread that has no folder of its own open. */
int rp_procfs_open_tasks(void);

/* Without listing them. A main thread that has ended still counts. 0 when it cannot be told. */
size_t rp_procfs_count_tasks(int tasks);

int rp_procfs_open_task_file(int tasks, int task, const char *name);
/* Returns the length of the text, which it ends with a NUL, or a negative value. */
long rp_procfs_read_task_file(int tasks, int task, const char *name, char *text, size_t size);

enum rp_task_state {
    RP_TASK_RUNNING,
    RP_TASK_BLOCKED,
    RP_TASK_ON_QUEUE, /* on a CPU's queue, whether it has blocked or not */
    RP_TASK_UNREADABLE,
    RP_TASK_FORBIDDEN, /* the reader may not trace it */
    RP_TASK_DEAD,
};

/* Blocked, queued or unreadable, by `wchan`, which names a place only if it is not queued. */
enum rp_task_state rp_procfs_queue_state(int tasks, int task);

/* Reads a thread's open `syscall` file without waking it. *call is negative outside a call. */
enum rp_task_state rp_procfs_read_registers(int syscall_file, struct rp_registers *registers,
                                            long *call);
enum rp_task_state rp_procfs_parse_registers(const char *line, struct rp_registers *registers);

/* As ps shows it, or '?'. Works where the `syscall` file does not. */
char rp_procfs_state_letter(int tasks, int task);

enum rp_stat_field {
    RP_STAT_STATE = 3,
    RP_STAT_PARENT = 4,
    RP_STAT_SESSION = 6,
    RP_STAT_TERMINAL = 7, /* 0 without a controlling one */
    RP_STAT_FLAGS = 9,
    RP_STAT_USER_TIME = 14,
    RP_STAT_THREADS = 20,
    RP_STAT_START_TIME = 22,
    RP_STAT_EXIT_CODE = 52,
};
#define RP_STAT_SIZE 1280
/* From the text of a `stat` file. 0 when it is not there. */
uint64_t rp_procfs_stat_field(const char *text, enum rp_stat_field field);
uint64_t rp_procfs_read_stat_field(int tasks, int task, enum rp_stat_field field);
/* Turns a RP_STAT_START_TIME into what rp_procfs_read_birth gives. */
bool rp_procfs_birth_of(uint64_t start_time, int64_t *birth_ns);

/* What waitpid would say of a main thread that has ended; else 0. */
int rp_procfs_main_exit_status(void);

/* On the monotonic clock, and up to RP_PROCFS_TICK_NS early. */
bool rp_procfs_read_birth(int tasks, int task, int64_t *birth_ns);

bool rp_procfs_read_name(int tasks, int task, char *name, size_t size);

struct rp_task_status {
    uint64_t blocked_signals;    /* signal N is bit N - 1 */
    uint64_t innermost_id;       /* in its own pid namespace */
    uint64_t waits, preemptions; /* how often it has left a CPU, for each reason */
};

bool rp_procfs_read_status(int tasks, int task, struct rp_task_status *status);

struct rp_schedstat {
    int64_t cpu_ns;
    int64_t queued_ns; /* the kernel adds each wait for a CPU when it is over */
    uint64_t arrivals; /* on a CPU */
};

bool rp_procfs_read_schedstat(int file, struct rp_schedstat *reading);

/* Where a thread's descriptor leads, as far as `target` has room. False if that cannot be told. */
bool rp_procfs_read_descriptor(int tasks, int task, int fd, char *target, size_t size);

/* Reads digits up to the first other character, and moves *text past them. */
uint64_t rp_procfs_number(const char **text, unsigned base);

#endif
