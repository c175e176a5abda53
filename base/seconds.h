/* This parser reads the durations in options of the service and the tools, on any thread. */
#ifndef RP_BASE_SECONDS_H
#define RP_BASE_SECONDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a duration such as 30, 0.5 or 2s, whatever the locale. False when it is none. */
bool rp_seconds_parse(const char *text, size_t length, int64_t *value_ns);

/*
 * Reads an age above zero, such as 12h or 30d. The unit is required: a number of days that was
 * taken for seconds would delete everything.
 */
bool rp_age_parse(const char *text, int64_t *age_ns);

#endif
