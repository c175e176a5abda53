/* The stub's life: load, fork and exit, and the ways in which it steps aside. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/linux/elf_note.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "flags/flags.h"
#include "sampler/linux/handler.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/life_event.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"
#include "sampler/os.h"
#include "sdk/preload/wrappers.h"
#include "sdk/settings/settings.h"
#include "sdk/stub/stub.h"
#include "sdk/stub/weak.h"

#pragma weak rumprof_preload_interface

struct rp_stub_process *rp_stub;

/* A forked child inherits all of these. */
static _Atomic bool has_started, is_awake, has_older_threads;
static _Atomic enum rp_stub_state state_of_forks;
static _Atomic int64_t period_of_forks_ns;
static _Atomic int entered_count;
static struct rp_observer_address address;
static struct rp_hello hello;
static size_t settings_size;
static uint64_t first_generation; /* the loader's. It never moves under another C library */

/* A librumprof that is too old to dismiss the stub takes it for an active copy of itself. */
__attribute__((used)) _Atomic int32_t rp_stub_is_active;
__attribute__((used)) void rp_stub_dismiss(bool is_consent_denied);
RP_NOTE_DEFINE(RP_NOTE_ACTIVE_FLAG, rp_stub_is_active);
RP_NOTE_DEFINE(RP_NOTE_DISMISS_STUB, rp_stub_dismiss);

bool rp_stub_enter(void)
{
    entered_count++;
    if (is_awake)
        return true;
    entered_count--;
    return false;
}

void rp_stub_leave(void)
{
    entered_count--;
}

bool rp_stub_is_awake(void)
{
    return is_awake || !has_started;
}

struct rp_stub_page *rp_stub_live_page(void)
{
    struct rp_stub_page *page = rp_stub ? rp_stub->page : NULL;
    return page && page->state <= RP_STUB_SIGNAL_TAKEN ? page : NULL;
}

bool rp_stub_is_own_process(void)
{
    return rp_stub_live_page() && rp_stub->id == (int)rp_sys_process_id();
}

static bool is_running(void)
{
    return rp_stub_live_page();
}

static bool follows_threads(void)
{
    return RP_HAS_THREAD_LIBRARY && is_running();
}

/* Sampling goes on, since other destructors may yet take long. */
static bool report_end(void)
{
    if (!is_running() || rp_stub->vfork_thread == (uintptr_t)pthread_self() || !rp_stub_enter())
        return true;
    if (rp_stub_is_own_process()) {
        uint64_t mask = rp_signals_block_all();
        rp_stub_report_clocks();
        rp_stub->page->end_cpu_ns = rp_process_cpu_ns();
        rp_stub->page->end_ns = rp_monotonic_ns();
        rp_signals_set_mask(mask);
    }
    rp_stub_leave();
    return true;
}

static void retake_signal(void)
{
    uint64_t mask = rp_signals_block_all();
    uint32_t taken = RP_STUB_SIGNAL_TAKEN;
    if (rp_handler_install_own(rp_stub_handle_signal, true) &&
        atomic_compare_exchange_strong(&rp_stub->page->state, &taken, RP_STUB_SAMPLES)) {
        rp_stub_create_all_timers(rp_stub->page);
        mask = rp_mask_with_stand_in(mask);
    }
    rp_signals_set_mask(mask);
    rp_after_mask_change();
}

bool rp_stub_lend_signal(int signal)
{
    if (signal != RP_SIGNAL || !rp_stub_enter())
        return false;
    if (!rp_stub_is_own_process()) {
        rp_stub_leave();
        return false;
    }
    rp_thread_hooks_yield_signal();
    rp_host_signal_restore_action();
    return true;
}

void rp_stub_reclaim_signal(void)
{
    retake_signal();
    rp_stub_leave();
}

/* The host replaces the handler that could not share the signal, and perhaps the new one can. */
static bool exchange_taken_action(const struct sigaction *action, struct sigaction *old)
{
    if (!rp_stub_is_own_process())
        return false;
    rp_thread_hooks_yield_signal();
    if (rp_libc_sigaction(RP_SIGNAL, action, old) != 0)
        return false;
    retake_signal();
    return true;
}

