#include <math.h>

#include "base/encoding/json.h"
#include "tools/diff/print.h"

static const char *const scope_names[] = {"self", "own", "total"};
static const char *const outcome_names[] = {"passed", "undecided", "failed"};

static json_t *change_json(const struct rp_change *change)
{
    return json_pack("{s:f, s:f, s:o}", "old", change->values[RP_OLD], "new",
                     change->values[RP_NEW], "margin",
                     isinf(change->margin) ? json_null() : json_real(change->margin));
}

static json_t *name_json(const struct rp_diff *diff, uint32_t function)
{
    return function ? rp_json_of_text(rp_function_label(&diff->functions, function)) : json_null();
}

/* Frees the list and returns NULL if that fails. */
static json_t *inserted(json_t *list, size_t index, json_t *item)
{
    if (json_array_insert_new(list, index, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *lines_json(const struct rp_diff *diff)
{
    json_t *list = json_array();
    for (size_t i = 0; i < diff->lines.count; i++) {
        const struct rp_diff_line *line = &diff->lines.items[i];
        json_t *path = json_array();
        for (uint32_t node = line->node; node; node = diff->nodes.items[node].parent)
            path = inserted(path, 0, name_json(diff, diff->nodes.items[node].function));
        list =
            inserted(list, i,
                     json_pack("{s:o, s:s, s:o, s:b, s:o}", "function",
                               name_json(diff, line->function), "scope", scope_names[line->scope],
                               "change", change_json(rp_diff_line_change(diff, line)), "is_idle",
                               line->is_idle, "path", path));
    }
    return list;
}

static json_t *functions_json(const struct rp_diff *diff)
{
    json_t *list = json_array();
    for (uint32_t id = 1; id <= diff->functions.sightings.count; id++) {
        const struct rp_change *scopes = diff->by_function[id].scopes;
        if (scopes[RP_SCOPE_TOTAL].values[RP_OLD] == 0 &&
            scopes[RP_SCOPE_TOTAL].values[RP_NEW] == 0)
            continue;
        list = inserted(list, json_array_size(list),
                        json_pack("{s:o, s:o, s:o, s:o}", "name", name_json(diff, id), "self",
                                  change_json(&scopes[RP_SCOPE_SELF]), "own",
                                  change_json(&scopes[RP_SCOPE_OWN]), "total",
                                  change_json(&scopes[RP_SCOPE_TOTAL])));
    }
    return list;
}

static json_t *side_json(const struct rp_diff_side *side)
{
    return json_pack("{s:f, s:I, s:I, s:I, s:f}", "divisor", side->divisor, "profiles",
                     (json_int_t)side->used_count, "left_out",
                     (json_int_t)(side->inputs.count - side->used_count), "runs",
                     (json_int_t)side->run_count, "seconds", side->seconds);
}

static json_t *verdict_json(const struct rp_diff *diff, const struct rp_verdict *verdict)
{
    return verdict
               ? json_pack("{s:s, s:f, s:b, s:o}", "outcome", outcome_names[verdict->outcome],
                           "percent", verdict->percent, "has_whole_grown", verdict->has_whole_grown,
                           "function", name_json(diff, verdict->function))
               : json_null();
}

json_t *rp_diff_json(const struct rp_diff *diff, const struct rp_verdict *verdict)
{
    return json_pack(
        "{s:o, s:o, s:s, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "type",
        rp_json_of_text(diff->type_name), "unit", rp_json_of_text(diff->unit), "per",
        rp_basis_word(diff->basis), "operation",
        diff->basis == RP_PER_OPERATION ? rp_json_of_text(diff->operation) : json_null(),
        "omits_idle_time", diff->omits_idle_time, "old", side_json(&diff->sides[RP_OLD]), "new",
        side_json(&diff->sides[RP_NEW]), "whole", change_json(&diff->whole),
        "profiler_cpu_ns_per_second", change_json(&diff->cost), "gate", verdict_json(diff, verdict),
        "changes", lines_json(diff), "functions", functions_json(diff));
}
