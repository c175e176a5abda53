/*
 * These functions say what a preloaded process takes from its parent's environment, and pass
 * settings on to its children. profiler.c calls them from the preload library's constructor.
 */
#ifndef RP_SDK_HOST_INHERITANCE_H
#define RP_SDK_HOST_INHERITANCE_H

#include "sdk/host/setup.h"

/* Being preloaded is a request to profile. Being linked is not. */
bool rp_is_preloaded(void);

/* Joins the `rumprof run` that started this process, if any. False when that run is over. */
bool rp_inherit_run(struct rp_setup *setup);

/* A child has another name, and may start in another folder. Call it once. */
void rp_pass_settings_to_children(const struct rp_setup *setup);

#endif
