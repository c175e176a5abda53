/*
 * The collector merges the profiles of one `rumprof run`, and says each warning once. The service
 * adds profiles on its own thread, and logs from any. The main thread reads the result once the
 * service has finished.
 */
#ifndef RP_TOOLS_CLI_RUN_COLLECTOR_H
#define RP_TOOLS_CLI_RUN_COLLECTOR_H

#include <pthread.h>

#include "base/uuid.h"
#include "proto/profile.h"
#include "service/service.h"

struct rp_collector {
    char run_id[RP_UUID_SIZE];
    bool has_file;             /* the profile will be saved, and not only summarized */
    bool lacks_labels;         /* the run was too long to keep them all */
    struct rp_profile profile; /* read it only once the service has finished */
    int64_t windows_without_cpu_time;
    bool may_start_idle; /* the flags, as the run begins, may leave it unsampled */
    bool was_stopped;    /* some process was not sampled for a while, on purpose */
    pthread_mutex_t lock;
    struct rp_intern_table said;
};

/* Picks the run's id. */
void rp_collector_init(struct rp_collector *collector);
void rp_collector_free(struct rp_collector *collector);

/* The service's on_profile. */
void rp_collector_add(void *collector, const struct rp_service_profile *profile);

/*
 * Once the service has finished: notes what the profile leaves out, and adds the CPU time that the
 * kernel counted for the job but no window holds.
 */
void rp_collector_conclude(struct rp_collector *collector, int64_t job_cpu_ns);

/* Says each warning and error once, however often it comes: every process finds the same faults. */
struct rp_logger rp_collector_logger(struct rp_collector *collector);

#endif
