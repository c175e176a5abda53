#include "sampler/os.h"

#include <errno.h>
#include <mach/mach.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/darwin/call.h"
#include "base/darwin/descriptors.h"
#include "base/darwin/images.h"
#include "base/macros.h"
#include "base/sys.h"

#define STACK_SIZE (256 * RP_KIB)
#define THREAD_END_PATIENCE_NS RP_SECOND
#define MAX_REGIONS 8
#define MAX_SLEEPERS 8
#define POLL_NS RP_MS

/* Apple's public calls tell only the main thread itself that it is that thread. */
static _Atomic uint64_t main_thread_id;

static bool (*thread_body)(void);
/* A right to the sampler's thread, until someone has seen that thread end. */
static _Atomic thread_t thread_port;

static struct region {
    void *_Atomic pages;
    size_t size;
} regions[MAX_REGIONS];
static _Atomic unsigned region_count;

/* Waiting on an address is public only from macOS 14.4, and a condition is not signal-safe. */
static struct sleeper {
    _Atomic uint32_t *_Atomic word; /* NULL while it is free */
    _Atomic semaphore_t semaphore;  /* made at its first use, and kept */
} sleepers[MAX_SLEEPERS];

static void note_main_thread(void)
{
    if (pthread_main_np() == 1)
        main_thread_id = rp_os_thread_id();
}

/* A child has none of its parent's ports, and Darwin cannot be asked to wipe pages for it. */
static void forget_parent(void)
{
    main_thread_id = rp_os_thread_id();
    thread_port = MACH_PORT_NULL;
    memset(sleepers, 0, sizeof sleepers);
    for (int i = 0; i < MAX_REGIONS; i++)
        if (regions[i].pages)
            memset(regions[i].pages, 0, regions[i].size);
}

static void register_handlers(void)
{
    rp_descriptors_follow_forks();
    pthread_atfork(NULL, NULL, forget_parent);
}

/* A child runs its handlers in this order, so these come before the one that starts its sampler. */
static void follow_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
}

void *rp_os_map_per_process(size_t size)
{
    follow_forks();
    unsigned index = region_count++;
    if (index >= MAX_REGIONS)
        return NULL;
    void *pages = rp_sys_map_inherited(size);
    regions[index].size = size;
    regions[index].pages = pages;
    return pages;
}

uint64_t rp_os_main_thread_id(void)
{
    note_main_thread();
    return main_thread_id;
}

uint64_t rp_os_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return id;
}

void rp_os_prepare_library(void)
{
    /* An exiting thread or a forked child may enter this code after dlclose. */
    rp_images_keep_own();
    note_main_thread();
    follow_forks();
}

bool rp_os_is_last_thread(void)
{
    thread_act_array_t threads;
    mach_msg_type_number_t count;
    if (task_threads(mach_task_self(), &threads, &count) != KERN_SUCCESS)
        return false;
    for (mach_msg_type_number_t i = 0; i < count; i++)
        mach_port_deallocate(mach_task_self(), threads[i]);
    vm_deallocate(mach_task_self(), (vm_address_t)threads, count * sizeof *threads);
    return count == 1;
}

static void pause_for(int64_t time_ns)
{
    RP_CALL(nanosleep(&(struct timespec){0, time_ns}, NULL));
}

static struct sleeper *take_sleeper(_Atomic uint32_t *word)
{
    for (struct sleeper *sleeper = sleepers; sleeper < sleepers + MAX_SLEEPERS; sleeper++) {
        _Atomic uint32_t *none = NULL;
        if (!atomic_compare_exchange_strong(&sleeper->word, &none, word))
            continue;
        semaphore_t made;
        if (!sleeper->semaphore &&
            semaphore_create(mach_task_self(), &made, SYNC_POLICY_FIFO, 0) == KERN_SUCCESS)
            sleeper->semaphore = made;
        return sleeper;
    }
    return NULL;
}

/* A signal that comes too late for one sleeper makes the next return early, which is allowed. */
void rp_os_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns)
{
    struct sleeper *sleeper = take_sleeper(word);
    mach_timespec_t timeout = {(unsigned)RP_MIN(timeout_ns / RP_SECOND, INT32_MAX),
                               (clock_res_t)(timeout_ns % RP_SECOND)};
    if (*word == value) {
        kern_return_t result = sleeper && sleeper->semaphore
                                   ? semaphore_timedwait(sleeper->semaphore, timeout)
                                   : KERN_FAILURE;
        if (result != KERN_SUCCESS && result != KERN_OPERATION_TIMED_OUT && result != KERN_ABORTED)
            pause_for(RP_MIN(timeout_ns, POLL_NS));
    }
    if (sleeper)
        sleeper->word = NULL;
}

void rp_os_wake(_Atomic uint32_t *word)
{
    for (struct sleeper *sleeper = sleepers; sleeper < sleepers + MAX_SLEEPERS; sleeper++)
        if (sleeper->word == word && sleeper->semaphore)
            semaphore_signal(sleeper->semaphore);
}

static void replace_thread_port(thread_t port)
{
    thread_t old = atomic_exchange(&thread_port, port);
    if (old != MACH_PORT_NULL)
        mach_port_deallocate(mach_task_self(), old);
}

/* If this is the last thread to end, libpthread calls exit(0) on it, as it would on the host's. */
static void *run_thread(void *unused)
{
    pthread_setname_np("rumprof");
    replace_thread_port(mach_thread_self());
    thread_body();
    return unused;
}

int rp_os_start_thread(bool (*body)(void))
{
    note_main_thread();
    thread_body = body;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* Whatever delays this thread also delays the one that it holds suspended. */
    pthread_attr_set_qos_class_np(&attributes, QOS_CLASS_USER_INTERACTIVE, 0);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, run_thread, NULL);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -result;
}

static bool is_alive(thread_t thread)
{
    thread_basic_info_data_t info;
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    return thread_info(thread, THREAD_BASIC_INFO, (thread_info_t)&info, &count) == KERN_SUCCESS;
}

void rp_os_await_thread_end(void)
{
    thread_t thread = atomic_exchange(&thread_port, MACH_PORT_NULL);
    if (thread == MACH_PORT_NULL)
        return;
    int64_t deadline_ns = rp_monotonic_ns() + THREAD_END_PATIENCE_NS;
    while (is_alive(thread) && rp_monotonic_ns() < deadline_ns)
        pause_for(10 * RP_US);
    mach_port_deallocate(mach_task_self(), thread);
}

/* A thread's privileges are its process's. */
bool rp_os_shares_privileges(void)
{
    return true;
}

/* base/darwin refuses a write that would raise SIGXFSZ. */
bool rp_os_may_write_here(void)
{
    return true;
}
