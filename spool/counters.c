#include "spool/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "spool/format/window_records.h"

/* The holder may be a host that has been stopped. */
#define PATIENCE_NS (500 * RP_MS)
#define POLL_US 500

#define INFO(id, ...) {__VA_ARGS__},
const struct rp_counter_info rp_counter_table[RP_COUNTER_COUNT] = {RP_COUNTERS(INFO)};

int rp_counters_explain(const char *spool, int result, struct rp_error *error)
{
    const char *cause = result == -ENOTSUP       ? "a newer rumprof wrote it; upgrade this one"
                        : result == -EBADMSG     ? "it is damaged, and will be started anew"
                        : result == -EWOULDBLOCK ? "another process keeps it locked"
                                                 : strerror(-result);
    return rp_fail(error, result,
                   "cannot use %s/" RP_LEDGER_FILE ", which counts losses and "
                   "holds the quota: %s",
                   spool, cause);
}

_Static_assert(RP_COUNTER_COUNT <= RP_LEDGER_TIMES && RP_LOSS_COUNT <= RP_LEDGER_TIMES,
               "every counter has its time");

static void add(struct rp_ledger_page *page, const struct rp_counts *counts,
                const struct rp_cost *costs)
{
    for (size_t i = 0; i < RP_LEDGER_COUNTERS; i++) {
        page->counts.spool[i] += counts->spool[i];
        page->counts.hosts[i] += counts->hosts[i];
    }
    uint32_t now_s = (uint32_t)(rp_epoch_ns() / RP_SECOND);
    for (size_t i = 0; i < RP_LEDGER_TIMES; i++) {
        if (counts->spool[i] > 0)
            page->rose_epoch_s.spool[i] = now_s;
        if (counts->hosts[i] > 0)
            page->rose_epoch_s.hosts[i] = now_s;
    }
    for (size_t i = 0; i < RP_LEDGER_COHORTS; i++) {
        page->costs[i].profiled_ns += costs[i].profiled_ns;
        page->costs[i].profiler_cpu_ns += costs[i].profiler_cpu_ns;
        page->costs[i].observer_cpu_ns += costs[i].observer_cpu_ns;
    }
}

static int try_to_add(int spool, const struct rp_counts *counts, const struct rp_cost *costs)
{
    struct rp_ledger ledger;
    int result = rp_ledger_open(&ledger, spool);
    if (result == 0) {
        add(&ledger.page, counts, costs);
        result = rp_ledger_save(&ledger);
    }
    rp_ledger_close(&ledger);
    return result;
}

int rp_counters_add(const char *spool, struct rp_counts *counts, struct rp_error *error)
{
    return rp_counters_add_with_costs(spool, counts, (struct rp_cost[RP_LEDGER_COHORTS]){{0}},
                                      error);
}

int rp_counters_add_with_costs(const char *spool, struct rp_counts *counts,
                               struct rp_cost costs[RP_LEDGER_COHORTS], struct rp_error *error)
{
    int folder = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return rp_counters_explain(spool, -errno, error);
    int64_t deadline_ns = rp_monotonic_ns() + PATIENCE_NS;
    int result;
    while ((result = try_to_add(folder, counts, costs)) == -EWOULDBLOCK &&
           rp_monotonic_ns() < deadline_ns)
        usleep(POLL_US);
    close(folder);
    if (result != 0)
        return rp_counters_explain(spool, result, error);
    *counts = (struct rp_counts){0};
    memset(costs, 0, RP_LEDGER_COHORTS * sizeof *costs);
    return 0;
}
