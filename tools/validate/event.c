/* event.json, alone and against its profile. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/encoding/rfc3339.h"
#include "exporter/comments.h"
#include "exporter/event.h"
#include "tools/validate/subject.h"
#include "transport/wire_event.h"

#define MAX_TAG_SIZE 200
/* The rum protocol writes whole milliseconds. */
#define ROUNDING_NS RP_MS

json_t *rp_event_member(const json_t *event, const char *group, const char *name)
{
    char dotted[64];
    snprintf(dotted, sizeof dotted, "%s.%s", group, name);
    json_t *member = json_object_get(event, dotted);
    return member ? member : json_object_get(json_object_get(event, group), name);
}

/* Nanoseconds since the epoch, or -1. Only RFC 3339 passes, though our own intake takes more. */
static int64_t read_time(const json_t *event, const char *key)
{
    int64_t epoch_ns;
    return rp_rfc3339_parse(json_string_value(json_object_get(event, key)), &epoch_ns) ? epoch_ns
                                                                                       : -1;
}

static bool read_times(struct rp_subject *subject, const json_t *event)
{
    int64_t start_ns = read_time(event, "start");
    int64_t end_ns = read_time(event, "end");
    if (start_ns < 0 || end_ns < 0) {
        rp_findings_add(subject->findings, RP_RULE_EVENT_INVALID, NULL,
                        "The event's %s is missing, or is not a time with a zone.",
                        start_ns < 0 ? "start" : "end");
        return false;
    }
    if (end_ns < start_ns) {
        rp_findings_add(subject->findings, RP_RULE_EVENT_INVALID,
                        RP_FIGURES({"start_ns", start_ns}, {"end_ns", end_ns}),
                        "The event ends %s before it starts.",
                        rp_time_text(start_ns - end_ns).text);
        return false;
    }
    subject->event_start_ns = start_ns;
    subject->event_end_ns = end_ns;
    return true;
}

static void compare_with_window(const struct rp_subject *subject)
{
    const struct rp_profile *profile = subject->profile;
    int64_t start_ns = profile->start_epoch_ns, end_ns = start_ns + profile->duration_ns;
    int64_t event_ns = subject->event_end_ns - subject->event_start_ns;
    int64_t slack_ns = subject->is_rumprof
                           ? ROUNDING_NS
                           : rp_foreign_slack_ns(RP_MAX(event_ns, profile->duration_ns));
    int64_t start_off_ns = subject->event_start_ns - start_ns;
    int64_t end_off_ns = subject->event_end_ns - end_ns;
    if (llabs(start_off_ns) > slack_ns || llabs(end_off_ns) > slack_ns)
        rp_findings_add(subject->findings, RP_RULE_EVENT_WINDOW_DIFFERS,
                        RP_FIGURES({"event_start_ns", subject->event_start_ns},
                                   {"event_end_ns", subject->event_end_ns}, {"start_ns", start_ns},
                                   {"end_ns", end_ns}),
                        "The event's start is %s from the profile's, and its end %s.",
                        rp_time_text(start_off_ns).text, rp_time_text(end_off_ns).text);
}

/* dd-sdk-ios gives no window. Its event spans the samples, moved by the server time offset. */
static void compare_with_samples(const struct rp_subject *subject)
{
    int64_t event_ns = subject->event_end_ns - subject->event_start_ns;
    int64_t samples_ns = subject->last_sample_ns - subject->first_sample_ns;
    int64_t offset_ns = subject->event_start_ns - subject->first_sample_ns;
    if (samples_ns - RP_SECOND > event_ns)
        rp_findings_add(subject->findings, RP_RULE_EVENT_WINDOW_DIFFERS,
                        RP_FIGURES({"event_ns", event_ns}, {"samples_ns", samples_ns}),
                        "The event lasts %s, but the samples span %s.", rp_time_text(event_ns).text,
                        rp_time_text(samples_ns).text);
    else if (offset_ns > RP_SECOND || subject->last_sample_ns - subject->event_end_ns > RP_SECOND)
        rp_findings_add(
            subject->findings, RP_RULE_EVENT_CLOCK_OFFSET, RP_FIGURES({"offset_ns", offset_ns}),
            "The event's start is %s from the first sample.", rp_time_text(offset_ns).text);
}

