/*
 * This keeps the files of this process's own modules, and finds its perf map, when the sampler is a
 * thread of the host. The descriptors are in that thread's own table, and end with it.
 */
#ifndef RP_SAMPLER_LINUX_OWN_FILES_H
#define RP_SAMPLER_LINUX_OWN_FILES_H

#include "sampler/linux/observer_state.h"

/* For each run of the sampler's thread, once its memory and folder are set up. */
struct rp_file_keeper *rp_own_files_start(struct rp_observer *observer);

/* As open_perf_map in target.h. */
int rp_own_files_open_perf_map(struct rp_observer *observer, struct rp_perf_map_place *place);

#endif
