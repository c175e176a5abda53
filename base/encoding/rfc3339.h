/*
 * Times as RFC 3339 text, such as 2026-05-07T09:54:57.123Z. The transport writes them into events,
 * and the tools read and write them. Both functions keep no state, so any thread may call them.
 */
#ifndef RP_BASE_ENCODING_RFC3339_H
#define RP_BASE_ENCODING_RFC3339_H

#include <stdbool.h>
#include <stdint.h>

#define RP_RFC3339_SIZE 48

/*
 * The text must have a T between date and time, and end with its zone: Z, +02:00, +0200 or +02.
 * False for NULL, for a day that does not exist, and for a time before 1970 or beyond int64_t.
 */
bool rp_rfc3339_parse(const char *text, int64_t *epoch_ns);

/* Writes the time in UTC, with its fraction cut to `fraction_digits`, which is from 0 to 9. */
void rp_rfc3339_format(char text[RP_RFC3339_SIZE], int64_t epoch_ns, int fraction_digits);

#endif
