/*
 * Windows that become one outbox entry are first moved into a folder of their own, NAME.batch, by
 * the service's export thread. Only the process that creates it adds to it, and only before any
 * export. So an export that is repeated after a crash finds the same windows, and gives the same
 * key. Once the entry is durable the folder is renamed to NAME.done, so that a half-deleted batch
 * is never exported.
 */
#ifndef RP_SPOOL_BATCH_H
#define RP_SPOOL_BATCH_H

#include "spool/files.h"

/* Creates an empty batch in the windows folder. Returns its claim, or a negative errno value. */
int rp_batch_create(const char *windows_folder, char path[PATH_MAX], struct rp_error *error);

/* Moves a window in. Fails as rp_spool_claim does. */
int rp_batch_add(const char *batch, const char *windows_folder, const char *name,
                 struct rp_error *error);

/* Makes the moves durable. Call it before writing the entry. */
int rp_batch_sync(const char *batch, struct rp_error *error);

/* Deletes a claimed batch, with its windows. It may already be named NAME.done. */
int rp_batch_remove(const char *batch, struct rp_error *error);

#endif