static void add_tag(struct rp_subject *subject, const char *tag, size_t size)
{
    const char *colon = memchr(tag, ':', size);
    if (size > MAX_TAG_SIZE || colon == tag || (size > 0 && tag[size - 1] == ':'))
        rp_findings_add(subject->findings, RP_RULE_EVENT_TAG_MALFORMED,
                        RP_FIGURES({"size", (int64_t)size}), "The tag \"%.*s\" %s.",
                        (int)RP_MIN(size, MAX_TAG_SIZE), tag,
                        size > MAX_TAG_SIZE ? "is too long" : "lacks a key or a value");
    if (!colon || size > MAX_TAG_SIZE || colon + 1 == tag + size)
        return;
    char key[MAX_TAG_SIZE + 1];
    snprintf(key, sizeof key, "%.*s", (int)(colon - tag), tag);
    json_t *value = json_stringn(colon + 1, size - strlen(key) - 1);
    subject->findings->failed |= json_object_set_new(subject->event_tags, key, value) != 0;
}

static void read_tags(struct rp_subject *subject, const json_t *event)
{
    subject->event_tags = json_object();
    const char *text = json_string_value(json_object_get(event, "tags_profiler"));
    if (!text) {
        rp_findings_add(subject->findings, RP_RULE_EVENT_INVALID, NULL,
                        "The event's tags_profiler is missing, or is not a string.");
        return;
    }
    for (size_t size; *text; text += size + (text[size] == ',')) {
        size = strcspn(text, ",");
        add_tag(subject, text, size);
    }
    if (!json_object_get(subject->event_tags, "service"))
        rp_findings_add(subject->findings, RP_RULE_EVENT_NO_SERVICE, NULL,
                        "The event has no service tag.");
}

static void compare_tags(const struct rp_subject *subject)
{
    static const char *const keys[] = {"runtime-id", "profile_seq", "profiling_cohort"};
    for (size_t i = 0; i < RP_COUNT(keys); i++) {
        const char *own, *sent = json_string_value(json_object_get(subject->event_tags, keys[i]));
        if (sent && rp_subject_count_tag(subject, keys[i], &own) == 1 && strcmp(own, sent) != 0)
            rp_findings_add(subject->findings, RP_RULE_EVENT_TAG_DIFFERS, NULL,
                            "The event has %s:%s, but the profile has %s:%s.", keys[i], sent,
                            keys[i], own);
    }
}

/* The text of each label with this key, then NULL. Start with *cursor at 0. */
static const char *next_label(const struct rp_profile *profile, const char *key, uint32_t *cursor)
{
    while (*cursor < rp_intern_table_count(&profile->label_sets)) {
        const struct rp_label *label = rp_profile_find_label(profile, ++*cursor, key);
        if (label && label->text)
            return rp_profile_string(profile, label->text);
    }
    return NULL;
}

static void compare_id(const struct rp_subject *subject, const json_t *event, const char *group,
                       const char *label_key)
{
    const char *sent = json_string_value(rp_event_member(event, group, "id"));
    uint32_t cursor = 0;
    for (const char *own; sent && (own = next_label(subject->profile, label_key, &cursor));) {
        if (strcasecmp(own, sent) != 0) {
            rp_findings_add(subject->findings, RP_RULE_EVENT_SESSION_DIFFERS, NULL,
                            "The event is of the %s %s, but samples are of %s.", group, sent, own);
            return;
        }
    }
}

