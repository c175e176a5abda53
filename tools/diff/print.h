/* A comparison as `rumprof diff` shows it, in words or as JSON, on the main thread. */
#ifndef RP_TOOLS_DIFF_PRINT_H
#define RP_TOOLS_DIFF_PRINT_H

#include <jansson.h>
#include <stdio.h>

#include "tools/diff/diff.h"

/* "run", "second" or "operation". */
const char *rp_basis_word(enum rp_basis basis);

/* `verdict` may be NULL. `most_lines` limits each direction, unless it is 0. False without memory.
 */
bool rp_diff_print(FILE *stream, const struct rp_diff *diff, const struct rp_verdict *verdict,
                   size_t most_lines);

/* NULL without memory. */
json_t *rp_diff_json(const struct rp_diff *diff, const struct rp_verdict *verdict);

#endif
