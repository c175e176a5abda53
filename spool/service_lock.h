/*
 * Each service holds a shared lock on its spool's folder for as long as it runs. The CLI asks here
 * whether any service is at work. Any thread may call these.
 */
#ifndef RP_SPOOL_SERVICE_LOCK_H
#define RP_SPOOL_SERVICE_LOCK_H

#include <stdbool.h>

/* Returns the descriptor that holds the lock, or -1 on a file system without such locks. */
int rp_service_lock_take(const char *spool);
void rp_service_lock_release(int fd);

/* Asks without taking any lock. */
bool rp_service_lock_is_held(const char *spool);

#endif
