/*
 * Each OS implements this in its own folder: the sampler's thread, and the waits and memory that it
 * shares with the host's threads. The sampler and the SDK call it, on any thread unless said.
 */
#ifndef RP_SAMPLER_OS_H
#define RP_SAMPLER_OS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Zeroed memory that is zero again in a child, on Linux also without fork's handlers. Its user must
 * still clear it in those, since gVisor and Linux before 4.14 do not.
 */
void *rp_os_map_per_process(size_t size);

uint64_t rp_os_thread_id(void);
/* 0 on Darwin until that thread has loaded the library, started the sampler or called this. */
uint64_t rp_os_main_thread_id(void);

/* For the library's constructor: all that takes the loader's lock, which later calls must not. */
void rp_os_prepare_library(void);

/* On the sampler's thread: whether every thread of the host has ended. */
bool rp_os_is_last_thread(void);

/* Sleeps while *word is `value`, for at most timeout_ns. May return early. Signal-safe. */
void rp_os_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns);
void rp_os_wake(_Atomic uint32_t *word);

/*
 * Runs `body` on a thread that blocks all signals, has descriptors of its own where the OS allows,
 * and does not keep the process alive. `body` returns whether another thread waits in
 * rp_os_await_thread_end.
 */
int rp_os_start_thread(bool (*body)(void));

/* Returns once the kernel no longer counts that thread. Signal-safe. */
void rp_os_await_thread_end(void);

/* Whether the calling thread and the sampler's have the same privileges. */
bool rp_os_shares_privileges(void);

/* Whether a write of a small window on a host's thread is safe from signals. */
bool rp_os_may_write_here(void);

#endif
