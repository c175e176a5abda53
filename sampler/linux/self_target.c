/* The observer's target when it runs on a thread of the host. */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/descriptors.h"
#include "sampler/linux/early_time.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/handler.h"
#include "sampler/linux/headroom.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/kept_file.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/own_files.h"
#include "sampler/linux/self_perf.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"
#include "sampler/linux/timer_source.h"

#define YET_TO_MAP (512 * RP_KIB) /* the least queue, the thread's stack and the first tables */
#define MAX_KEPT_FILE 128
#define MAX_PERF_FILE 256
#define SPARE_FILES 6 /* for the next window, and for a look into /proc */

static const char go_refusal[] =
    "This is a Go program, and Go's runtime owns SIGURG, so it was not sampled. Use runtime/pprof.";
static const char shared_table_refusal[] =
    "A sandbox refuses both close_range and unshare, so the sampler cannot keep its files apart "
    "from the program's, and did not start. Allow close_range.";
static const char no_proc_note[] =
    "/proc is not mounted for this process, so waits have no stacks, and only threads that "
    "librumprof-preload.so saw start are followed.";
static const char forbidden_note[] =
    "The kernel does not let this process read its own threads' registers, as after a change of "
    "user, so some waits have no stacks.";

static bool is_wrapped;

const char *rp_observer_refusal(void)
{
    struct rp_elf_image image;
    if (rp_elf_image_of_self(&image) && image.is_go)
        return go_refusal;
    return rp_descriptors_can_be_private() ? NULL : shared_table_refusal;
}

bool rp_observer_expect_wrappers(void)
{
    is_wrapped = !rp_observer_refusal();
    if (is_wrapped) {
        rp_handler_install(true);
        rp_thread_hooks_prepare(true);
    }
    return is_wrapped;
}

void rp_observer_forget_parent(void)
{
    rp_host_signal_forget_parent();
    rp_queue_forget_parent();
    rp_early_time_forget();
    rp_kept_bytes_forget_parent();
    rp_thread_hooks_forget_parent();
}

static bool start(struct rp_observer *observer, bool is_on_host_thread, struct rp_totals *totals)
{
    if (rp_headroom_of_addresses() < YET_TO_MAP + RP_HOSTS_RESERVE || !rp_timer_source_open())
        return false;
    if (is_on_host_thread)
        observer->sources[observer->source_count++] = &rp_early_time_source;
    observer->sources[observer->source_count++] = &rp_timer_source;
    observer->sources[observer->source_count++] = &rp_perf_source;
    observer->is_wrapped = is_wrapped;
    observer->roots = (struct rp_module_roots){
        .executable_headers = getauxval(AT_PHDR),
        .executable_header_count = getauxval(AT_PHNUM),
        .loader_state = rp_libc_loader_state(),
        .loader_base = rp_libc_loader_base(),
        .vdso_base = getauxval(AT_SYSINFO_EHDR),
        .executable_path = (const char *)getauxval(AT_EXECFN),
        .process_folder = &observer->own_folder,
    };
    bool has_signal = rp_handler_install(is_wrapped);
    *totals = (struct rp_totals){.time_ns = rp_monotonic_ns()};
    rp_thread_hooks_prepare(is_wrapped);
    rp_thread_hooks_set_period(has_signal ? observer->period_ns : 0);
    /* Programs set up their signals as they start, which only wrappers would see. */
    if (is_on_host_thread)
        rp_thread_hooks_adopt_caller(!is_wrapped && observer->plan->purpose != RP_PURPOSE_LAUNCH);
    else
        totals->own_cpu_ns = observer->own_cpu_ns = rp_thread_cpu_ns(0);
    totals->process_cpu_ns = rp_process_cpu_ns();
    if (is_on_host_thread) {
        rp_thread_scan_read_first_clocks(&observer->scan);
        rp_early_time_claim(observer, totals);
    }
    return true;
}

static void stop(struct rp_observer *observer)
{
    rp_timer_source_close(observer);
    rp_own_indexes_free(&observer->own_indexes);
    rp_modules_free(observer->unwinder.modules);
}

static bool attach(struct rp_observer *observer)
{
    observer->own_id = (int)rp_syscall(SYS_gettid);
    observer->memory = (struct rp_memory){.task = observer->own_id};
    observer->own_folder = rp_procfs_open_self();
    observer->task_folder = observer->own_folder < 0
                                ? -1
                                : rp_sys_open(observer->own_folder, "..", O_RDONLY | O_DIRECTORY);
    if (observer->task_folder < 0)
        rp_recorder_note(observer->recorder, no_proc_note);
    struct rlimit files = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &files);
    observer->max_kept_file = (int)RP_MIN(files.rlim_cur, MAX_KEPT_FILE) - SPARE_FILES;
    rp_self_perf_prepare(observer, (int)RP_MIN(files.rlim_cur, MAX_PERF_FILE) - SPARE_FILES);

    observer->unwinder.sites.index_finder =
        rp_own_indexes_start(&observer->own_indexes, &observer->memory);
    observer->unwinder.sites.is_root = rp_libc_is_root;
    observer->roots.keeper = rp_own_files_start(observer);
    if (!observer->unwinder.modules)
        observer->unwinder.modules = rp_modules_new(&observer->memory, &observer->roots);
    return observer->unwinder.modules;
}

static void detach(struct rp_observer *observer)
{
    rp_perf_close(observer);
    rp_modules_release_files(observer->unwinder.modules);
    rp_sys_close(observer->own_folder);
    rp_sys_close(observer->task_folder);
    for (int i = 0; observer->memory.piped && i < 2; i++)
        rp_sys_close(observer->memory.pipe[i]);
    observer->earlier_own_cpu_ns = observer->own_cpu_ns;
}

static int64_t thread_cpu_ns(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    return rp_thread_cpu_ns(task->keys[RP_BY_ID]);
}

static int64_t process_cpu_ns(struct rp_observer *observer)
{
    (void)observer;
    return rp_process_cpu_ns();
}

static int64_t own_cpu_ns(struct rp_observer *observer)
{
    return observer->earlier_own_cpu_ns + rp_thread_cpu_ns(0);
}

/* A clock that moves between two readings is cheaper proof of running than /proc gives. */
static bool is_on_cpu(struct rp_observer *observer, struct rp_task *task)
{
    return thread_cpu_ns(observer, task) > task->thread.cpu_ns;
}

static bool is_queued(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    (void)task;
    return true;
}

/* A timer is not handed on with its thread's id. */
static bool is_replaced(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    int timer = task->keys[RP_BY_TIMER];
    return timer >= 0 && rp_timer_health(timer) == RP_TIMER_ORPHANED;
}

static int host_id(struct rp_observer *observer, int id)
{
    (void)observer;
    return id;
}

static uint64_t loader_generation(struct rp_observer *observer)
{
    (void)observer;
    return rp_libc_loader_generation();
}

struct rp_target *rp_self_target(void)
{
    static const struct rp_target_ops ops = {
        .start = start,
        .stop = stop,
        .attach = attach,
        .detach = detach,
        .thread_cpu_ns = thread_cpu_ns,
        .process_cpu_ns = process_cpu_ns,
        .own_cpu_ns = own_cpu_ns,
        .is_on_cpu = is_on_cpu,
        .is_queued = is_queued,
        .is_replaced = is_replaced,
        .host_id = host_id,
        .loader_generation = loader_generation,
        .open_perf_map = rp_own_files_open_perf_map,
        .forbidden_note = forbidden_note,
    };
    static struct rp_target self = {.ops = &ops};
    self.process_id = (int)rp_sys_process_id();
    return &self;
}
