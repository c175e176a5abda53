/*
 * This parses a time as a query or an upload states it. The intake calls it on a connection's
 * thread, and `rumprof send` on its own.
 */
#ifndef RP_TOOLS_INPUTS_TIMES_H
#define RP_TOOLS_INPUTS_TIMES_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Reads RFC 3339 with its zone, or a number since the epoch whose size tells its unit: seconds,
 * milliseconds, microseconds or nanoseconds. False when it is neither, or before 1970.
 */
bool rp_time_parse(const char *text, int64_t *epoch_ns);

#endif
