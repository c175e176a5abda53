/* The Linux observer: timers for running threads, /proc for blocked ones. */
#include "sampler/observer.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "base/sys.h"
#include "sampler/linux/descriptors.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/handler.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"

#define MAX_KEPT_FILE 128
#define SPARE_FILES 6          /* for the next window, and for a look into /proc */
#define MAX_RENAMED_PARKED 256 /* with more threads, a parked one's name is not read again */
#define MAX_HOLD_UP_NS (2 * RP_MS)
#define MAX_READINGS 3

static const char go_refusal[] =
    "This is a Go program, and Go's runtime owns SIGURG, so it was not sampled. Use runtime/pprof.";
static const char shared_table_refusal[] =
    "A sandbox refuses both close_range and unshare, so the sampler cannot keep its files apart "
    "from the program's, and did not start. Allow close_range.";
static const char no_proc_note[] =
    "/proc is not mounted for this process, so waits have no stacks, and only threads that "
    "librumprof-preload.so saw start are followed.";
static const char old_kernel_note[] = "Before Linux 5.10, or 5.16 on arm64, a CPU timer can "
                                      "interrupt a system call, so the program may see EINTR.";
static const char piped_note[] =
    "A sandbox refuses process_vm_readv, so memory is read through a pipe, which costs more.";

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
    rp_thread_hooks_forget_parent();
}

struct rp_observer *rp_observer_new(struct rp_recorder *recorder, bool is_on_host_thread,
                                    struct rp_totals *start)
{
    struct rp_observer *observer = rp_sys_map(sizeof *observer);
    if (!observer || !rp_queue_open()) {
        rp_sys_unmap(observer, sizeof *observer);
        return NULL;
    }
    observer->recorder = recorder;
    observer->plan = recorder->output.plan;
    observer->is_wrapped = is_wrapped;
    observer->period_ns = observer->plan->period_ns;
    observer->random = rp_random_seed();
    observer->unwinder.sites.memory = &observer->memory;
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
    *start = (struct rp_totals){.time_ns = rp_monotonic_ns()};
    rp_thread_hooks_prepare(is_wrapped);
    rp_thread_hooks_set_period(has_signal ? observer->period_ns : 0);
    if (is_on_host_thread)
        rp_thread_hooks_adopt_caller();
    else
        start->own_cpu_ns = observer->own_cpu_ns = rp_thread_cpu_ns(0);
    start->process_cpu_ns = rp_process_cpu_ns();
    if (is_on_host_thread)
        rp_thread_scan_read_first_clocks(&observer->scan);
    observer->scan.counted_ns = start->time_ns;
    return observer;
}

static void delete_announced_timer(void *context, const struct rp_event *event)
{
    (void)context;
    if (event->kind == RP_EVENT_BIRTH)
        rp_timer_delete(((const struct rp_life_event *)event)->timer);
}

void rp_observer_free(struct rp_observer *observer)
{
    rp_queue_close();
    for (int half = 0; half < 2; half++) {
        rp_queue_cut();
        rp_queue_visit(delete_announced_timer, NULL);
    }
    for (size_t i = 0; i < observer->table.used; i++)
        rp_timer_delete(observer->table.tasks[i].keys[RP_BY_TIMER]);
    rp_modules_free(observer->unwinder.modules);
    rp_sys_unmap(observer, sizeof *observer);
}

bool rp_observer_attach(struct rp_observer *observer)
{
    observer->own_id = (int)rp_syscall(SYS_gettid);
    observer->memory = (struct rp_memory){.task = observer->own_id};
    observer->own_folder = rp_procfs_open_self();
    observer->task_folder = observer->own_folder < 0
                                ? -1
                                : rp_sys_open(observer->own_folder, "..", O_RDONLY | O_DIRECTORY);
    if (observer->task_folder < 0)
        rp_recorder_note(observer->recorder, no_proc_note);
    observer->quirks = rp_quirks_of_this_kernel();
    if (observer->quirks.timers_interrupt_calls)
        rp_recorder_note(observer->recorder, old_kernel_note);
    struct rlimit files = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &files);
    observer->max_kept_file = (int)RP_MIN(files.rlim_cur, MAX_KEPT_FILE) - SPARE_FILES;

    if (!observer->unwinder.modules)
        observer->unwinder.modules = rp_modules_new(&observer->memory, &observer->roots);
    if (!observer->unwinder.modules)
        return false;
    observer->recorder->executable = rp_modules_executable(observer->unwinder.modules);
    return true;
}

void rp_observer_detach(struct rp_observer *observer)
{
    for (size_t i = 0; i < observer->table.used; i++)
        rp_task_close_file(&observer->table.tasks[i]);
    rp_sys_close(observer->own_folder);
    rp_sys_close(observer->task_folder);
    for (int i = 0; observer->memory.piped && i < 2; i++)
        rp_sys_close(observer->memory.pipe[i]);
    observer->earlier_own_cpu_ns = observer->own_cpu_ns;
}

void rp_observer_begin(struct rp_observer *observer)
{
    observer->now_ns = rp_monotonic_ns();
    rp_running_check_signal(observer);
    rp_running_drain(observer);
    rp_thread_scan_all(observer);
}

void rp_observer_secure_files(struct rp_observer *observer)
{
    rp_observer_begin(observer);
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = &observer->table.tasks[i];
        if (!rp_task_is_alive(task) || rp_task_open_file(observer, task) <= observer->max_kept_file)
            continue;
        rp_task_close_file(task);
        return;
    }
}

