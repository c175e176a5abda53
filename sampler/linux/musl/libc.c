/* Only this folder knows musl's private symbols and layouts. Parts run in the signal handler. */
#include "sampler/linux/libc.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

#include "base/clock.h"
#include "base/linux/futex.h"
#include "base/macros.h"
#include "sampler/code.h"
#include "sampler/linux/musl/heir.h"

#define SMALLEST_PAGE (4 * RP_KIB)
/* How far from their landmarks the functions that begin a stack lie, with room to spare. */
#define MAIN_START_REACH 256
#define THREAD_START_REACH (2 * RP_KIB)
#define MAX_BYTES_TO_EXIT 10 /* a move of the result, and the call */

/* A static program has no loader, and so none of this. */
extern struct r_debug *loader_state __asm__("_dl_debug_addr")
    __attribute__((weak, visibility("default")));
int start_main(void) __asm__("__libc_start_main");

static rp_sigaction_function *real_sigaction = sigaction;
static uint64_t start_main_address, exit_address, thread_exit_address;

/* Past any wrapper, and any entry of a PLT. In a static program, `linked` is musl's own. */
static void *find_own(void *libc, const char *name, void *linked)
{
    void *own = libc ? dlsym(libc, name) : NULL;
    return own ? own : linked;
}

/* musl never unloads a library, so this one needs no keeping. */
void rp_libc_prepare(void)
{
    /* Under any name of its file, musl takes this one to mean itself. */
    void *libc = &loader_state ? dlopen("libc.so", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    real_sigaction = find_own(libc, "sigaction", sigaction);
    rp_monotonic_use(find_own(libc, "clock_gettime", clock_gettime));
    start_main_address = (uint64_t)find_own(libc, "__libc_start_main", start_main);
    exit_address = (uint64_t)find_own(libc, "exit", exit);
    thread_exit_address = (uint64_t)find_own(libc, "pthread_exit", pthread_exit);
    rp_heir_prepare();
}

/* musl's loader runs nothing of a library's before its constructors. */
void rp_libc_keep_load_hook(void)
{
}

uint64_t rp_libc_loader_state(void)
{
    return &loader_state ? (uint64_t)loader_state : 0;
}

uint64_t rp_libc_loader_base(void)
{
    return &loader_state ? loader_state->r_ldbase : 0;
}

/* No library ever takes another's place. */
uint64_t rp_libc_loader_generation(void)
{
    return 0;
}

/*
 * musl has no tables to mark them. Its roots are exit(main(...)) and pthread_exit(routine(...)),
 * in static functions that are compiled together with __libc_start_main and pthread_exit.
 */
bool rp_libc_is_root(struct rp_memory *memory, uint64_t return_address)
{
    uint64_t ending =
        return_address + MAIN_START_REACH - start_main_address < UINT64_C(2) * MAIN_START_REACH
            ? exit_address
        : return_address - thread_exit_address < THREAD_START_REACH ? thread_exit_address
                                                                    : 0;
    for (uint64_t size = 1; ending != 0 && size <= MAX_BYTES_TO_EXIT; size++)
        if (rp_arch_call_before(memory, return_address + size).target == ending)
            return true;
    return false;
}

/* A thread's block is its guard, its stack, and then its thread-local storage and descriptor. */
uint64_t rp_libc_stack_top(void)
{
    return (uint64_t)pthread_self();
}

uint64_t rp_libc_stack_bottom(size_t stack_size)
{
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t guard_size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
        pthread_attr_getstack(&attributes, &bottom, &stack_size) != 0 ||
        pthread_attr_getguardsize(&attributes, &guard_size) != 0)
        return UINT64_MAX;
    /* A stack of the host's own has no guard, and its descriptor may lie beyond a hole. */
    uint64_t distance = rp_libc_stack_top() - ((uint64_t)bottom + stack_size);
    return guard_size > 0 || distance < SMALLEST_PAGE ? (uint64_t)bottom : UINT64_MAX;
}

/* musl adds the thread-local storage to the size that was asked for. */
size_t rp_libc_stack_overhead(void)
{
    return 0;
}

int rp_libc_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return real_sigaction(signal, action, old);
}

/* pthread_mutex_t and mtx_t. A thread keeps those that it owns in a list, by their `next`. */
struct mutex {
    uint32_t type, word, waiters, unused[2], count;
    uint64_t previous, next;
};

/* The bits of its type. Without any of the first, the word holds EBUSY and not an owner. */
enum { RECORDS_OWNER = 15, SHARED = 128 };

bool rp_libc_may_await_lock(struct rp_futex_wait wait)
{
    return wait.value & RP_FUTEX_WAITERS;
}

/* Only a mutex that its owner's list leads to has a holder. A rwlock does not record its writer. */
struct rp_lock_owner rp_libc_lock_owner(struct rp_memory *memory, struct rp_futex_wait wait)
{
    struct mutex mutex;
    uint64_t start = wait.address - offsetof(struct mutex, word), link;
    bool is_owned = start % _Alignof(struct mutex) == 0 &&
                    rp_memory_read_all(memory, start, &mutex, sizeof mutex) &&
                    (mutex.type & RECORDS_OWNER) && !(mutex.type & ~(RECORDS_OWNER | SHARED)) &&
                    rp_memory_read_all(memory, mutex.previous, &link, sizeof link) &&
                    link == start + offsetof(struct mutex, next);
    return (struct rp_lock_owner){is_owned ? mutex.word & RP_FUTEX_TID_MASK : 0, is_owned};
}

/* Before 1.2.2, musl's header has no name for the field. */
void rp_libc_set_signalled_thread(struct sigevent *event, int task)
{
    *(int *)((char *)event + offsetof(struct sigevent, sigev_notify) + sizeof(int)) = task;
}
