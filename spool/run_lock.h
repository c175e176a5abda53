/*
 * A `rumprof run` needs to see every window of its own processes, so its service holds a lock on
 * runs/RUN_ID. The export threads of other services leave those windows alone until it is gone.
 */
#ifndef RP_SPOOL_RUN_LOCK_H
#define RP_SPOOL_RUN_LOCK_H

#include <stdbool.h>

#include "base/error.h"

#define RP_RUN_ID_SIZE 65 /* letters, digits and hyphens, and a NUL */

/* Returns the descriptor that holds the lock, or a negative errno value. */
int rp_run_lock_take(const char *spool, const char *run_id, struct rp_error *error);
void rp_run_lock_release(const char *spool, const char *run_id, int fd);

bool rp_run_lock_is_held(const char *spool, const char *run_id);

/*
 * Under `run --exec` nobody waits for the observer, which seals the command's windows just after it
 * has ended. Until then the observer holds runs/exec-NAMESPACE-PID, so that a last flush knows to
 * wait.
 */
int rp_exec_lock_take(const char *spool, int process);
void rp_exec_lock_release(const char *spool, int process, int fd);
/* Whether one is held for a command that has ended. */
bool rp_exec_lock_is_overdue(const char *spool);

#endif