static bool exchange_action(const struct sigaction *action, struct sigaction *old)
{
    if (!rp_stub_enter())
        return false;
    bool is_done =
        rp_host_signal_exchange(action, old) || (action && exchange_taken_action(action, old));
    rp_stub_leave();
    return is_done;
}

/* With no thread and no file, a change of user or namespace needs nothing of the stub. */
static void secure_no_files(void)
{
}

static bool has_one_set_of_privileges(void)
{
    return true;
}

static bool never_pause(const char *note)
{
    (void)note;
    return false;
}

static const struct rp_preload_interface for_wrappers = {
    .stop = report_end,
    .is_running = follows_threads,
    .thread_began = rp_stub_thread_began,
    .guard = rp_stack_bounds_guard,
    .signal = RP_SIGNAL,
    .stand_in_signal = RP_STAND_IN_SIGNAL,
    .is_small_stack = rp_host_signal_is_small_stack,
    .exchange_action = exchange_action,
    .secure_files = secure_no_files,
    .shares_privileges = has_one_set_of_privileges,
    .pause = never_pause,
};

void rp_after_action_change(int signal)
{
    if (!is_running() || !rp_stub_enter())
        return;
    rp_host_signal_follow(signal);
    rp_spare_renew_handler();
    rp_stub_leave();
}

static bool send_hello(int connection, uint32_t state, int memory)
{
    hello.state = state;
    hello.process_id = (int32_t)rp_sys_process_id();
    hello.thread_cpu_ns = rp_thread_cpu_ns(0);
    hello.process_cpu_ns = rp_process_cpu_ns();
    hello.time_ns = rp_monotonic_ns();
    return rp_stub_send(connection, &hello, settings_size, memory);
}

/* Returns the signal mask to go on with. */
static uint64_t share_page(int connection, struct rp_stub_peer observer, uint64_t mask)
{
    struct rp_stub_page *page;
    int memory = rp_stub ? rp_stub_page_open(&page) : -1;
    if (memory < 0) {
        send_hello(connection, RP_STUB_NO_MEMORY, -1);
        return mask;
    }
    page->period_ns = period_of_forks_ns;
    rp_stub_describe_executable(&page->executable);
    if (!rp_handler_install_own(rp_stub_handle_signal, true))
        page->state = RP_STUB_SIGNAL_TAKEN;
    rp_wrappers_serve(&for_wrappers);
    bool is_heard = send_hello(connection, page->state, memory);
    struct rp_sys_status status;
    rp_sys_stat(memory, "", &status);
    rp_stub->memfd_device = status.device;
    rp_sys_close(memory);
    if (!is_heard) {
        rp_stub_page_discard(page);
        return mask;
    }
    rp_stub->observer_id = observer.id;
    rp_stub->awaited_proof = observer.is_known ? 0 : rp_observer_proof(&address);
    rp_stub->page = page;
    return rp_stub_announce(page, 0, rp_main_stack_bounds(), mask);
}

static void greet(enum rp_stub_state state, bool is_fork)
{
    uint64_t mask = rp_signals_block_all();
    if (rp_stub)
        rp_stub->id = (int)rp_sys_process_id();
    struct rp_stub_peer observer = {0};
    int connection = rp_stub_connect(&address, NULL, 0, &observer);
    if (connection >= 0) {
        /* Under Yama, only an ancestor may otherwise read this process. */
        if (observer.is_known && observer.id > 0 && state < RP_STUB_UNWANTED)
            rp_syscall(SYS_prctl, PR_SET_PTRACER, observer.id);
        hello.is_fork = is_fork;
        if (state == RP_STUB_SAMPLES)
            mask = share_page(connection, observer, mask);
        else
            send_hello(connection, state, -1);
        rp_sys_close(connection);
    }
    rp_signals_set_mask(mask);
}

/* The child cannot read the page. */
static void before_fork(void)
{
    const struct rp_stub_page *page = rp_stub_live_page();
    if (page)
        period_of_forks_ns = page->period_ns;
}

