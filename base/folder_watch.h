/*
 * Lets the service's thread sleep until a writer has finished with a file in the windows folder.
 * Each OS implements it in its own folder, and only service.c calls it. Any thread may wake the
 * sleeper.
 */
#ifndef RP_BASE_FOLDER_WATCH_H
#define RP_BASE_FOLDER_WATCH_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct rp_folder_watch {
    int wake_fd;
    int events_fd; /* -1 when the system has none to spare */
};

int rp_folder_watch_open(struct rp_folder_watch *watch, struct rp_error *error);
void rp_folder_watch_close(struct rp_folder_watch *watch);

/* Forgets past events and watches the folder, which may be a new one. False: poll it instead. */
bool rp_folder_watch_arm(struct rp_folder_watch *watch, const char *folder);

/* True when the folder changed. Also returns when woken, and at the deadline. */
bool rp_folder_watch_wait(struct rp_folder_watch *watch, int64_t deadline_ns);

/* The same, but deaf to the folder, which must then be armed again. */
void rp_folder_watch_pause(struct rp_folder_watch *watch, int64_t deadline_ns);

/* From any thread. */
void rp_folder_watch_wake(struct rp_folder_watch *watch);

#endif
