/*
 * This prints the result of `rumprof validate` as text or as JSON. The command calls it on the main
 * thread, once it has checked every file.
 */
#ifndef RP_TOOLS_VALIDATE_REPORT_H
#define RP_TOOLS_VALIDATE_REPORT_H

#include <stdio.h>

#include "tools/validate/expect/expectation.h"
#include "tools/validate/validate.h"

struct rp_validation_report {
    rp_names paths;
    struct rp_validation *validations; /* one for each path */
    struct rp_findings general;        /* of no one file */
    struct rp_expectation expectation;
    bool is_strict; /* a warning fails it */
};

bool rp_validation_report_passes(const struct rp_validation_report *report);

/* Both return 0 or -ENOMEM. */
int rp_validation_report_print(FILE *stream, const struct rp_validation_report *report);
int rp_validation_report_print_json(FILE *stream, const struct rp_validation_report *report);

void rp_validation_report_free(struct rp_validation_report *report);

#endif
