/*
 * These functions ask the kernel about this task and its threads. The Mach observer calls them,
 * mostly on the sampler's thread. None of them allocates or locks.
 */
#ifndef RP_SAMPLER_MACH_KERNEL_H
#define RP_SAMPLER_MACH_KERNEL_H

#include <mach/mach.h>
#include <stdbool.h>
#include <stdint.h>

enum rp_mach_answer { RP_MACH_ANSWERED, RP_MACH_DEAD, RP_MACH_FAILED };

/* For a call on a thread's port. */
enum rp_mach_answer rp_mach_answer(kern_return_t result);

struct rp_mach_reading {
    /* User and system time, in whole microseconds. It lags while the thread stays on a CPU. */
    int64_t counter_ns;
    bool is_runnable; /* on a CPU, or waiting for one */
};

enum rp_mach_answer rp_mach_read_thread(thread_t port, struct rp_mach_reading *reading);

/* Unlike a port's name, it is never used again. */
enum rp_mach_answer rp_mach_thread_id(thread_t port, uint64_t *id);

bool rp_mach_thread_name(thread_t port, char name[MAXTHREADNAMESIZE]);

/* The calling thread's port. It comes with no right, so it must not be released. */
thread_t rp_mach_own_thread(void);

/* Of living and dead threads together; negative when the kernel does not say. */
int64_t rp_mach_process_cpu_ns(void);

/* The bits of a pointer that are an address. Above them are signatures, and Swift's flags. */
uint64_t rp_mach_address_mask(void);

/* Where dyld publishes its images, or 0. */
uint64_t rp_mach_dyld_state(void);

#endif
