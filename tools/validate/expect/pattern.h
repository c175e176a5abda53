/*
 * Regular expressions as Go reads them, on UTF-8 text. An expectation uses them for its stacks,
 * labels and file names. One thread at a time may use a pattern.
 */
#ifndef RP_TOOLS_VALIDATE_EXPECT_PATTERN_H
#define RP_TOOLS_VALIDATE_EXPECT_PATTERN_H

#include <stddef.h>

#include "base/error.h"

struct rp_pattern;

/* NULL when it is not valid, or memory ran out. */
struct rp_pattern *rp_pattern_compile(const char *text, struct rp_error *error);
void rp_pattern_free(struct rp_pattern *pattern);

/* 1 if it matches anywhere in the text, 0 if not, and -E2BIG past the limits on work. */
int rp_pattern_match(struct rp_pattern *pattern, const char *text, size_t size);

#endif
