/* A remote's life: how it is found to have moved, called exec, or ended, and when. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/remote/process_files.h"
#include "sampler/linux/timer.h"

#define MANY_THREADS 64
#define QUIET_CHECK_NS (40 * RP_MS)
#define MAX_CPU_NS (INT64_C(1) << 60)

/* A thread other than the main one may have called exec, and brought its own clock along. */
static void correct_main_thread_base(struct rp_remote *remote)
{
    struct rp_remote_start *start = &remote->start;
    int64_t thread_ns = rp_remote_main_thread_cpu_ns(remote);
    int64_t process_ns = rp_other_process_cpu_ns(remote->target.process_id);
    if (thread_ns < 0 || process_ns < 0)
        return;
    int64_t least_ns = thread_ns - (process_ns - start->process_cpu_ns);
    start->main_thread_cpu_ns = RP_MIN(thread_ns, RP_MAX(start->main_thread_cpu_ns, least_ns));
}

static void read_own_id(struct rp_remote *remote)
{
    struct rp_task_status status;
    int id = remote->target.process_id;
    int tasks = remote->folder < 0 ? -1 : rp_sys_open(remote->folder, "task", O_RDONLY);
    if (rp_procfs_read_status(tasks, id, &status) && status.innermost_id != 0)
        remote->host_process_id = (int)status.innermost_id;
    rp_sys_close(tasks);
    remote->is_nested = remote->host_process_id != id;
}

struct rp_remote *rp_remote_open(int process_id, int folder, const struct rp_identity *identity,
                                 enum rp_sampler_choice choice, struct rp_remote_start start)
{
    struct rp_remote *remote = malloc(sizeof *remote);
    if (!remote) {
        rp_sys_close(folder);
        return NULL;
    }
    struct rp_process_stat stat = {0};
    bool has_lost_main = !identity && rp_process_read_stat(folder, &stat) && stat.is_exiting;
    int live = has_lost_main ? rp_process_open_live_thread(folder) : -1;
    int memory_folder = live >= 0 ? live : folder;
    *remote = (struct rp_remote){
        .target = {&rp_remote_target_ops, .process_id = process_id},
        .choice = choice,
        .host_process_id = process_id,
        .folder = folder,
        .memory_folder = memory_folder,
        .memory_file = folder < 0 ? -1 : rp_sys_open(memory_folder, "mem", O_RDONLY),
        .pagemap_file = folder < 0 ? -1 : rp_sys_open(memory_folder, "pagemap", O_RDONLY),
        .identity = identity ? *identity : (struct rp_identity){.user = -1, .group = -1},
        .start = start,
        .polled_cpu_ns = -1,
    };
    if (!identity) {
        remote->is_copy = stat.is_copy;
        rp_identity_of_process(folder, &remote->identity);
        read_own_id(remote);
    }
    if (start.process_cpu_ns != 0)
        correct_main_thread_base(remote);
    remote->last = remote->start;
    if (start.time_ns == 0)
        remote->last.time_ns = rp_monotonic_ns();
    return remote;
}

void rp_remote_free(struct rp_remote *remote)
{
    if (!remote)
        return;
    rp_stub_memory_unmap(remote);
    rp_sys_close(remote->memory_file);
    rp_sys_close(remote->pagemap_file);
    if (remote->memory_folder != remote->folder)
        rp_sys_close(remote->memory_folder);
    rp_sys_close(remote->folder);
    free(remote);
}

void rp_remote_describe(struct rp_remote *remote, struct rp_sampler_config *config)
{
    config->target = &remote->target;
    config->process_id = (uint32_t)remote->host_process_id;
}

void rp_remote_greet(struct rp_remote *remote, int host_process_id, uint32_t state, int memory)
{
    remote->has_said_hello = true;
    remote->host_process_id = host_process_id;
    remote->is_nested = host_process_id != remote->target.process_id;
    bool has_page = memory >= 0 && rp_stub_memory_map(remote, memory);
    bool is_sound = state < RP_STUB_STATE_COUNT && (has_page || state != RP_STUB_SAMPLES);
    remote->hello_state = is_sound ? state : RP_STUB_NO_MEMORY;
    if (has_page) {
        rp_sys_close(remote->pagemap_file);
        remote->pagemap_file = -1;
    }
    if (remote->observer && has_page) {
        struct rp_module_event executable;
        rp_stub_events_copy_module(&executable, &remote->page->executable, sizeof executable);
        rp_address_space_announce(remote->space, &executable, true);
        remote->observer->is_wrapped = state == RP_STUB_SAMPLES;
    } else if (remote->start.time_ns == 0) {
        rp_stub_memory_rest(remote);
    }
}

