/*
 * The state of one `rumprof run` or `rumprof attach`. The command and recording.c carry it out, and
 * summary.c then tells the user how it went, all on the main thread.
 */
#ifndef RP_TOOLS_CLI_RUN_RUN_STATE_H
#define RP_TOOLS_CLI_RUN_RUN_STATE_H

#include "sdk/settings/settings.h"
#include "spool/files.h"
#include "tools/cli/output.h"
#include "tools/cli/run/collector.h"
#include "tools/cli/run/job.h"
#include "tools/cli/run/program.h"

struct rp_run {
    char **command; /* NULL for `attach` */
    struct rp_options options;
    struct rp_settings settings;
    struct rp_destination destination;
    struct rp_remote_source remote;
    bool debuginfod, execs, is_inside;
    enum rp_sampler_choice sampler;
    struct rp_outside observer;
    struct rp_outside_report at_stop; /* zero if the observer was not stopped */
    bool lost_observer;               /* it died, or gave no answer */
    struct rp_program program;
    struct rp_output output;
    struct rp_collector collector;
    struct rp_logger logger;
    rp_names environment;
    struct rp_job job;
    char scratch[PATH_MAX]; /* the temporary spool, or empty */
    struct rp_service *service;
    struct rp_service_report report;
    uint64_t earlier_drops; /* by the spool's quota, before this run */
    bool saved;             /* the output was written */
};

/* What the program's obstacle means for this run, for rp_program_say_obstacle. */
const char *rp_run_obstacle_effect(const struct rp_run *run);

void rp_run_summarize(const struct rp_run *run);

/* For a run that has nothing to summarize. */
void rp_run_explain_no_profile(const struct rp_run *run);

#endif
