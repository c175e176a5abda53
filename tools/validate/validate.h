/*
 * The validator checks an upload, or a series of them, by the rules in
 * docs/reference/validation.md. `rumprof validate`, the viewer and the intake call it. It keeps no
 * state, so the intake's threads may run it at the same time.
 */
#ifndef RP_TOOLS_VALIDATE_VALIDATE_H
#define RP_TOOLS_VALIDATE_VALIDATE_H

#include "proto/profile.h"
#include "tools/validate/findings.h"
#include "tools/validate/series_window.h"

/* A zeroed one is empty. */
struct rp_validation {
    struct rp_findings findings;
    bool is_readable; /* it could be parsed, so the figures below hold */
    int64_t samples;
    int64_t wall_ns, cpu_ns; /* -1 without that sample type */
    struct rp_validated_window window;
};

/*
 * Fills a zeroed `validation`; free it whatever the result. Bad input gives findings, so the only
 * failure is -ENOMEM. `parsed` may be NULL; else it is an empty profile that receives what was
 * read, which saves parsing it again. Free it too.
 */
int rp_validate(const struct rp_validation_input *input, struct rp_validation *validation,
                struct rp_profile *parsed);
void rp_validation_free(struct rp_validation *validation);

/*
 * Checks how the windows of each process follow one another. They may come in any order and from
 * many processes. Each finding is added to the later upload that it concerns. 0 or -ENOMEM.
 */
int rp_validate_series(struct rp_validation *validations, size_t count);

#endif
