/*
 * What a blocked thread waits for, as far as its system call shows that. It never touches the file
 * behind a descriptor, which may be on a server that hangs. exporter/waits.c adds what names show.
 */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/linux/futex.h"
#include "linux_context.h"
#include "sampler/linux/observer_state.h"

#define MAX_PERIODS_OF_HOLDER 6

/* These have one number everywhere, and old headers lack them. */
enum { EPOLL_PWAIT2 = 441, FUTEX_WAITV = 449 };

static uint64_t argument(const struct rp_registers *registers, unsigned index)
{
    return registers->value[rp_context_argument_register(index)];
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static char state_letter(const struct rp_observer *observer, const struct rp_task *task)
{
    return rp_procfs_state_letter(observer->task_folder, task->keys[RP_BY_ID]);
}

static bool sleeps_in(const struct rp_observer *observer, const struct rp_task *task,
                      const char *const *words)
{
    char place[64];
    rp_procfs_read_task_file(observer->task_folder, task->keys[RP_BY_ID], "wchan", place,
                             sizeof place);
    while (*words && !strstr(place, *words))
        words++;
    return *words;
}

/*
 * A named pipe has a path like any file's, and FUSE lets a signal end its waits. A thread that has
 * been woken since its call was read shows nothing, so the last answer for that `place` stands.
 */
static enum rp_wait wait_for_path(const struct rp_observer *observer, struct rp_task *task,
                                  uint64_t place)
{
    static const char *const pipes[] = {"pipe", "fifo", "wait_for_partner", NULL};
    static const char *const servers[] = {"request_wait_answer", "fuse", NULL};
    char letter = state_letter(observer, task);
    enum rp_wait wait = letter == 'D'                        ? RP_WAIT_DISK
                        : sleeps_in(observer, task, pipes)   ? RP_WAIT_PIPE
                        : sleeps_in(observer, task, servers) ? RP_WAIT_DISK
                                                             : RP_WAIT_OTHER;
    if (wait == RP_WAIT_OTHER && state_letter(observer, task) == 'R')
        return task->path_place == place ? task->path_wait : RP_WAIT_UNKNOWN;
    task->path_place = place;
    return task->path_wait = wait;
}

static enum rp_wait wait_for_descriptor(const struct rp_observer *observer, struct rp_task *task,
                                        uint64_t fd)
{
    char target[32];
    if (!rp_procfs_read_descriptor(observer->task_folder, task->keys[RP_BY_ID], (int)fd, target,
                                   sizeof target))
        return RP_WAIT_UNKNOWN;
    return target[0] == '/'                              ? wait_for_path(observer, task, fd)
           : starts_with(target, "socket:")              ? RP_WAIT_NETWORK
           : starts_with(target, "pipe:")                ? RP_WAIT_PIPE
           : starts_with(target, "anon_inode:[timerfd]") ? RP_WAIT_SLEEP
           : starts_with(target, "anon_inode:")          ? RP_WAIT_POLL
                                                         : RP_WAIT_OTHER;
}

/* Outside a call, a thread is stopped or in a page fault, which may also wait for a lock. */
static enum rp_wait wait_for_page(const struct rp_observer *observer, const struct rp_task *task)
{
    static const char *const reads[] = {"folio", "_page", "io_schedule", NULL};
    return sleeps_in(observer, task, reads) ? RP_WAIT_DISK : RP_WAIT_OTHER;
}

/* A thread that rounds seldom look at may have ended long ago. */
static bool is_alive(struct rp_observer *observer, uint32_t host_id)
{
    struct rp_task *task = host_id == 0 || host_id > RP_FUTEX_TID_MASK
                               ? NULL
                               : rp_task_table_find(&observer->table, RP_BY_HOST_ID, (int)host_id);
    return task && rp_task_is_alive(task) &&
           (task->phase == RP_TASK_ACTIVE || !observer->parked.is_in_rounds ||
            rp_task_cpu_ns(observer, task) >= task->thread.cpu_ns);
}

static bool inherits_priority(struct rp_futex_wait wait)
{
    return wait.command == RP_FUTEX_LOCK_PI || wait.command == RP_FUTEX_LOCK_PI2;
}

static struct rp_lock_owner read_owner(struct rp_observer *observer, struct rp_futex_wait wait)
{
    struct rp_lock_owner owner = {0, true};
    /* The kernel itself defines this word, for every library. */
    if (!inherits_priority(wait))
        owner = rp_libc_lock_owner(&observer->memory, wait);
    else if (rp_memory_read_all(&observer->memory, wait.address, &owner.thread,
                                sizeof owner.thread))
        owner.thread &= RP_FUTEX_TID_MASK;
    if (!is_alive(observer, owner.thread))
        owner.thread = 0;
    observer->last_lock.wait = wait;
    observer->last_lock.time_ns = observer->now_ns;
    observer->last_lock.holder = owner.thread;
    return owner;
}

static enum rp_wait wait_for_futex(struct rp_observer *observer, struct rp_task *task,
                                   const struct rp_registers *registers)
{
    uint32_t operation = (uint32_t)argument(registers, 1);
    struct rp_futex_wait wait = {argument(registers, 0), operation & (uint32_t)RP_FUTEX_CMD_MASK,
                                 (uint32_t)argument(registers, 2)};
    bool is_wait = wait.command == RP_FUTEX_WAIT || wait.command == RP_FUTEX_WAIT_BITSET;
    if (inherits_priority(wait) || (is_wait && rp_libc_may_await_lock(wait))) {
        struct rp_lock_owner owner = read_owner(observer, wait);
        task->lock = wait;
        observer->trace.holder = owner.thread;
        if (owner.is_certain)
            return RP_WAIT_LOCK;
    }
    /* The kernel clears a thread's id at its exit, and wakes those who join it. */
    if (is_wait && !(operation & RP_FUTEX_PRIVATE_FLAG) && observer->trace.holder == 0 &&
        wait.value > 2 && is_alive(observer, wait.value))
        return RP_WAIT_CONDITION;
    if (task->lock.address == 0)
        return RP_WAIT_FUTEX;
    return wait.command == RP_FUTEX_WAIT && wait.value == 2 ? RP_WAIT_CONTENDED_FUTEX
                                                            : RP_WAIT_LOCKLIKE_FUTEX;
}

static enum rp_wait wait_of_plain_call(long call)
{
    switch (call) {
    case SYS_restart_syscall:
        return RP_WAIT_UNKNOWN;
    case FUTEX_WAITV:
        return RP_WAIT_FUTEX;
    case SYS_flock:
        return RP_WAIT_LOCK;
    case SYS_semop:
    case SYS_semtimedop:
        return RP_WAIT_CONDITION;
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_fallocate:
    case SYS_readahead:
    case SYS_copy_file_range:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_submit:
        return RP_WAIT_DISK;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return RP_WAIT_NETWORK;
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
    case SYS_tee:
    case SYS_vmsplice:
        return RP_WAIT_PIPE;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case EPOLL_PWAIT2:
    case SYS_io_uring_enter:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return RP_WAIT_POLL;
#ifdef SYS_pause
    case SYS_pause:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return RP_WAIT_SLEEP;
#ifdef SYS_vfork
    case SYS_vfork:
#endif
    case SYS_wait4:
    case SYS_waitid:
        return RP_WAIT_CHILD;
    default:
        return RP_WAIT_OTHER;
    }
}

static enum rp_wait wait_of(struct rp_observer *observer, struct rp_task *task, long call,
                            const struct rp_registers *registers)
{
    if (call < 0)
        return wait_for_page(observer, task);
    uint64_t first = argument(registers, 0), second = argument(registers, 1);
    switch (call) {
    case SYS_futex:
        return wait_for_futex(observer, task, registers);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        return wait_for_descriptor(observer, task, first);
    case SYS_sendfile:
        return state_letter(observer, task) == 'D' ? RP_WAIT_DISK
                                                   : wait_for_descriptor(observer, task, first);
#ifdef SYS_open
    case SYS_open:
    case SYS_creat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_rename:
    case SYS_unlink:
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_link:
    case SYS_readlink:
#endif
    case SYS_openat:
    case SYS_close:
    case SYS_newfstatat:
    case SYS_fstat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_unlinkat:
    case SYS_mkdirat:
    case SYS_linkat:
    case SYS_readlinkat:
    case SYS_getdents64:
    case SYS_ftruncate:
    case SYS_truncate:
    case SYS_splice:
        return wait_for_path(observer, task, registers->value[RP_REG_PC]);
    case SYS_fcntl:
        return (int)second == F_SETLKW || (int)second == F_OFD_SETLKW ? RP_WAIT_LOCK
                                                                      : RP_WAIT_OTHER;
    case SYS_clone:
        return first & CLONE_VFORK ? RP_WAIT_CHILD : RP_WAIT_OTHER;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return (uint32_t)second == 0 ? RP_WAIT_SLEEP : RP_WAIT_POLL;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return (int)first == 0 ? RP_WAIT_SLEEP : RP_WAIT_POLL;
    default:
        return wait_of_plain_call(call);
    }
}

/* A lock may have had many holders in the time that such a look stands for. */
static bool is_rare(const struct rp_observer *observer, struct rp_look look)
{
    return look.until_ns - look.since_ns > MAX_PERIODS_OF_HOLDER * observer->plan->period_ns;
}

static uint32_t holder_over(const struct rp_observer *observer, struct rp_task *task,
                            uint32_t holder, struct rp_look look)
{
    task->awaits_holder = holder != 0;
    return is_rare(observer, look) ? 0 : holder;
}

void rp_wait_expire_holder(struct rp_observer *observer, struct rp_task *task)
{
    if (task->thread.holder != 0 && is_rare(observer, task->look))
        rp_recorder_holder(observer->recorder, &task->thread, task->look.since_ns, 0);
}

void rp_wait_classify(struct rp_observer *observer, struct rp_task *task, long call,
                      const struct rp_registers *registers, struct rp_look look)
{
    task->lock.address = 0;
    observer->trace.holder = 0;
    /* A 32-bit program numbers its calls differently. */
    bool is_native = registers && registers->value[RP_REG_SP] > UINT32_MAX;
    observer->trace.wait = is_native ? wait_of(observer, task, call, registers) : RP_WAIT_UNKNOWN;
    task->awaits_itself = observer->trace.holder == task->thread.system_id;
    /* The kernel hands such a lock to its waiter before that runs, and refuses a second taking. */
    if (task->awaits_itself && inherits_priority(task->lock)) {
        observer->trace.holder = 0;
        task->awaits_itself = false;
    }
    observer->trace.holder = holder_over(observer, task, observer->trace.holder, look);
}

void rp_wait_review_holder(struct rp_observer *observer, struct rp_task *task, struct rp_look look)
{
    if (task->lock.address == 0)
        return;
    bool is_fresh = observer->last_lock.time_ns == observer->now_ns &&
                    memcmp(&observer->last_lock.wait, &task->lock, sizeof task->lock) == 0;
    uint32_t holder =
        is_fresh ? observer->last_lock.holder : read_owner(observer, task->lock).thread;
    /* It has just got the lock. */
    if (holder == task->thread.system_id && !task->awaits_itself)
        holder = 0;
    rp_recorder_holder(observer->recorder, &task->thread, look.since_ns,
                       holder_over(observer, task, holder, look));
}
