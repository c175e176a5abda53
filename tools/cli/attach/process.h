/*
 * This checks whether a running process can be profiled, and finds what program it runs. `rumprof
 * attach` asks on the main thread, before it starts the observer.
 */
#ifndef RP_TOOLS_CLI_ATTACH_PROCESS_H
#define RP_TOOLS_CLI_ATTACH_PROCESS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct rp_process {
    char executable[PATH_MAX];
    char command[PATH_MAX]; /* as it was given to exec, which `rumprof run` names a service by */
    bool is_under_run;
};

/* The error names the cause and its cure. */
int rp_process_inspect(struct rp_process *process, pid_t pid, struct rp_error *error);

#endif
