/*
 * Writes the status of spools in Prometheus's text format. `status --prometheus` prints it, and
 * `rumprof service` keeps it in a file, each on its main thread.
 */
#ifndef RP_TOOLS_CLI_STATUS_METRICS_H
#define RP_TOOLS_CLI_STATUS_METRICS_H

#include "base/buffer.h"
#include "base/error.h"
#include "sdk/settings/options.h"

/* Appends the metrics. A spool that cannot be read is a failure, but the others are still there. */
int rp_metrics_write(struct rp_buffer *text, const char *const *spools, size_t count,
                     const struct rp_options *options, int64_t interval_ns, struct rp_error *error);

/* Replaces the file in one step. Other users may read it, as far as the umask allows. */
int rp_metrics_store(const char *path, const char *spool, const struct rp_options *options,
                     struct rp_error *error);

#endif
