/*
 * The exporter turns windows from the spool into pprof profiles with names and labels, and the
 * event that goes with each. The service calls it on its own thread, never the sampler's. The tools
 * use rp_export_merge on exported profiles, from any thread.
 */
#ifndef RP_EXPORTER_EXPORTER_H
#define RP_EXPORTER_EXPORTER_H

#include "base/log.h"
#include "exporter/comments.h"

#define RP_EXPORT_MAX_PART_SIZE (10 * RP_MIB)

struct rp_exporter_options {
    bool debuginfod;           /* ask the servers in DEBUGINFOD_URLS for missing debug files */
    const char *debug_root;    /* borrowed; NULL for /usr/lib/debug */
    const char *debug_folders; /* one on each line, or NULL */
    struct rp_logger logger;   /* warned of each module that cannot be opened */
};

/* Keeps modules open between windows. For one thread at a time. */
struct rp_exporter;

/* `options` may be NULL. Returns NULL when memory ran out. */
struct rp_exporter *rp_exporter_create(const struct rp_exporter_options *options);
void rp_exporter_destroy(struct rp_exporter *exporter);

/* Changes the option of that name. */
void rp_exporter_set_debuginfod(struct rp_exporter *exporter, bool is_on);

struct rp_export {
    struct rp_profile profile;
    /*
     * JSON that belongs to no protocol. Members after the tags are left out when they are empty:
     *   {"start_ns": EPOCH_NS, "end_ns": EPOCH_NS,
     *    "tags": ["service:shop", ..., "runtime-id:UUID", "profile_seq:0", "recovered:true"],
     *    "application_id": "UUID", "session_id": "UUID",
     *    "sampling": {"overridden_flags": BITS, "session_rate": PERCENT},
     *    "views": [{"id", "name", "start_ns", "duration_ns", "cpu_ns", "wait_ns"}, ...],
     *    "rum_events": [{"id", "type", "name", "start_ns", "duration_ns"}, ...],
     *    "remote_symbols": true}
     */
    struct rp_buffer event;
    /* Files that were gone or replaced. Their frames keep addresses and build ids. */
    size_t unopened_modules;
};

/*
 * Exports one window, or several as one profile whose samples name their process. The event then
 * spans them all and has the first one's tags and session, so pass windows that share those.
 * Fills a zeroed `export`; free it whatever the result. Fails only for lack of memory.
 */
int rp_export_windows(struct rp_exporter *exporter, const struct rp_window *windows, size_t count,
                      struct rp_export *export, struct rp_error *error);
void rp_export_free(struct rp_export *export);

/*
 * Appends the profile as gzip pprof: one part, or as many as keep each within max_size. Each is a
 * whole profile that goes with the same event, and together they add up to `profile`.
 */
int rp_export_encode(const struct rp_profile *profile, size_t max_size, rp_buffers *parts,
                     struct rp_error *error);

/*
 * rp_profile_merge for an exported profile, which also labels its samples with their process.
 * `options` may be NULL; its labels are ignored.
 */
int rp_export_merge(struct rp_profile *into, const struct rp_profile *from,
                    const struct rp_merge_options *options, struct rp_error *error);

/* Adds CPU time that no window holds, as [unobserved]. Does nothing without a cpu-time type. */
void rp_export_add_unobserved(struct rp_profile *profile, int64_t cpu_ns);

#endif
