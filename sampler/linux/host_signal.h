/*
 * These functions share RP_SIGNAL with a host that has its own use for it. The handler and the
 * wrappers call them on the host's threads. The sampler's thread checks that the
 * handler is still ours.
 */
#ifndef RP_SAMPLER_LINUX_HOST_SIGNAL_H
#define RP_SAMPLER_LINUX_HOST_SIGNAL_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "sampler/linux/signals.h"

/* Installs `handler`, and remembers the host's. False when the host's cannot share. */
bool rp_host_signal_install(void (*handler)(int, siginfo_t *, void *), bool is_wrapped);

/* In a forked child, which has inherited the handler. */
void rp_host_signal_forget_parent(void);

/* Whose handler is in place. */
enum rp_signal_owner { RP_SIGNAL_OURS, RP_SIGNAL_NOBODYS, RP_SIGNAL_HOSTS };
enum rp_signal_owner rp_host_signal_check(void);

/* The host has changed that signal's action, which may bear on what our handler must block. */
void rp_host_signal_follow(int signal);

/* Puts back the action that the host believes in. */
void rp_host_signal_restore_action(void);

/*
 * Puts ours back, unless the host's has to keep the signal. No timer may exist: from Linux 6.13,
 * one that fired while its signal was ignored is delivered now, even to a blocked thread.
 */
bool rp_host_signal_retake(void);

/* sigaction for RP_SIGNAL as the host should see it. False when the real one must be called. */
bool rp_host_signal_exchange(const struct sigaction *action, struct sigaction *old);

/* A sample taken in a handler on such an alternate stack could overflow it. */
bool rp_host_signal_is_small_stack(size_t size);

/* Without the wrappers: makes each handler that uses an alternate stack block RP_SIGNAL. */
void rp_host_signal_shield_handlers(void);

/* Gives a signal that is not ours to the host. Runs in the handler. */
void rp_host_signal_deliver(int signal, siginfo_t *info, void *context);

/* Discards a sample that is pending for the calling thread, which blocks `signal`. */
void rp_host_signal_drop_sample(int signal);

#endif