/*
 * This read gives an error, and nothing once the program is gone. In `mem` it takes the host's
 * memory map for writing, to see if a stack could grow there, so that is only for a kernel without
 * `pagemap`.
 */
static bool has_lost_its_memory(const struct rp_remote *remote)
{
    char byte;
    if (remote->page)
        return !rp_stub_memory_is_in_use(remote);
    int fd = remote->pagemap_file >= 0 ? remote->pagemap_file : remote->memory_file;
    return fd >= 0 && rp_sys_read_at(fd, &byte, 1, 0) == 0;
}

bool rp_remote_awaits_hello(struct rp_remote *remote, bool is_fork)
{
    if (remote->has_said_hello || remote->is_copy != is_fork)
        return false;
    /* If it has ended, it may as well have been this program that said hello. */
    struct rp_process_stat stat;
    return !has_lost_its_memory(remote) || !rp_process_read_stat(remote->folder, &stat) ||
           stat.is_exiting;
}

void rp_remote_prove(struct rp_remote *remote, uint64_t proof)
{
    if (remote->page)
        remote->page->proof = proof;
}

void rp_remote_rest(struct rp_remote *remote)
{
    remote->start = (struct rp_remote_start){0};
    rp_stub_memory_rest(remote);
}

void rp_remote_dismiss(struct rp_remote *remote)
{
    if (remote->page)
        remote->page->period_ns = RP_STUB_PERIOD_NEVER;
    if (remote->ending == RP_REMOTE_YIELDED || remote->ending == RP_REMOTE_DENIED)
        remote->end_ns = 0;
    remote->is_dismissed = true;
    remote->start = (struct rp_remote_start){0};
}

bool rp_remote_has_exited(const struct rp_remote *remote)
{
    return remote->page && remote->page->end_ns != 0;
}

static struct rp_task *main_task(const struct rp_remote *remote)
{
    struct rp_task *task = remote->observer ? rp_task_table_find(&remote->observer->table, RP_BY_ID,
                                                                 remote->target.process_id)
                                            : NULL;
    return task && task->phase != RP_TASK_EXITED ? task : NULL;
}

static enum rp_remote_news end(struct rp_remote *remote, enum rp_remote_news how)
{
    struct rp_observer *observer = remote->observer;
    struct rp_task *task = main_task(remote);
    if (task) {
        rp_task_activate(observer, task);
        rp_task_set_clock(observer, task, remote->last.main_thread_cpu_ns);
        remote->last.main_thread_cpu_ns = task->thread.cpu_ns;
    }
    /* The polls of a process with many threads have not read its clock. */
    if (observer && observer->parked.is_measured && how == RP_REMOTE_EXECED)
        remote->last.process_cpu_ns =
            RP_MAX(remote->last.process_cpu_ns, rp_parked_process_cpu_ns(observer));
    if (observer)
        observer->host_end_ns = remote->last.time_ns =
            RP_MAX(remote->last.time_ns, observer->settled_ns);
    remote->end_ns = remote->last.time_ns;
    return remote->ending = how;
}

/* A zombie still has its clocks. When it died is known only if its stub said so. */
static enum rp_remote_news end_with_process(struct rp_remote *remote, int64_t now_ns,
                                            int64_t zombie_cpu_ns)
{
    struct rp_remote_start *last = &remote->last;
    int64_t said_ns = remote->page ? remote->page->end_ns : 0;
    int64_t said_cpu_ns = said_ns ? remote->page->end_cpu_ns : 0;
    int64_t cpu_ns = RP_MAX(last->process_cpu_ns, said_cpu_ns < MAX_CPU_NS ? said_cpu_ns : 0);
    if (said_ns > last->time_ns && said_ns <= rp_monotonic_ns()) {
        last->time_ns = said_ns;
    } else {
        int64_t gap_ns = RP_MAX(0, now_ns - last->time_ns);
        cpu_ns = RP_MAX(cpu_ns, zombie_cpu_ns);
        last->time_ns +=
            RP_MIN(gap_ns, RP_MAX(said_ns ? 0 : gap_ns / 2, cpu_ns - last->process_cpu_ns));
        last->main_thread_cpu_ns =
            RP_MAX(last->main_thread_cpu_ns, rp_remote_main_thread_cpu_ns(remote));
    }
    last->process_cpu_ns = cpu_ns;
    return end(remote, said_ns ? RP_REMOTE_EXITED : RP_REMOTE_VANISHED);
}

