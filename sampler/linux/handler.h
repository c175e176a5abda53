/*
 * The signal handler copies a running thread's registers and stack into the queue, on that thread.
 * An observer inside the host installs it whole, from a host's thread or the sampler's. The stub
 * builds its own from the same parts.
 */
#ifndef RP_SAMPLER_LINUX_HANDLER_H
#define RP_SAMPLER_LINUX_HANDLER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes RP_SIGNAL, and may be repeated. False when the host's handler has to keep it. */
bool rp_handler_install(bool is_wrapped);
/* The same for a handler that is made of the two below. */
bool rp_handler_install_own(void (*handler)(int, siginfo_t *, void *), bool is_wrapped);

/* The last three go into the sample as they are. */
void rp_handler_take_sample(const siginfo_t *info, const ucontext_t *context,
                            uint64_t loader_generation, int task, int64_t period_ns);
/* Comes last after a timer's signal, whether or not a sample was taken. */
void rp_handler_finish(int signal, ucontext_t *context);

#endif
