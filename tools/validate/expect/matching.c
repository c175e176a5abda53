/* Finds the samples whose stack and labels match one expected stack. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/validate/expect/expectation.h"

#define MAX_FOLDED_SIZE (4 * RP_MIB)

enum verdict { UNKNOWN, DIFFERS, MATCHES };

struct matcher {
    const struct rp_expected_stack *expected;
    const struct rp_profile *profile;
    uint8_t *by_stack, *by_labels; /* verdicts, so that each is matched once */
    RP_ARRAY(uint32_t) path;
    struct rp_buffer folded;
    int result;
};

static bool matches(struct matcher *matcher, struct rp_pattern *pattern, const char *text)
{
    int result = rp_pattern_match(pattern, text, strlen(text));
    if (result < 0)
        matcher->result = result;
    return result > 0;
}

/* The root first, with inlined functions. A location without names adds nothing. */
static bool stack_matches(struct matcher *matcher, uint32_t stack)
{
    const struct rp_profile *profile = matcher->profile;
    struct rp_buffer *folded = &matcher->folded;
    matcher->path.count = folded->size = 0;
    for (; stack; stack = rp_profile_stack(profile, stack).callers)
        folded->failed |= !rp_array_push(&matcher->path, rp_profile_stack(profile, stack).location);
    while (matcher->path.count > 0) {
        struct rp_location location =
            rp_profile_location(profile, matcher->path.items[--matcher->path.count]);
        for (uint32_t i = location.line_count; i-- > 0 && folded->size <= MAX_FOLDED_SIZE;) {
            const char *name = rp_profile_string(
                profile, rp_profile_function(profile, location.lines[i].function).name);
            rp_buffer_append(folded, ";", 1);
            rp_buffer_append(folded, name, strlen(name));
        }
    }
    if (folded->failed || folded->size > MAX_FOLDED_SIZE)
        matcher->result = folded->failed ? -ENOMEM : -E2BIG;
    return matcher->result == 0 &&
           matches(matcher, matcher->expected->pattern, folded->size ? folded->data + 1 : "");
}

/* prof-correctness reads OpenTelemetry's keys as Datadog's. */
static const char *usual_key(const char *key)
{
    static const char *const aliases[][2] = {
        {"thread.id", RP_LABEL_THREAD_ID},
        {"thread.name", RP_LABEL_THREAD_NAME},
        {"process.pid", RP_LABEL_PROCESS_ID},
        {"process.id", RP_LABEL_PROCESS_ID},
        {"service.name", "service"},
        {"trace.id", "trace id"},
        {"trace_id", "trace id"},
        {"span.id", "span id"},
        {"span_id", "span id"},
        {"local_root_span_id", "local root span id"},
        {"local.root.span.id", "local root span id"},
    };
    for (size_t i = 0; i < RP_COUNT(aliases); i++)
        if (strcmp(key, aliases[i][0]) == 0)
            return aliases[i][1];
    return key;
}

static json_t *decimal(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

/* As text. A 0 without a unit is no label, as pprof reads it. */
static json_t *list_values(struct matcher *matcher, struct rp_sample sample, const char *key)
{
    json_t *values = json_array();
    bool whole = values != NULL;
    if (sample.end_epoch_ns && strcmp(key, RP_LABEL_END_TIMESTAMP) == 0)
        whole = json_array_append_new(values, decimal(sample.end_epoch_ns)) == 0;
    size_t count;
    const struct rp_label *labels = rp_profile_labels(matcher->profile, sample.labels, &count);
    for (const struct rp_label *label = labels; whole && count-- > 0; label++) {
        if ((!label->text && !label->number && !label->unit) ||
            strcmp(usual_key(rp_profile_string(matcher->profile, label->key)), key) != 0)
            continue;
        const char *text = rp_profile_string(matcher->profile, label->text);
        whole = json_array_append_new(values, label->text ? json_string(text)
                                                          : decimal(label->number)) == 0;
    }
    if (!whole)
        matcher->result = -ENOMEM;
    return values;
}

static size_t count_equal(const json_t *list, const json_t *value)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        count += json_equal(json_array_get(list, i), value);
    return count;
}

static bool label_matches(struct matcher *matcher, struct rp_sample sample,
                          const struct rp_expected_label *expected)
{
    json_t *values = list_values(matcher, sample, expected->key);
    size_t count = json_array_size(values);
    bool agrees = count > 0 && (expected->pattern || count == json_array_size(expected->values));
    for (size_t i = 0; agrees && i < count; i++) {
        const json_t *value = json_array_get(values, i);
        agrees = expected->pattern
                     ? matches(matcher, expected->pattern, json_string_value(value))
                     : count_equal(values, value) == count_equal(expected->values, value);
    }
    json_decref(values);
    return agrees;
}

/* A timestamp is not a part of a label set, so it is matched for each sample. */
static bool labels_match(struct matcher *matcher, struct rp_sample sample, bool of_timestamps)
{
    for (size_t i = 0; i < matcher->expected->labels.count; i++) {
        const struct rp_expected_label *label = &matcher->expected->labels.items[i];
        if ((strcmp(label->key, RP_LABEL_END_TIMESTAMP) == 0) == of_timestamps &&
            !label_matches(matcher, sample, label))
            return false;
    }
    return true;
}

static bool sample_matches(struct matcher *matcher, struct rp_sample sample)
{
    uint8_t *labels = &matcher->by_labels[sample.labels], *stack = &matcher->by_stack[sample.stack];
    if (*labels == UNKNOWN)
        *labels = labels_match(matcher, sample, false) ? MATCHES : DIFFERS;
    if (*labels == MATCHES && *stack == UNKNOWN)
        *stack = stack_matches(matcher, sample.stack) ? MATCHES : DIFFERS;
    return *labels == MATCHES && *stack == MATCHES && labels_match(matcher, sample, true);
}

int rp_expected_stack_sum(const struct rp_expected_stack *expected,
                          const struct rp_profile *profile, int type_index, int64_t *sum)
{
    struct matcher matcher = {
        .expected = expected,
        .profile = profile,
        .by_stack = calloc(rp_intern_table_count(&profile->stacks) + 1, 1),
        .by_labels = calloc(rp_intern_table_count(&profile->label_sets) + 1, 1),
    };
    matcher.result = matcher.by_stack && matcher.by_labels ? 0 : -ENOMEM;
    *sum = 0;
    for (size_t i = 0; matcher.result == 0 && i < profile->samples.count; i++) {
        int64_t value = rp_profile_values(profile, i)[type_index];
        if (value != 0 && sample_matches(&matcher, profile->samples.items[i]))
            *sum = rp_value_add(*sum, value);
    }
    free(matcher.by_stack);
    free(matcher.by_labels);
    free(matcher.path.items);
    rp_buffer_free(&matcher.folded);
    return matcher.result;
}
