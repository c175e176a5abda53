/*
 * This reads a line of a perf map, "START SIZE NAME". The exporter and the sampler's thread call
 * it, and it does not allocate.
 */
#ifndef RP_BASE_PERF_MAP_LINE_H
#define RP_BASE_PERF_MAP_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rp_perf_map_line {
    uint64_t start, size;
    const char *name; /* within the text */
    size_t name_length;
};

/* False if the text, up to its NUL, is no such line. */
bool rp_perf_map_line_parse(const char *text, struct rp_perf_map_line *line);

#endif
