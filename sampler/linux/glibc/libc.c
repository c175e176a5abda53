/* Only this folder knows glibc's private symbols and layouts. Parts run in the signal handler. */
#include "sampler/linux/libc.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/linux/futex.h"
#include "base/macros.h"
#include "linux_context.h"

#define MAX_LOADER_WORDS 12
#define DESCRIPTOR_SIZE (8 * RP_KIB) /* with room to spare */

static const volatile uint64_t *loader_words[MAX_LOADER_WORDS];
static size_t loader_word_count;
static size_t size_above_top = DESCRIPTOR_SIZE, modules_storage_size;
static _Atomic unsigned *thread_count;

/* glibc's second name for sigaction. librumprof does not link or load without it. */
int unwrapped_sigaction(int signal, const struct sigaction *action,
                        struct sigaction *old) __asm__("__sigaction");
static rp_sigaction_function *real_sigaction = unwrapped_sigaction;

/* A failure must not show in the host's next dlerror. */
static void *find_private(const char *name)
{
    void *address = dlvsym(RTLD_DEFAULT, name, "GLIBC_PRIVATE");
    if (!address)
        dlerror();
    return address;
}

/* A signal or an exiting thread may enter this code after dlclose, also as part of a plugin. */
static void keep_library_loaded(void)
{
    Dl_info info;
    struct link_map *library = NULL;
    /* The shared library is linked so that it stays, and the executable has no name here. */
    if (dladdr1(&thread_count, &info, (void **)&library, RTLD_DL_LINKMAP) && library->l_name[0] &&
        !strstr(library->l_name, "librumprof.so"))
        dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* If this fails, the handler reads the clock through any wrapper that the host has. */
static void use_unwrapped_clock(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    void *read = libc ? dlsym(libc, "clock_gettime") : NULL;
    if (read)
        rp_monotonic_use(read);
}

struct words {
    const uint64_t *start;
    size_t count;
};

/* Under the loader's lock, so the counts stand still. */
static int match_loader_words(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct words *state = context;
    for (size_t i = 0; i < state->count && loader_word_count < MAX_LOADER_WORDS; i++)
        if (state->start[i] == info->dlpi_adds ||
            state->start[i] == info->dlpi_adds - info->dlpi_subs)
            loader_words[loader_word_count++] = &state->start[i];
    return 1;
}

/*
 * dl_iterate_phdr reports two counts, but only under a lock. They live somewhere in the loader's
 * private state, so every word there that has either value is watched: a stray one does no harm.
 * If this fails, a sample may be named after a library that has just replaced the one it ran in.
 */
static void find_loader_counts(void)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *start = find_private("_rtld_global");
    if (start && dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        dl_iterate_phdr(match_loader_words,
                        &(struct words){start, symbol->st_size / sizeof(uint64_t)});
}

/*
 * What glibc sets aside in every stack's block. If this fails, the result is too much for any
 * stack. No bottom is then known, and the handler copies new threads' stacks with a system call.
 */
static size_t static_storage_size(void)
{
    size_t size = SIZE_MAX / 2, alignment = 0;
    void (*ask)(size_t *, size_t *) = find_private("_dl_get_tls_static_info");
    if (ask)
        ask(&size, &alignment);
    return size + 2 * alignment;
}

static int add_module_storage(struct dl_phdr_info *module, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

static void prepare_for_handler(void)
{
    find_loader_counts();
    if (RP_THREAD_STORAGE_IS_ABOVE_DESCRIPTOR)
        size_above_top = DESCRIPTOR_SIZE + static_storage_size();
}

void rp_libc_prepare_stub(rp_sigaction_function *next_sigaction)
{
    if (!real_sigaction) {
        real_sigaction = next_sigaction;
        size_above_top = SIZE_MAX;
        return;
    }
    /* Not through dlopen, which allocates. */
    void *read = find_private("__clock_gettime");
    if (read)
        rp_monotonic_use(read);
    prepare_for_handler();
}

void rp_libc_prepare(void)
{
    keep_library_loaded();
    use_unwrapped_clock();
    prepare_for_handler();
    dl_iterate_phdr(add_module_storage, &modules_storage_size);
    thread_count = find_private("__nptl_nthreads");
}

uint64_t rp_libc_loader_state(void)
{
    return (uint64_t)&_r_debug;
}

uint64_t rp_libc_loader_base(void)
{
    return _r_debug.r_ldbase;
}

uint64_t rp_libc_loader_generation(void)
{
    /* The counts vouch for what was read before them. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t generation = 0;
    for (size_t i = 0; i < loader_word_count; i++)
        generation = generation * 1000003 + *loader_words[i];
    return generation;
}

const char *rp_libc_path_at(const void *code)
{
    Dl_info info;
    struct link_map *library = NULL;
    return dladdr1(code, &info, (void **)&library, RTLD_DL_LINKMAP) && library->l_name[0]
               ? library->l_name
               : NULL;
}

/* glibc's tables mark its roots. */
bool rp_libc_is_root(struct rp_memory *memory, uint64_t return_address)
{
    (void)memory, (void)return_address;
    return false;
}

/* A thread's block is its guard, its stack, and then its thread-local storage and descriptor. */
uint64_t rp_libc_stack_top(void)
{
    return (uint64_t)pthread_self();
}

uint64_t rp_libc_stack_bottom(size_t stack_size)
{
    return stack_size > size_above_top ? rp_libc_stack_top() + size_above_top - stack_size
                                       : UINT64_MAX;
}

size_t rp_libc_stack_overhead(void)
{
    return modules_storage_size;
}

/*
 * The thread that takes glibc's count to zero calls exit, and needs the host's descriptors to flush
 * its output. If the count was not found, a host whose threads all end by pthread_exit still ends,
 * but never calls exit: its exit handlers do not run, and its buffered output is lost.
 */
void rp_libc_uncount_thread(void)
{
    if (thread_count)
        --*thread_count;
}

bool rp_libc_has_helper_thread(void)
{
    return false;
}

bool rp_libc_has_seen_host_end(void)
{
    return false;
}

bool rp_libc_recount_thread(bool is_awaited)
{
    /* At a count of zero the host's last thread is in exit, and glibc would run it here again. */
    if (!is_awaited || (thread_count && *thread_count == 0))
        return false;
    if (thread_count)
        ++*thread_count;
    return true;
}

int rp_libc_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return real_sigaction(signal, action, old);
}

int register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                    void *library) __asm__("__register_atfork");

void rp_libc_follow_forks(void (*prepare)(void), void (*child)(void))
{
    /* glibc's pthread_atfork is in a static archive, which the stub does not link. */
    if (real_sigaction == unwrapped_sigaction)
        register_atfork(prepare, NULL, child, NULL);
    else
        pthread_atfork(prepare, NULL, child);
}

/* The bits of a mutex's __kind, of a priority-protecting one's word, and of a rwlock's words. */
enum { TYPE = 3, ROBUST = 16, PROTECTS = 64, SHARED_OR_ELIDED = 128 | 256 | 512 };
enum { CEILING_SHIFT = 19, CONTENDED = 2 };
enum { WRITE_LOCKED = 3, AWAITED_BY_MANY = 3 };

static uint32_t without_ceiling(uint32_t word)
{
    return word % (1u << CEILING_SHIFT);
}

bool rp_libc_may_await_lock(struct rp_futex_wait wait)
{
    return wait.value == AWAITED_BY_MANY || wait.value & RP_FUTEX_WAITERS ||
           without_ceiling(wait.value) == CONTENDED;
}

static struct rp_lock_owner mutex_owner(struct rp_memory *memory, struct rp_futex_wait wait)
{
    struct __pthread_mutex_s mutex;
    struct rp_lock_owner none = {0};
    if (wait.address % _Alignof(pthread_mutex_t) != 0 ||
        !rp_memory_read_all(memory, wait.address, &mutex, sizeof mutex))
        return none;
    uint32_t word = (uint32_t)mutex.__lock, owner = (uint32_t)mutex.__owner;
    int protocol = mutex.__kind & ~(TYPE | SHARED_OR_ELIDED);
    /* A robust one's owner is INT_MAX while it repairs what a dead one left. */
    if (protocol == ROBUST && wait.value & RP_FUTEX_WAITERS)
        return owner != 0 && (owner == (word & RP_FUTEX_TID_MASK) || owner == INT_MAX)
                   ? (struct rp_lock_owner){word & RP_FUTEX_TID_MASK, true}
                   : none;
    bool has_ceiling = word >> CEILING_SHIFT != 0;
    bool is_recursive = (mutex.__kind & TYPE) == PTHREAD_MUTEX_RECURSIVE;
    if (protocol != (has_ceiling ? PROTECTS : 0) || without_ceiling(wait.value) != CONTENDED ||
        without_ceiling(word) - 1 >= CONTENDED || mutex.__nusers == 0 ||
        (is_recursive ? mutex.__count == 0 : mutex.__count > has_ceiling))
        return none;
    return (struct rp_lock_owner){owner, has_ceiling};
}

/* Readers wait on one word and writers on the next, so the alignment tells where the lock begins.
 */
static uint32_t writer_of(struct rp_memory *memory, uint64_t address)
{
    struct __pthread_rwlock_arch_t lock;
    uint64_t start = address - address % _Alignof(pthread_rwlock_t) -
                     offsetof(struct __pthread_rwlock_arch_t, __wrphase_futex);
    bool is_written = rp_memory_read_all(memory, start, &lock, sizeof lock) &&
                      (lock.__readers & WRITE_LOCKED) == WRITE_LOCKED && lock.__pad3 == 0 &&
                      lock.__pad4 == 0;
    return is_written ? (uint32_t)lock.__cur_writer : 0;
}

struct rp_lock_owner rp_libc_lock_owner(struct rp_memory *memory, struct rp_futex_wait wait)
{
    if (wait.value == AWAITED_BY_MANY)
        return (struct rp_lock_owner){writer_of(memory, wait.address), false};
    return mutex_owner(memory, wait);
}

void rp_libc_set_signalled_thread(struct sigevent *event, int task)
{
    event->_sigev_un._tid = task;
}
