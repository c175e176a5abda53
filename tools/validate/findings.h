/*
 * A list of the rules that an input broke, each with its message and figures. The validator's
 * checks add to it, and the CLI, the viewer and the intake show it. One thread at a time may use a
 * list.
 */
#ifndef RP_TOOLS_VALIDATE_FINDINGS_H
#define RP_TOOLS_VALIDATE_FINDINGS_H

#include <jansson.h>
#include <stdint.h>

#include "base/array.h"
#include "base/macros.h"
#include "tools/validate/rules.h"

struct rp_finding {
    enum rp_rule rule; /* rp_rules[rule] has its id, severity and advice */
    char *message;     /* valid UTF-8 that quotes the input: escape it for a terminal or a page */
    json_t *figures;   /* an object of numbers and strings */
    int64_t count;     /* how often the rule was broken; the message is of the first time */
};

/* A zeroed one is empty. */
struct rp_findings {
    RP_ARRAY(struct rp_finding) list;
    bool failed; /* memory ran out */
};

/* Takes over `figures`, which may be NULL. A rule that is already listed is only counted. */
void rp_findings_add(struct rp_findings *findings, enum rp_rule rule, json_t *figures,
                     const char *format, ...) RP_PRINTF(4, 5);

/* The same, but it is listed each time. */
void rp_findings_add_each(struct rp_findings *findings, enum rp_rule rule, json_t *figures,
                          const char *format, ...) RP_PRINTF(4, 5);

/* Counts one more breach of a rule that is listed, or else returns false. */
bool rp_findings_repeat(struct rp_findings *findings, enum rp_rule rule);

size_t rp_findings_count(const struct rp_findings *findings, enum rp_severity severity);

/*
 * The gravest first. NULL without memory.
 *   [{"id": "thread-cpu-over-wall", "severity": "error" | "warning" | "info", "message": TEXT,
 *     "count": N, "figures": {"cpu_ns": N, ...}, "advice": TEXT}, ...]
 */
json_t *rp_findings_json(const struct rp_findings *findings);

void rp_findings_free(struct rp_findings *findings);

/* Whole numbers by name, for a finding: RP_FIGURES({"cpu_ns", cpu_ns}, {"wall_ns", wall_ns}). */
struct rp_figure {
    const char *name;
    int64_t value;
};
json_t *rp_figures(const struct rp_figure *figures);
#define RP_FIGURES(...) rp_figures((const struct rp_figure[]){__VA_ARGS__, {NULL, 0}})

/* A time for a message, as in "%s", rp_time_text(ns).text. */
struct rp_time_text {
    char text[32];
};
struct rp_time_text rp_time_text(int64_t ns);

#endif
