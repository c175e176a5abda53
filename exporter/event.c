#include "exporter/event.h"

#include "base/encoding/json.h"
#include "exporter/comments.h"

static bool set_text(json_t *event, const char *key, const char *text)
{
    return !*text || json_object_set_new(event, key, rp_json_of_text(text)) == 0;
}

void rp_append_event(struct rp_buffer *out, const struct rp_window *windows, size_t count,
                     const struct rp_profile *profile, json_t *rum)
{
    bool recovered = false;
    for (size_t i = 0; i < count; i++)
        recovered |= windows[i].seal == RP_SEAL_NONE;
    struct rp_profile first = {0};
    rp_add_tags(&first, windows, recovered);
    json_t *event =
        json_pack("{s:I, s:I, s:[]}", "start_ns", (json_int_t)profile->start_epoch_ns, "end_ns",
                  (json_int_t)rp_value_add(profile->start_epoch_ns, profile->duration_ns), "tags");
    bool whole = event && set_text(event, "application_id", windows->session.application_id) &&
                 set_text(event, "session_id", windows->session.session_id) &&
                 json_object_update(event, rum) == 0;
    size_t cursor = 0;
    for (const char *tag; whole && (tag = rp_next_comment(&first, RP_COMMENT_TAG, &cursor));)
        whole = json_array_append_new(json_object_get(event, "tags"), json_string(tag)) == 0;
    if (whole && !first.failed)
        rp_json_append(out, event, JSON_COMPACT);
    else
        out->failed = true;
    json_decref(event);
    rp_profile_free(&first);
}