static void after_fork_in_child(void)
{
    entered_count = 0;
    if (!rp_stub_enter())
        return;
    if (rp_profiler == &for_wrappers)
        rp_host_signal_forget_parent();
    rp_spare_restore_action();
    if (state_of_forks == RP_STUB_SAMPLES && period_of_forks_ns < 0)
        state_of_forks = RP_STUB_UNWANTED;
    greet(state_of_forks, true);
    rp_stub_leave();
}

void rp_stub_stop(enum rp_stub_state why)
{
    struct rp_stub_page *page = rp_stub ? rp_stub->page : NULL;
    state_of_forks = RP_MIN(RP_MAX(state_of_forks, why), RP_STUB_SDK_RULES);
    if (!page)
        return;
    /* The states stand in the order of their strength. */
    uint32_t state = page->state;
    while (state < why && !atomic_compare_exchange_weak(&page->state, &state, why)) {
    }
    rp_stub_delete_all_timers();
}

/* A vfork child has no timers, and the memory that it sees is its parent's. */
static bool is_vfork_child(void)
{
    return rp_stub && rp_stub->id != 0 && rp_stub->id != (int)rp_sys_process_id();
}

static void withdraw(enum rp_stub_state why)
{
    uint64_t mask = rp_signals_block_all();
    bool has_signal = rp_profiler == &for_wrappers;
    if (has_signal)
        rp_profiler = NULL;
    rp_stub_stop(why);
    /* Without a page, the count may be of a parent's threads. */
    int64_t deadline_ns = rp_stub && rp_stub->page ? rp_monotonic_ns() + RP_STUB_PATIENCE_NS : 0;
    while (entered_count > 0 && rp_monotonic_ns() < deadline_ns)
        rp_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * RP_US}, NULL);
    rp_spare_restore_action();
    rp_signals_set_mask(mask);
    if (has_signal) {
        rp_wrappers_restore_masks();
        rp_host_signal_restore_action();
    }
}

void rp_stub_fall_silent(void)
{
    if (!atomic_exchange(&has_started, true) || !is_awake)
        return;
    if (is_vfork_child()) {
        rp_stub->vfork_thread = (uintptr_t)pthread_self();
        return;
    }
    is_awake = false;
    withdraw(RP_STUB_SANDBOXED);
}

void rp_stub_dismiss(bool is_consent_denied)
{
    enum rp_stub_state why = is_consent_denied ? RP_STUB_SDK_DENIES : RP_STUB_SDK_RULES;
    struct rp_stub_page *page = rp_stub ? rp_stub->page : NULL;
    bool was_active = atomic_exchange(&rp_stub_is_active, 0);
    if (!has_started)
        state_of_forks = RP_STUB_SDK_RULES;
    if (!was_active)
        return;
    if (is_awake) {
        withdraw(why);
        if (!page)
            greet(why, false);
    } else if (page) {
        page->state = why;
    }
}

static bool has_opted_out(void)
{
    const char *text = rp_stub_variable(RP_ENABLED_VARIABLE);
    bool is_on = true;
    return text && rp_flag_parse_switch(text, &is_on) && !is_on;
}

static bool is_switched_off(void)
{
    struct rp_stub_peer peer;
    int connection = rp_stub_connect(&address, hello.settings, settings_size, &peer);
    rp_sys_close(connection);
    return connection >= 0 && peer.is_known;
}

static enum rp_stub_state first_state(void)
{
    if (state_of_forks == RP_STUB_SDK_RULES)
        return RP_STUB_SDK_RULES;
    if (has_opted_out())
        return RP_STUB_UNWANTED;
    rp_stub_is_active = 1;
    if (is_switched_off())
        return RP_STUB_KILLED_AT_START;
    if (rp_stub_modules_prepare())
        return RP_STUB_SIGNAL_TAKEN;
    rp_stack_bounds_prepare();
    rp_stub_timers_prepare();
    return RP_STUB_SAMPLES;
}

/* Otherwise reading the clock raises SIGSEGV. The setting outlasts exec. */
static bool may_read_counter(void)
{
    int setting = PR_TSC_ENABLE;
    rp_syscall(SYS_prctl, PR_GET_TSC, &setting);
    return setting == PR_TSC_ENABLE;
}