static void compare_views(const struct rp_subject *subject, const json_t *event)
{
    const json_t *views = rp_event_member(event, "view", "id");
    /* The list may have been cut, which the profile's notes then say. */
    size_t listed = 0, comment = 0;
    while (rp_next_comment(subject->profile, RP_COMMENT_VIEW, &comment))
        listed++;
    if (!json_is_array(views) || listed >= RP_MAX_LISTED_VIEWS)
        return;
    json_t *known = json_object();
    for (size_t i = 0; i < json_array_size(views); i++) {
        const char *id = json_string_value(json_array_get(views, i));
        subject->findings->failed |= id && json_object_set_new(known, id, json_true()) != 0;
    }
    uint32_t cursor = 0;
    for (const char *id; (id = next_label(subject->profile, RP_LABEL_VIEW_ID, &cursor));) {
        if (json_object_get(known, id))
            continue;
        rp_findings_add(subject->findings, RP_RULE_EVENT_VIEW_MISSING, NULL,
                        "Samples are of the view %s, which the event does not list.", id);
        json_object_set_new(known, id, json_true());
    }
    json_decref(known);
}

static void check_lists(struct rp_findings *findings, const json_t *event, const char *group,
                        const char *name)
{
    const json_t *ids = rp_event_member(event, group, "id");
    size_t count = json_array_size(ids);
    size_t names = json_array_size(rp_event_member(event, group, name));
    if (json_is_array(ids) && count != names)
        rp_findings_add(findings, RP_RULE_EVENT_LISTS_DIFFER,
                        RP_FIGURES({"ids", (int64_t)count}, {"names", (int64_t)names}),
                        "The length of %s.id is %zu, and of %s.%s %zu.", group, count, group, name,
                        names);
}

static void check_attachments(struct rp_findings *findings, const json_t *event, bool has_rum)
{
    const json_t *names = json_object_get(event, "attachments");
    bool lists_rum = false, lists_profile = false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        lists_rum |= name && strcmp(name, RP_RUM_EVENTS_FILE) == 0;
        lists_profile |= name && strcmp(name, RP_RUM_EVENTS_FILE) != 0;
    }
    if (!lists_profile)
        rp_findings_add(findings, RP_RULE_EVENT_ATTACHMENTS, NULL,
                        "The event's attachments name no profile.");
    else if (lists_rum != has_rum)
        rp_findings_add(findings, RP_RULE_EVENT_ATTACHMENTS, NULL, RP_RUM_EVENTS_FILE " is %s.",
                        has_rum ? "sent, but is not among the event's attachments"
                                : "among the event's attachments, but is not sent");
}

static void check_members(struct rp_subject *subject, const json_t *event, bool has_rum)
{
    if (read_times(subject, event)) {
        if (subject->profile->start_epoch_ns > 0)
            compare_with_window(subject);
        else if (subject->first_sample_ns > 0)
            compare_with_samples(subject);
    }
    read_tags(subject, event);
    compare_tags(subject);
    compare_id(subject, event, "application", RP_LABEL_APPLICATION_ID);
    compare_id(subject, event, "session", RP_LABEL_SESSION_ID);
    compare_views(subject, event);
    check_lists(subject->findings, event, "view", "name");
    check_lists(subject->findings, event, "vital", "label");
    check_attachments(subject->findings, event, has_rum);
}

void rp_check_event(struct rp_subject *subject, const struct rp_validation_input *input)
{
    json_error_t problem;
    json_t *event = NULL;
    if (input->event.data)
        subject->findings->failed |=
            rp_json_parse(input->event.data, input->event.size, &event, &problem) == -ENOMEM;
    if (json_is_object(event))
        check_members(subject, event, input->rum_events.data != NULL);
    else if (input->event.data)
        rp_findings_add(subject->findings, RP_RULE_EVENT_INVALID, NULL,
                        "The event is not a JSON object: %s.",
                        event ? "it is an array" : problem.text);
    if (input->rum_events.data)
        rp_check_rum_events(subject->findings, event, input->rum_events);
    json_decref(event);
}
