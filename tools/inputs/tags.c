#include "tools/inputs/tags.h"

#include <errno.h>
#include <string.h>

#include "base/encoding/json.h"
#include "exporter/comments.h"

/* `key` ends in a colon, or is empty. */
static bool add_tag(rp_names *tags, const char *key, const char *value, size_t size)
{
    struct rp_buffer tag = {0};
    rp_buffer_printf(&tag, "%s%.*s", key, (int)size, value);
    bool is_added =
        !tag.failed && (size == 0 || !strchr(tag.data, ':') || rp_names_add(tags, tag.data));
    rp_buffer_free(&tag);
    return is_added;
}

static bool add_comments(rp_names *tags, const struct rp_profile *profile)
{
    size_t cursor = 0;
    for (const char *tag; (tag = rp_next_comment(profile, RP_COMMENT_TAG, &cursor));)
        if (!add_tag(tags, "", tag, strlen(tag)))
            return false;
    cursor = 0;
    const char *process = rp_next_comment(profile, RP_COMMENT_PROCESS, &cursor);
    if (!process || rp_next_comment(profile, RP_COMMENT_PROCESS, &cursor))
        return true;
    size_t digits = strcspn(process, " ");
    const char *name = process + digits + (process[digits] == ' ');
    return add_tag(tags, RP_LABEL_PROCESS_ID ":", process, digits) &&
           add_tag(tags, RP_LABEL_PROCESS_NAME ":", name, strlen(name));
}

/* What is not JSON is left to the validator. */
static bool add_event(rp_names *tags, struct rp_bytes text)
{
    json_t *event = NULL;
    bool is_whole = text.size == 0 || text.size > RP_BODY_MAX_JSON_SIZE ||
                    rp_json_parse(text.data, text.size, &event, NULL) != -ENOMEM;
    const char *list = json_string_value(json_object_get(event, "tags_profiler"));
    for (size_t size; is_whole && list && *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        is_whole = add_tag(tags, "", list, size);
    }
    const json_t *id = json_object_get(event, "session.id");
    const char *session =
        json_string_value(id ? id : json_object_get(json_object_get(event, "session"), "id"));
    is_whole =
        is_whole && (!session || add_tag(tags, RP_LABEL_SESSION_ID ":", session, strlen(session)));
    json_decref(event);
    return is_whole;
}

/* SERVICE{KEY=VALUE,...} */
static bool add_series(rp_names *tags, const char *name)
{
    size_t size = strcspn(name, "{");
    bool is_whole = add_tag(tags, "service:", name, size);
    for (name += size; is_whole && (*name == '{' || *name == ','); name += size) {
        name += 1 + strspn(name + 1, " ");
        size = strcspn(name, ",}");
        size_t key_size = strcspn(name, "=");
        struct rp_buffer key = {0};
        rp_buffer_printf(&key, "%.*s:", (int)RP_MIN(key_size, size), name);
        is_whole = !key.failed && (key_size >= size || add_tag(tags, key.data, name + key_size + 1,
                                                               size - key_size - 1));
        rp_buffer_free(&key);
    }
    return is_whole;
}

bool rp_input_tags(const struct rp_input *input, const struct rp_profile *profile, rp_names *tags)
{
    /* A series' name has lost the characters that Pyroscope refuses, so comments come first. */
    bool has_own = rp_next_comment(profile, RP_COMMENT_TAG, &(size_t){0});
    return add_comments(tags, profile) && add_event(tags, input->event) &&
           (has_own || !input->series_name.data || add_series(tags, input->series_name.data));
}
