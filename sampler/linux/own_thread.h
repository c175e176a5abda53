/* This is what others know of the sampler's thread, and what an observer outside shares with it. */
#ifndef RP_SAMPLER_LINUX_OWN_THREAD_H
#define RP_SAMPLER_LINUX_OWN_THREAD_H

#include <stdbool.h>

/* By this an observer outside knows that a process profiles itself, with any release. */
#define RP_OWN_THREAD_NAME "rumprof"

/* The wrapper of pthread_create knows the thread by this start routine. */
void *rp_own_thread_main(void *unused);

/* For the calling thread, which ticks. `is_filtered`: by seccomp. */
void rp_own_thread_ask_for_prompt_wake_ups(bool is_filtered);

#endif
