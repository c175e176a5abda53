/* This formats values, names and lines for a terminal. Any thread may call it. */
#ifndef RP_TOOLS_REPORT_CELLS_H
#define RP_TOOLS_REPORT_CELLS_H

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

struct rp_cell {
    char text[32];
};

/* "1.25 s", "340 ms", "12.0 MiB", or the bare number for a unit that it does not know. */
struct rp_cell rp_format_amount(int64_t value, const char *unit);
/* A positive time or count, rounded up to two digits: "1.3 s", "350 ms", "120". */
struct rp_cell rp_format_margin(int64_t value, const char *unit);
struct rp_cell rp_format_share(int64_t value, int64_t sum);

/* Appends std::vector<> for std::vector<int>. */
void rp_append_without_arguments(struct rp_buffer *out, const char *name);

/* Safe for a terminal. Past `width`, it loses its template arguments, then its middle. */
void rp_append_name(struct rp_buffer *out, const char *name, size_t width);
void rp_print_name(FILE *stream, const char *name, size_t width);

/* Prints one whole line, in which control characters are spelled out. */
void rp_print_line(FILE *stream, const char *format, ...) RP_PRINTF(2, 3);

#endif
