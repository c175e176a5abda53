/*
 * A list of settings is a run of NAME=VALUE entries, each ended by a NUL, as in a hello and in
 * /proc/PID/environ. The observer's process reads them with these, on its one thread.
 */
#ifndef RP_TOOLS_OBSERVER_SETTINGS_LIST_H
#define RP_TOOLS_OBSERVER_SETTINGS_LIST_H

#include "base/buffer.h"

/* `list[size]` must be a NUL, as in a buffer. */
#define RP_EACH_ENTRY(entry, list, size)                                                           \
    for (const char *(entry) = (list); (entry) && (entry) < (list) + (size);                       \
         (entry) += strlen(entry) + 1)

/* The first value of that name. NULL when there is none, or it is empty. */
const char *rp_settings_list_find(const char *list, size_t size, const char *name);
/* Appends the entries that are settings, in byte order, but no folder that leads to no file. */
void rp_settings_list_filter(struct rp_buffer *settings, const char *list, size_t size);

#endif
