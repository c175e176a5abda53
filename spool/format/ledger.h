/*
 * The ledger holds the spool's counters and the state of its quota; see docs/reference/formats.md.
 * Its two pages are overwritten in turn, so a torn write or a full disk cannot lose it. Services
 * write it, and so do hosts on the sampler's thread, so it uses base/sys.h alone.
 */
#ifndef RP_SPOOL_FORMAT_LEDGER_H
#define RP_SPOOL_FORMAT_LEDGER_H

#include <stdbool.h>

#include "spool/format/age.h"
#include "spool/format/age_histogram.h"

#define RP_LEDGER_FILE "ledger"
#define RP_LEDGER_PAGE_SIZE 4096
#define RP_LEDGER_COUNTERS 64
#define RP_LEDGER_TIMES 32
#define RP_LEDGER_COHORTS 4

/* id, lasting name, whether it is a loss, meaning. The order is stored: add to the end only. */
/* clang-format off */
#define RP_COUNTERS(X)                                                                             \
    X(OVER_SIZE, "dropped_over_size", true, "dropped because the spool was full")                  \
    X(OVER_AGE, "dropped_over_age", true, "dropped at the spool's age limit")                      \
    X(DAMAGED, "set_aside_damaged", true, "set aside: empty, cut short or damaged")                \
    X(FOREIGN, "set_aside_foreign", true, "set aside: not a file of rumprof")                      \
    X(NEWER, "set_aside_newer_version", true, "set aside: written by a newer rumprof")             \
    X(REFUSED, "set_aside_refused", true, "set aside: refused by the intake")                      \
    X(ASIDE_REMOVED, "aside_files_removed", false, "files that the quota removed from aside/")     \
    X(LEDGER_RESETS, "ledger_resets", false, "times that these counts were lost to damage")        \
    X(EXPORTED, "windows_exported", false, "windows exported")                                     \
    X(RECOVERED, "windows_recovered", false, "windows recovered from a process that died")         \
    X(UNOPENED, "profiles_with_unopened_modules", false,                                           \
      "profiles with addresses in place of names, since a module could not be opened")             \
    X(BY_FLAGS, "discarded_by_flags", true,                                                        \
      "discarded: recorded before the remote flags were known, which then ruled them out")         \
    X(SESSION_QUOTA, "dropped_by_quota_service", true,                                             \
      "dropped because Datadog's quota service refused their RUM session")
/* clang-format on */

#define RP_COUNTER_ID(id, ...) RP_COUNTER_##id,
enum rp_counter { RP_COUNTERS(RP_COUNTER_ID) RP_COUNTER_COUNT };

struct rp_counts {
    uint64_t spool[RP_LEDGER_COUNTERS]; /* by rp_counter */
    uint64_t hosts[RP_LEDGER_COUNTERS]; /* by rp_loss, from the windows that were exported */
};

/* When each of the first counters last rose, in seconds since the epoch; 0 if that is unknown. */
struct rp_count_times {
    uint32_t spool[RP_LEDGER_TIMES], hosts[RP_LEDGER_TIMES];
};

/* What the exported windows of one cohort covered, and the CPU time that it took to record them. */
struct rp_cost {
    uint64_t profiled_ns, profiler_cpu_ns, observer_cpu_ns;
};

/* A walk through the spool, which any process can take a few steps further. */
struct rp_sweep {
    uint64_t folder; /* counts from 1; 0 between sweeps */
    int64_t position;
    uint64_t bytes;          /* in the files that it has passed and kept */
    int64_t drop_through_ns; /* files up to this time go, to make room */
    struct rp_age_histogram ages;
};

struct rp_ledger_page {
    char magic[8];
    uint32_t checksum, version;
    uint64_t generation;
    int64_t created_epoch_ns;
    struct rp_counts counts;
    uint64_t size_limit;               /* the last that was given; 0 for the default */
    uint64_t swept_bytes, added_bytes; /* at the last sweep, and since it began */
    int64_t swept_ns;                  /* on clock.steady_ns; 0 for never */
    struct rp_age_clock clock;
    struct rp_sweep sweep;
    int64_t age_limit_ns; /* the last that was given; 0 for the default */
    struct rp_count_times rose_epoch_s;
    struct rp_cost costs[RP_LEDGER_COHORTS]; /* by rp_cohort */
};

struct rp_ledger {
    int fd;
    bool is_new;
    union {
        struct rp_ledger_page page;
        uint8_t bytes[RP_LEDGER_PAGE_SIZE];
    };
};

/*
 * Locks and reads the ledger of the open folder `spool`, or starts one. -EWOULDBLOCK: another has
 * it; nothing here waits. -ENOTSUP: it is a newer rumprof's. Close it whatever the result.
 */
int rp_ledger_open(struct rp_ledger *ledger, int spool);
int rp_ledger_save(struct rp_ledger *ledger);
void rp_ledger_close(struct rp_ledger *ledger);

/* Reads without locking or creating. -EBADMSG when it is damaged. Leaves zeros on failure. */
int rp_ledger_peek(struct rp_ledger *ledger, int spool);

#endif
