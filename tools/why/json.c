#include "tools/why/json.h"

#include <math.h>

#include "tools/why/wording.h"

static json_t *text_or_null(const char *text)
{
    return *text ? json_string(text) : json_null();
}

static json_t *name_of(const struct rp_why *why, uint32_t id)
{
    return text_or_null(rp_why_string(why, id));
}

static json_int_t whole_ns(double time_ns)
{
    return llround(RP_MIN(time_ns, (double)RP_WHY_MAX_NS));
}

/* Releases the list if the item cannot be added, so that the failure reaches the top. */
static json_t *with_item(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *thread_json(const struct rp_why *why, uint32_t id)
{
    const struct rp_why_thread *thread = id ? rp_why_thread(why, id) : NULL;
    return thread && (thread->id || thread->name)
               ? json_pack("{s:o,s:o,s:o}", "id", name_of(why, thread->id), "name",
                           name_of(why, thread->name), "process_id",
                           name_of(why, thread->process_id))
               : json_null();
}

static json_t *event_json(const struct rp_why *why, const struct rp_why_event *event)
{
    if (!event)
        return json_null();
    return json_pack("{s:o,s:s,s:o,s:I,s:I,s:b,s:b,s:o}", "id", name_of(why, event->id), "kind",
                     rp_why_event_noun(event->kind), "name", name_of(why, event->name), "start_ns",
                     (json_int_t)event->start_ns, "duration_ns",
                     (json_int_t)(event->end_ns - event->start_ns), "is_open", event->is_open,
                     "is_fatal", event->is_fatal, "thread", thread_json(why, event->thread));
}

/* Takes the lines from *next on that have this depth, each with the deeper ones that follow it. */
static json_t *causes_json(const struct rp_why *why, const struct rp_explanation *explanation,
                           size_t *next, unsigned depth)
{
    json_t *list = json_array();
    while (*next < explanation->lines.count && explanation->lines.items[*next].depth == depth) {
        const struct rp_why_line *line = &explanation->lines.items[(*next)++];
        const struct rp_why_cause *cause = rp_why_cause(why, line->cause);
        list = with_item(
            list, json_pack("{s:s,s:I,s:o,s:o,s:o,s:o,s:i,s:o,s:i,s:b,s:o}", "text",
                            line->text.data, "time_ns", whole_ns(line->time_ns), "state",
                            text_or_null(rp_activity_state(cause->activity)), "wait",
                            text_or_null(rp_activity_wait(cause->activity)), "function",
                            text_or_null(rp_function_label(&why->functions, cause->function)),
                            "call", text_or_null(rp_function_label(&why->functions, cause->call)),
                            "place_count", (int)line->place_count, "thread",
                            thread_json(why, line->thread), "thread_count", (int)line->thread_count,
                            "is_deadlock", cause->activity == RP_ACTIVITY_DEADLOCK, "holders",
                            causes_json(why, explanation, next, depth + 1)));
    }
    return list;
}

static json_t *explanation_json(const struct rp_why *why, struct rp_why_selection selection)
{
    struct rp_explanation explanation = {0};
    json_t *value = NULL;
    if (rp_why_explain(why, selection, &explanation) == 0) {
        json_t *lines = json_array();
        size_t first = 0;
        for (size_t i = 0; i < explanation.lines.count; i++) {
            lines = with_item(lines, json_string(explanation.lines.items[i].text.data));
            first += first == i && explanation.lines.items[i].depth == 0;
        }
        value = json_pack("{s:o,s:I,s:I,s:o,s:o}", "event", event_json(why, selection.event),
                          "total_ns", whole_ns(explanation.total_ns), "idle_ns",
                          whole_ns(explanation.idle_ns), "lines", lines, "causes",
                          causes_json(why, &explanation, &first, 1));
    }
    rp_explanation_free(&explanation);
    return value;
}

json_t *rp_why_json(const struct rp_why *why, const struct rp_why_selection *selections,
                    size_t count)
{
    json_t *explanations = json_array(), *events = json_array();
    for (size_t i = 0; i < count; i++)
        explanations = with_item(explanations, explanation_json(why, selections[i]));
    for (size_t i = 0; i < why->events.count; i++)
        events = with_item(events, event_json(why, &why->events.items[i]));
    return json_pack("{s:o,s:o}", "explanations", explanations, "events", events);
}
