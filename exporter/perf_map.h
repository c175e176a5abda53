/*
 * A JIT compiler names its code with lines "START SIZE NAME" in /tmp/perf-PID.map. That file
 * belongs to a process and keeps growing, so it is not cached like a binary: exporter/stacks.c
 * reads it anew for each window, on the exporting thread.
 */
#ifndef RP_EXPORTER_PERF_MAP_H
#define RP_EXPORTER_PERF_MAP_H

#include <stdint.h>

#include "base/array.h"
#include "spool/format/window_records.h"

struct rp_generated_name {
    uint64_t address;
    char *name;
};

/* The names of a few addresses: a map itself grows without bound. A zeroed one is empty. */
struct rp_perf_map {
    RP_ARRAY(struct rp_generated_name) wanted;
    bool failed; /* memory ran out */
};

void rp_perf_map_want(struct rp_perf_map *map, uint64_t address);

/*
 * Names what was asked for. Of lines that overlap, the later wins. The file need not exist.
 * `record` is NULL for a window that does not say where its map is.
 */
void rp_perf_map_read(struct rp_perf_map *map, uint64_t process_id,
                      const struct rp_perf_map_record *record);

/* NULL when the address has no name. */
const char *rp_perf_map_find(const struct rp_perf_map *map, uint64_t address);

void rp_perf_map_free(struct rp_perf_map *map);

#endif
