/*
 * These functions say where a thread's stack lies, in the form that its timer's signal carries. The
 * host's threads call them, in the stub and in librumprof alike.
 */
#ifndef RP_SAMPLER_LINUX_STACK_BOUNDS_H
#define RP_SAMPLER_LINUX_STACK_BOUNDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Comes before the rest. */
void rp_stack_bounds_prepare(void);

/* Of the stack that the kernel made for the main thread. 0 until prepared. */
uint64_t rp_main_stack_bounds(void);

/* For a thread that has only just begun. stack_size is 0 when it is not known. */
uint64_t rp_stack_bounds_of_new_thread(size_t stack_size);

/* The calling thread is about to make `address` unreadable. */
void rp_stack_bounds_guard(uint64_t address);

/* Whether a stack's bounds still promise that all between them can be read. Signal-safe. */
bool rp_stack_bounds_are_trusted(void);

#endif