static void visit_busy(struct rp_observer *observer, bool observes, bool is_window_end)
{
    for (size_t slot = observer->table.busy_count; slot-- > 0;) {
        struct rp_task *task = rp_task_table_busy(&observer->table, slot);
        if (task->phase != RP_TASK_ACTIVE) {
            rp_task_reap(observer, task, is_window_end);
        } else if (!rp_task_read_clock(observer, task)) {
            continue;
        } else if (task->thread.cpu_ns == task->blocked_cpu_ns) {
            rp_task_stayed_quiet(observer, task);
        } else if (observes) {
            rp_running_observe(observer, task);
            rp_blocked_observe(observer, task);
            if (observer->now_ns >= task->name_due_ns)
                rp_task_refresh_name(observer, task);
        }
    }
}

void rp_observer_tick(struct rp_observer *observer, int64_t now_ns, double stretch)
{
    observer->now_ns = now_ns;
    int64_t period_ns = (int64_t)((double)observer->plan->period_ns * stretch);
    if (period_ns != observer->period_ns && !observer->is_signal_taken)
        rp_thread_hooks_set_period(period_ns);
    observer->period_ns = period_ns;
    observer->has_sample = observer->has_run = false;
    rp_running_drain(observer);
    visit_busy(observer, true, false);
    rp_thread_scan_tick(observer);
    /* Without the wrappers, a host can take the signal at any time. A sample shows it has not. */
    if (observer->has_run && !observer->has_sample && !observer->is_wrapped)
        rp_running_check_signal(observer);
}

void rp_observer_overslept(struct rp_observer *observer, int64_t since_ns, int64_t now_ns)
{
    observer->now_ns = now_ns;
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = &observer->table.tasks[i];
        int64_t cpu_ns = task->thread.cpu_ns;
        if (!rp_task_is_alive(task) || !rp_task_read_clock(observer, task) ||
            task->thread.cpu_ns == task->blocked_cpu_ns)
            continue;
        rp_task_activate(observer, task);
        int64_t ran_until_ns = RP_MIN(now_ns, since_ns + task->thread.cpu_ns - cpu_ns);
        rp_recorder_state(observer->recorder, &task->thread, ran_until_ns, RP_THREAD_UNOBSERVED,
                          NULL);
    }
}

static void refresh_names(struct rp_observer *observer)
{
    struct rp_task_table *table = &observer->table;
    bool includes_parked = table->count <= MAX_RENAMED_PARKED;
    for (size_t i = 0; i < (includes_parked ? table->used : table->busy_count); i++) {
        struct rp_task *task = includes_parked ? &table->tasks[i] : rp_task_table_busy(table, i);
        if (rp_task_is_alive(task))
            rp_task_refresh_name(observer, task);
    }
}

static struct rp_totals read_totals(struct rp_observer *observer, bool is_window_end)
{
    struct rp_totals totals;
    totals.own_cpu_ns = observer->own_cpu_ns = observer->earlier_own_cpu_ns + rp_thread_cpu_ns(0);
    totals.process_cpu_ns =
        is_window_end ? rp_process_cpu_ns() : rp_thread_scan_process_cpu_ns(observer);
    totals.time_ns = rp_monotonic_ns();
    return totals;
}

/*
 * What the host computes between the reading of its threads' clocks and of its own would count as
 * [unobserved] in this window, and again in the next. So a reading that was held up is repeated.
 */
static struct rp_totals read_all_clocks(struct rp_observer *observer)
{
    for (int attempt = 1;; attempt++) {
        /* A thread that has just gone missing has left its last word in the queue. */
        rp_running_drain(observer);
        int64_t own_ns = observer->earlier_own_cpu_ns + rp_thread_cpu_ns(0);
        int64_t began_ns = rp_monotonic_ns();
        visit_busy(observer, false, true);
        struct rp_totals totals = read_totals(observer, true);
        int64_t held_up_ns = totals.time_ns - began_ns - (totals.own_cpu_ns - own_ns);
        if (held_up_ns <= MAX_HOLD_UP_NS || attempt == MAX_READINGS)
            return totals;
    }
}

struct rp_totals rp_observer_settle(struct rp_observer *observer, enum rp_thoroughness how)
{
    bool is_window_end = how == RP_READ_ALL;
    if (is_window_end)
        refresh_names(observer);
    rp_running_check_signal(observer);
    if (observer->has_small_alternate_stack)
        rp_host_signal_shield_handlers();
    if (observer->memory.piped)
        rp_recorder_note(observer->recorder, piped_note);
    if (how != RP_JUST_TICKED) {
        observer->now_ns = rp_monotonic_ns();
        rp_running_drain(observer);
        if (is_window_end) {
            rp_thread_scan_all(observer);
            rp_queue_trim();
        }
        visit_busy(observer, false, false);
    }

    struct rp_totals totals =
        is_window_end ? read_all_clocks(observer) : read_totals(observer, false);
    for (size_t slot = 0; slot < observer->table.busy_count; slot++) {
        struct rp_task *task = rp_task_table_busy(&observer->table, slot);
        if (task->phase != RP_TASK_EXITED)
            rp_recorder_clock(observer->recorder, &task->thread, totals.time_ns);
    }
    return totals;
}

bool rp_observer_has_threads(const struct rp_observer *observer)
{
    /* Without /proc, there may be threads that were never heard of. */
    return observer->live_count > 0 || observer->table.used == 0;
}
