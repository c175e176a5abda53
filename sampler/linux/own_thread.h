/* This is what others know of the sampler's thread, and what an observer outside shares with it. */
#ifndef RP_SAMPLER_LINUX_OWN_THREAD_H
#define RP_SAMPLER_LINUX_OWN_THREAD_H

#include <signal.h>
#include <stdbool.h>

/* By this an observer outside knows that a process profiles itself, with any release. */
#define RP_OWN_THREAD_NAME "rumprof"

/* The wrapper of pthread_create knows the thread by this start routine. */
void *rp_own_thread_main(void *unused);

/* Makes a detached thread that blocks the host's signals. 0 or a negative errno value. */
int rp_own_thread_create(void *(*run)(void *), size_t stack_size, sigset_t *callers_mask);
/* Waits until the kernel has no such thread, for at most a second. */
void rp_own_thread_await_end(int thread);

/* For the calling thread, which ticks. `is_filtered`: by seccomp. */
void rp_own_thread_ask_for_prompt_wake_ups(bool is_filtered);

#endif
