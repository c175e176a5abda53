/*
 * All that the Linux sampler needs of the C library beyond its public interface. The folders
 * glibc/ and musl/ each implement this, and the build takes one. The library's constructor calls
 * rp_libc_prepare. The rest take no lock, and are safe on any thread and in the signal handler,
 * unless they say otherwise.
 */
#ifndef RP_SAMPLER_LINUX_LIBC_H
#define RP_SAMPLER_LINUX_LIBC_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sampler/memory.h"

/* Does every look-up, under the loader's lock, and keeps this library from being unloaded. */
void rp_libc_prepare(void);

/*
 * The stub calls this instead. It is always built with glibc/, which alone has these two and
 * rp_libc_path_at. It has glibc's own names as weak ones, so under another C library it goes on
 * with `next_sigaction`, a constant generation, and no bottom of any stack.
 */
typedef int rp_sigaction_function(int, const struct sigaction *, struct sigaction *);
void rp_libc_prepare_stub(rp_sigaction_function *next_sigaction);
/* pthread_atfork, for the stub once it is prepared. It takes the C library's lock. */
void rp_libc_follow_forks(void (*prepare)(void), void (*child)(void));

/* Makes the linker keep whatever calls rp_early_time_read_clocks, where a loader offers a way. */
void rp_libc_keep_load_hook(void);

/* Where the loader's r_debug and the loader itself lie. 0 in a static program. */
uint64_t rp_libc_loader_state(void);
uint64_t rp_libc_loader_base(void);
/* Changes whenever a library may have taken another's place. Constant if that cannot be told. */
uint64_t rp_libc_loader_generation(void);

/* The name by which the file with that code was loaded, or NULL. It takes the loader's lock. */
const char *rp_libc_path_at(const void *code);

/* Whether this process's stacks begin at that return address, though no table says so. */
bool rp_libc_is_root(struct rp_memory *memory, uint64_t return_address);

/* Bounds for a thread that pthread_create made. The caller must check that they hold its frame. */
uint64_t rp_libc_stack_top(void);
/* `stack_size` is what the thread asked for. UINT64_MAX when the bottom is not known. */
uint64_t rp_libc_stack_bottom(size_t stack_size);
/* How much of the size that a new thread asks for is not left to it as stack. */
size_t rp_libc_stack_overhead(void);

/*
 * Sees to it that the sampler's thread, which the caller has just made, neither keeps the process
 * alive nor is the one to call exit. This and the next are not for the signal handler.
 */
void rp_libc_uncount_thread(void);
/* That thread undoes this before it returns. False: it must end by the system call instead. */
bool rp_libc_recount_thread(bool is_awaited);
/* Whether that has needed one more thread, which is none of the host's. */
bool rp_libc_has_helper_thread(void);
/* For the sampler's thread: whether the C library tells it that the host has no thread left. */
bool rp_libc_has_seen_host_end(void);

/* sigaction itself, past our own wrapper and any sanitizer's. */
int rp_libc_sigaction(int signal, const struct sigaction *action, struct sigaction *old);

/* The arguments of a futex call. */
struct rp_futex_wait {
    uint64_t address;
    uint32_t command, value; /* the first without its flags */
};

struct rp_lock_owner {
    uint32_t thread; /* 0 if the lock is free, or the memory is none of the C library's locks */
    bool is_certain; /* the memory cannot be anything else, so the stack need not confirm it */
};

/* These two are for the observer, in any process. The first tells from the call alone. */
bool rp_libc_may_await_lock(struct rp_futex_wait wait);
struct rp_lock_owner rp_libc_lock_owner(struct rp_memory *memory, struct rp_futex_wait wait);

/* Names the thread for SIGEV_THREAD_ID. */
void rp_libc_set_signalled_thread(struct sigevent *event, int task);

#endif