static void start(void)
{
    if (getauxval(AT_SECURE) ||
        !rp_observer_address_parse(rp_stub_variable(RP_OBSERVER_VARIABLE), &address) ||
        address.filter_count == RP_UNKNOWN_FILTERS ||
        rp_stub_count_filters(hello.settings, sizeof hello.settings) > address.filter_count ||
        !may_read_counter())
        return;
    rp_libc_prepare_stub(RP_NEXT(sigaction));
    if (rp_stub_has_terminal(hello.settings, sizeof hello.settings))
        rp_spare_note_terminal();
    hello.version = RP_HELLO_VERSION;
    memcpy(hello.token, address.token, RP_SHOWN_TOKEN_SIZE);
    settings_size = rp_stub_read_settings(&hello);
    period_of_forks_ns = address.period_ns;
    first_generation = rp_libc_loader_generation();
    rp_stub = rp_os_map_per_process(sizeof *rp_stub);
    state_of_forks = first_state();
    rp_libc_follow_forks(before_fork, after_fork_in_child);
    is_awake = true;
    greet(state_of_forks, false);
    if (has_older_threads && is_running() && rp_stub_enter()) {
        rp_stub_arm_older_threads();
        rp_stub_leave();
    }
}

/* Whether librumprof-preload.so stands before the stub, or after it. */
static bool has_other_wrappers(void)
{
    static const char name[] = "rumprof_preload_is_loaded";
    return dlsym(RTLD_DEFAULT, name) != &rp_wrappers_mark || rp_find_next(name);
}

__attribute__((constructor)) static void load(void)
{
    static _Atomic bool is_loaded;
    if (atomic_exchange(&is_loaded, true))
        return;
    int saved_errno = errno;
    rp_wrappers_prepare();
    rp_stub_wrappers_prepare();
    if (rumprof_preload_interface) {
        state_of_forks = RP_STUB_SDK_RULES;
        if (!has_other_wrappers())
            rp_wrappers_start(rumprof_preload_interface());
    }
    if (!atomic_exchange(&has_started, true))
        start();
    errno = saved_errno;
}

/* Other libraries' constructors run before ours. Those of the ones that we call have to. */
static void load_early(void)
{
    static _Atomic bool has_tried;
    if (!has_started && !rumprof_preload_interface && environ &&
        !atomic_exchange(&has_tried, true) && rp_stub_calls_only_glibc())
        load();
}

/* As it was at load. The environment may be changing on another thread. */
static const char *spool_setting(void)
{
    static const char name[] = "RUMPROF_SPOOL=";
    for (size_t at = 0; at < settings_size; at += strlen(hello.settings + at) + 1)
        if (strncmp(hello.settings + at, name, sizeof name - 1) == 0)
            return hello.settings + at + sizeof name - 1;
    return NULL;
}

static void offer_if_new(const void *code)
{
    const struct rp_stub_page *page = rp_stub_live_page();
    if (!page || page->period_ns <= 0 || rp_libc_loader_generation() == first_generation)
        return;
    const char *path = rp_libc_path_at(code);
    if (!path || !rp_stub_enter())
        return;
    uint64_t mask = rp_signals_block_all();
    struct rp_stub_peer observer = {0};
    int file = rp_stub_open_new_file(path, spool_setting());
    int connection = file < 0 ? -1 : rp_stub_connect(&address, NULL, 0, &observer);
    if (connection >= 0 && observer.is_known)
        send_hello(connection, RP_HELLO_OFFERS_FILE, file);
    rp_sys_close(connection);
    rp_sys_close(file);
    rp_signals_set_mask(mask);
    rp_stub_leave();
}

/* gprof's hook, which each library's start-up code calls just before its constructors. */
void __gmon_start__(void);
RP_EXPORT void __gmon_start__(void)
{
    load_early();
    offer_if_new(__builtin_return_address(0));
}

void rp_before_new_thread(void)
{
    load_early();
    if (!has_started)
        has_older_threads = true;
}

__attribute__((destructor)) static void unload(void)
{
    report_end();
}
