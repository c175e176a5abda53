/* rum-mobile-events.json, alone and against the ids in its event. */
#include <errno.h>
#include <string.h>

#include "base/encoding/json.h"
#include "tools/validate/subject.h"

/* Each is also the group of the event's list of such ids, as in vital.id. */
static const char *const types[] = {"vital", "error", "long_task"};

static const char *text_of(const json_t *item, const char *key)
{
    return json_string_value(json_object_get(item, key));
}

static const char *find_fault(const json_t *item)
{
    const json_t *start = json_object_get(item, "start_ns");
    const json_t *duration = json_object_get(item, "duration_ns");
    if (!text_of(item, "id"))
        return "has no id";
    if (!text_of(item, "type"))
        return "has no type";
    if (!json_is_integer(start) || json_integer_value(start) < 0)
        return "has no start_ns that is a whole number from 0 up";
    if (duration && (!json_is_integer(duration) || json_integer_value(duration) < 0))
        return "has a duration_ns that is not a whole number from 0 up";
    return NULL;
}

static void compare_ids(struct rp_findings *findings, const json_t *event, const json_t *items,
                        const char *type)
{
    const json_t *ids = rp_event_member(event, type, "id");
    json_t *is_sent = json_object();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        findings->failed |= id && json_object_set_new(is_sent, id, json_false()) != 0;
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *id = text_of(item, "id");
        if (strcmp(text_of(item, "type"), type) != 0)
            continue;
        if (json_object_get(is_sent, id))
            json_object_set_new(is_sent, id, json_true());
        /* The event of a launch lists no hangs or long tasks. */
        else if (json_is_array(ids) || (!ids && strcmp(type, "vital") == 0))
            rp_findings_add(findings, RP_RULE_RUM_EVENTS_DIFFER, NULL,
                            "The %s %s is among the RUM events, but not in the event's %s.id.",
                            type, id, type);
    }
    for (void *at = json_object_iter(is_sent); at; at = json_object_iter_next(is_sent, at))
        if (json_is_false(json_object_iter_value(at)))
            rp_findings_add(findings, RP_RULE_RUM_EVENTS_DIFFER, NULL,
                            "The event's %s.id has %s, which is not among the RUM events.", type,
                            json_object_iter_key(at));
    json_decref(is_sent);
}

void rp_check_rum_events(struct rp_findings *findings, const json_t *event, struct rp_bytes text)
{
    json_error_t problem;
    json_t *items;
    findings->failed |= rp_json_parse(text.data, text.size, &items, &problem) == -ENOMEM;
    bool is_valid = json_is_array(items);
    if (!is_valid)
        rp_findings_add(findings, RP_RULE_RUM_EVENTS_INVALID, NULL,
                        "The RUM events are not a JSON array: %s.",
                        items ? "they are an object" : problem.text);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *fault = find_fault(json_array_get(items, i));
        if (fault)
            rp_findings_add(findings, RP_RULE_RUM_EVENTS_INVALID,
                            RP_FIGURES({"position", (int64_t)i + 1}), "RUM event %zu %s.", i + 1,
                            fault);
        is_valid &= !fault;
    }
    if (is_valid && json_is_object(event))
        for (size_t i = 0; i < RP_COUNT(types); i++)
            compare_ids(findings, event, items, types[i]);
    json_decref(items);
}