static bool has_work(const struct rp_remote *remote)
{
    unsigned count = rp_stub_memory_queue_count(remote);
    return remote->observer &&
           (remote->observer->table.busy_count > 0 || remote->observer->parked.is_check_owed ||
            remote->observer->parked.is_in_rounds ||
            (count > 0 && !rp_queue_is_empty(&remote->readers[count - 1])));
}

/* RP_REMOTE_MOVED if this program goes on. */
static enum rp_remote_news check_program(struct rp_remote *remote, int64_t now_ns, bool is_reaped)
{
    bool is_gone = is_reaped || has_lost_its_memory(remote);
    /* A vfork child's memory is its parent's, and outlasts its exec. */
    if (!is_gone && (remote->page || (remote->memory_file >= 0 && !remote->is_copy)))
        return RP_REMOTE_MOVED;
    struct rp_process_stat stat;
    bool exists = rp_process_read_stat(remote->folder, &stat);
    if (!exists || (stat.is_exiting && (is_gone || stat.thread_count <= 1)))
        return end_with_process(remote, now_ns,
                                exists ? rp_other_process_cpu_ns(remote->target.process_id) : -1);
    return is_gone || (remote->is_copy && !stat.is_copy) ? end(remote, RP_REMOTE_EXECED)
                                                         : RP_REMOTE_MOVED;
}

/* The kernel walks every thread to read a process's clock. The thread scan does that rarely. */
static bool has_many_threads(const struct rp_remote *remote)
{
    return remote->observer && remote->observer->table.count >= MANY_THREADS;
}

enum rp_remote_news rp_remote_poll(struct rp_remote *remote, int64_t now_ns, bool is_urgent,
                                   int64_t *used_ns)
{
    if (remote->end_ns != 0)
        return remote->ending;
    bool is_crowded = has_many_threads(remote);
    int64_t cpu_ns = is_crowded ? rp_parked_process_cpu_ns(remote->observer)
                                : rp_other_process_cpu_ns(remote->target.process_id);
    /* Most of the cost of a still process is in cold memory, so it is asked for work only once. */
    remote->is_still = !is_crowded && cpu_ns >= 0 && cpu_ns == remote->polled_cpu_ns &&
                       (remote->is_still || !has_work(remote));
    if (remote->is_still) {
        remote->last.time_ns = RP_MAX(remote->last.time_ns, now_ns);
        return RP_REMOTE_STILL;
    }
    /* While all its threads are parked, an exec or a death may be noticed a few ticks late. */
    if (is_crowded && !is_urgent && remote->observer->table.busy_count == 0 &&
        cpu_ns == remote->polled_cpu_ns && now_ns - remote->last.time_ns < QUIET_CHECK_NS &&
        !rp_remote_has_exited(remote))
        return RP_REMOTE_MOVED;
    if (remote->page && remote->page->unheard_signals != 0)
        remote->page->unheard_signals = 0;

    enum rp_stub_state state = rp_stub_memory_state(remote);
    if (!remote->is_dismissed && state == RP_STUB_SDK_DENIES)
        return end(remote, RP_REMOTE_DENIED);
    if (!remote->is_dismissed && (state == RP_STUB_SDK_RULES || remote->has_own_sampler))
        return end(remote, RP_REMOTE_YIELDED);
    enum rp_remote_news news = check_program(remote, now_ns, cpu_ns < 0);
    if (news != RP_REMOTE_MOVED)
        return news;
    if (remote->polled_cpu_ns >= 0)
        *used_ns += RP_MAX(0, cpu_ns - remote->polled_cpu_ns);
    if (remote->observer && cpu_ns != remote->polled_cpu_ns)
        remote->observer->parked.is_check_owed = true;
    remote->polled_cpu_ns = cpu_ns;
    remote->last.time_ns = RP_MAX(remote->last.time_ns, now_ns);
    if (!is_crowded)
        remote->last.process_cpu_ns = RP_MAX(remote->last.process_cpu_ns, cpu_ns);
    return news;
}

struct rp_remote_start rp_remote_hand_over(struct rp_remote *remote)
{
    if (remote->end_ns == 0)
        end(remote, RP_REMOTE_EXECED);
    /* What no window has recorded yet goes to the next program. */
    return remote->observer ? remote->last : remote->start;
}

size_t rp_remote_thread_count(const struct rp_remote *remote)
{
    return remote->observer ? remote->observer->live_count : 0;
}

void rp_remote_widen_tick(struct rp_remote *remote, int64_t since_ns, int64_t until_ns)
{
    if (remote->observer)
        remote->observer->sparse_look = (struct rp_look){since_ns, until_ns};
}
