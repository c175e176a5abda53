#include "tools/viewer/why_json.h"

#include <inttypes.h>

#include "base/clock.h"
#include "tools/viewer/profile_json.h"
#include "tools/why/explain.h"
#include "tools/why/wording.h"

/* NULL without memory. */
static json_t *take_text(struct rp_buffer *text)
{
    json_t *value = text->failed ? NULL : json_string(text->data);
    rp_buffer_free(text);
    return value;
}

static void append_rules(struct rp_buffer *out, const struct rp_why *why)
{
#define X(id, name, text) name,
    static const char *const names[] = {RP_PHRASES(X)};
#undef X
    rp_buffer_printf(out,
                     "\"maxCauses\":%d,\"maxHolderCauses\":%d,\"leastShare\":%g,\"fullCover\":%g,"
                     "\"hasGuesses\":%d,\"phrases\":{",
                     RP_WHY_MAX_CAUSES, RP_WHY_MAX_HOLDER_CAUSES, RP_WHY_LEAST_SHARE,
                     RP_WHY_FULL_COVER, why->has_guesses);
    for (enum rp_phrase id = 0; id < RP_PHRASE_COUNT; id++) {
        rp_buffer_printf(out, "%s\"%s\":", id ? "," : "", names[id]);
        rp_page_append_json(out, "", json_string(rp_why_phrase(id)));
    }
    rp_buffer_printf(out, "}");
}

static void append_causes(struct rp_buffer *out, const struct rp_why *why)
{
    rp_buffer_printf(out, ",\"causes\":[{}");
    for (uint32_t id = 1; id <= why->causes.count; id++) {
        const struct rp_why_cause *cause = rp_why_cause(why, id);
        const char *wait = rp_activity_wait(cause->activity);
        struct rp_buffer sentence = {0}, place = {0};
        rp_why_word_cause(&sentence, why, id);
        rp_why_word_place(&place, why, id);
        rp_page_append_json(out, ",",
                            json_pack("{s:i,s:i,s:i,s:s,s:b,s:o,s:o}", "parent", (int)cause->parent,
                                      "rest", (int)cause->rest, "fn", (int)cause->function,
                                      "activity", *wait ? wait : rp_activity_state(cause->activity),
                                      "leadsToDeadlock", cause->leads_to_deadlock, "sentence",
                                      take_text(&sentence), "place", take_text(&place)));
    }
    rp_buffer_printf(out, "]");
}

static void append_threads(struct rp_buffer *out, const struct rp_why *why)
{
    rp_buffer_printf(out, ",\"threads\":[{}");
    for (size_t i = 0; i < why->threads.count; i++)
        rp_page_append_json(out, ",",
                            json_pack("{s:s,s:b}", "title",
                                      rp_why_string(why, why->threads.items[i].title), "isIdle",
                                      why->threads.items[i].is_idle));
    rp_buffer_printf(out, "]");
}

static void append_events(struct rp_buffer *out, const struct rp_why *why)
{
    int64_t origin_s = why->end_ns / RP_SECOND, origin_ns = origin_s * RP_SECOND;
    rp_buffer_printf(out, ",\"originSeconds\":%" PRId64 ",\"events\":[", origin_s);
    for (size_t i = 0; i < why->events.count; i++) {
        const struct rp_why_event *event = &why->events.items[i];
        struct rp_buffer heading = {0};
        rp_why_word_event(&heading, why, event);
        rp_page_append_json(
            out, i ? "," : "",
            json_pack("{s:s,s:I,s:I,s:i,s:s,s:o}", "id", rp_why_string(why, event->id), "start",
                      (json_int_t)(event->start_ns - origin_ns), "end",
                      (json_int_t)(event->end_ns - origin_ns), "thread", (int)event->thread,
                      "processId", rp_why_string(why, rp_why_process_id(why, event->process)),
                      "heading", take_text(&heading)));
    }
    rp_buffer_printf(out, "]");
}

void rp_page_append_parts(struct rp_buffer *out, const struct rp_why *why, size_t first,
                          size_t most)
{
    for (size_t i = first; i < RP_MIN(first + most, rp_why_part_count(why)) && !out->failed; i++) {
        struct rp_why_part part = rp_why_part(why, i);
        const struct rp_why_span *span = &why->spans.items[part.span];
        rp_buffer_printf(
            out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%d,%" PRId64 ",%" PRId64 ",%" PRId64,
            i ? "," : "", span->sample, part.cause, part.thread, span->is_idle, part.time_ns,
            span->end_ns - part.start_ns, span->end_ns - part.end_ns);
    }
}

void rp_page_append_why(struct rp_buffer *out, const struct rp_why *why)
{
    append_rules(out, why);
    append_causes(out, why);
    append_threads(out, why);
    append_events(out, why);
}
