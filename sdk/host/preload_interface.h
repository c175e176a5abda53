/*
 * This table is all that librumprof-preload.so needs of librumprof.so, and its wrappers call it on
 * the host's threads. The two may be of different releases, when `rumprof run` starts an app that
 * brings its own librumprof.so.
 */
#ifndef RP_SDK_HOST_PRELOAD_INTERFACE_H
#define RP_SDK_HOST_PRELOAD_INTERFACE_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* Raise it with any change after `start`. The first two members never change. */
#define RP_PRELOAD_REVISION 1

struct rp_preload_interface {
    int revision;
    /* Starts as the environment says, and returns whether the wrappers are needed. */
    bool (*start)(bool is_wrapped);

    bool (*stop)(void);
    bool (*is_running)(void);

    void *(*own_start_routine)(void *);
    void (*thread_began)(uint64_t start_routine, size_t stack_size);
    void (*guard)(uint64_t address);

    int signal, stand_in_signal;
    bool (*is_small_stack)(size_t size);
    bool (*exchange_action)(const struct sigaction *action, struct sigaction *old);

    void (*secure_files)(void);
    bool (*shares_privileges)(void);
    bool (*pause)(const char *note);
    void (*resume)(void);
};

RP_EXPORT const struct rp_preload_interface *rumprof_preload_interface(void);

#endif
