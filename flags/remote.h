/*
 * The remote layer is a document of flags with a version, and rules that aim more flags at some
 * hosts; see docs/reference/formats.md. The service checks its signature and stores it. Each host
 * then picks its own rules, at its start and on the sampler's thread, since hosts of several
 * versions share one spool.
 */
#ifndef RP_FLAGS_REMOTE_H
#define RP_FLAGS_REMOTE_H

#include <stddef.h>

#include "base/log.h"
#include "flags/flags.h"

#define RP_REMOTE_VERSION_KEY "version"
#define RP_REMOTE_RULES_KEY "rules"
#define RP_REMOTE_MATCH_KEY "match"
#define RP_REMOTE_CONDITIONS "service", "env", "app_version"
#define RP_REMOTE_MAX_VERSION ((UINT64_C(1) << 53) - 1) /* exact in any reader of JSON */

/* The host's tags. One that is NULL matches no rule that asks for it. */
struct rp_remote_target {
    const char *service, *env, *app_version;
};

/*
 * Replaces the layer, and its version, with what the document says to this host. A wrong value or
 * rule is logged as a warning and skipped. On an error, -ENOENT among them, the layer is unchanged.
 */
int rp_remote_read(const char *path, const struct rp_remote_target *target,
                   struct rp_flag_layer *layer, const struct rp_logger *logger,
                   struct rp_error *error);

/* The same for a file's contents. `name` is for messages. */
int rp_remote_parse(const void *bytes, size_t size, const char *name,
                    const struct rp_remote_target *target, struct rp_flag_layer *layer,
                    const struct rp_logger *logger, struct rp_error *error);

#endif
