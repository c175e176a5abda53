/*
 * V8's .cpuprofile, which is the DevTools protocol's Profiler.Profile: a tree of nodes, and the
 * node and the time of each sample. V8 samples its thread by the clock, running or not: it is wall
 * time.
 */
#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "exporter/intervals.h"
#include "exporter/stacks.h"
#include "proto/sample_types.h"
#include "tools/inputs/import.h"
#include "tools/inputs/sniff.h"

#define MAX_SIZE (64 * RP_MIB) /* parsed, JSON takes many times its size */
#define MAX_SPAN_US 1e15
#define THREAD_NAME "JavaScript"
#define FILE_SCHEME "file://"

struct node {
    const json_t *json;
    uint32_t parent, stack; /* nodes count from 1 */
    enum { UNSEEN, ON_PATH, DONE } progress;
};

struct tick {
    int64_t time_ns; /* since the start */
    uint32_t node, order;
};

struct reader {
    struct rp_profile *profile;
    struct rp_error *error;
    struct rp_intern_table ids;
    struct node *nodes;
    RP_ARRAY(uint32_t) path;
    RP_ARRAY(struct tick) ticks;
};

static enum rp_likelihood detect(struct rp_bytes start)
{
    static const char *const keys[] = {"nodes", "startTime", "endTime", "samples", "timeDeltas"};
    char text[RP_SNIFF_SIZE + 1] = "", key[16] = "";
    memcpy(text, start.data, start.size);
    if (sscanf(text, " { \"%15[A-Za-z]", key) != 1)
        return RP_IS_NOT;
    if (strstr(text, "\"nodes\"") && strstr(text, "\"callFrame\""))
        return RP_IS;
    for (size_t i = 0; i < RP_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return RP_MAY_BE;
    return RP_IS_NOT;
}

static const json_t *frame_member(const struct node *node, const char *key)
{
    return json_object_get(json_object_get(node->json, "callFrame"), key);
}

static const char *frame_text(const struct node *node, const char *key)
{
    const char *text = json_string_value(frame_member(node, key));
    return text ? text : "";
}

/* 0 if there is none. */
static uint32_t find_node(const struct reader *reader, const json_t *id)
{
    double number = json_number_value(id);
    return json_is_number(id) ? rp_intern_table_find(&reader->ids, &number, sizeof number) : 0;
}

static int link_node(struct reader *reader, uint32_t child, uint32_t parent)
{
    if (!child || !parent)
        return rp_fail(reader->error, -EBADMSG, "a node names a parent or child that it lacks");
    if (reader->nodes[child].parent && reader->nodes[child].parent != parent)
        return rp_fail(reader->error, -EBADMSG, "a node has two parents");
    reader->nodes[child].parent = parent;
    return 0;
}

static int read_nodes(struct reader *reader, const json_t *list)
{
    size_t count = json_array_size(list);
    if (!(reader->nodes = calloc(count + 1, sizeof *reader->nodes)))
        return -ENOMEM;
    for (uint32_t id = 1; id <= count; id++) {
        const json_t *node = reader->nodes[id].json = json_array_get(list, id - 1);
        double number = json_number_value(json_object_get(node, "id"));
        uint32_t added = rp_intern_table_add(&reader->ids, &number, sizeof number);
        if (!added)
            return -ENOMEM;
        if (added != id || !json_is_object(json_object_get(node, "callFrame")))
            return rp_fail(reader->error, -EBADMSG, "node %u lacks a callFrame or an id of its own",
                           id);
    }
    int result = 0;
    for (uint32_t id = 1; result == 0 && id <= count; id++) {
        const json_t *parent = json_object_get(reader->nodes[id].json, "parent");
        const json_t *children = json_object_get(reader->nodes[id].json, "children");
        if (json_is_number(parent))
            result = link_node(reader, id, find_node(reader, parent));
        for (size_t i = 0; result == 0 && i < json_array_size(children); i++)
            result = link_node(reader, find_node(reader, json_array_get(children, i)), id);
    }
    return result;
}

static uint32_t add_file(struct rp_profile *profile, const char *url)
{
    if (strncmp(url, FILE_SCHEME, strlen(FILE_SCHEME)) != 0)
        return rp_profile_add_string(profile, url);
    int size = 0;
    char *path = curl_easy_unescape(NULL, url + strlen(FILE_SCHEME), 0, &size);
    profile->failed |= !path;
    uint32_t id = path ? rp_profile_add_bytes(profile, path, (size_t)size) : 0;
    curl_free(path);
    return id;
}

static uint32_t add_location(struct rp_profile *profile, const struct node *node)
{
    const char *name = frame_text(node, "functionName");
    const json_t *start = frame_member(node, "lineNumber"); /* counted from 0 */
    double number = json_is_number(start) ? json_number_value(start) : -1;
    struct rp_function function = {
        .filename = add_file(profile, frame_text(node, "url")),
        .start_line = number >= 0 && number < UINT32_MAX ? (uint32_t)number + 1 : 0};
    function.name =
        rp_profile_add_string(profile, *name || function.filename ? name : "(anonymous)");
    struct rp_line line = {.function = rp_profile_add_function(profile, function)};
    return rp_profile_add_location(profile, (struct rp_location){.line_count = 1, .lines = &line});
}

static int make_stack(struct reader *reader, uint32_t id)
{
    for (; id && reader->nodes[id].progress != DONE; id = reader->nodes[id].parent) {
        if (reader->nodes[id].progress == ON_PATH)
            return rp_fail(reader->error, -EBADMSG, "a node is its own ancestor");
        reader->nodes[id].progress = ON_PATH;
        if (!rp_array_push(&reader->path, id))
            return -ENOMEM;
    }
    while (reader->path.count > 0) {
        struct node *node = &reader->nodes[reader->path.items[--reader->path.count]];
        if (node->parent || strcmp(frame_text(node, "functionName"), "(root)") != 0)
            node->stack = rp_profile_add_stack(reader->profile, reader->nodes[node->parent].stack,
                                               add_location(reader->profile, node));
        node->progress = DONE;
    }
    return 0;
}

static int compare_ticks(const void *left, const void *right)
{
    const struct tick *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* V8 gathers samples from two queues, so that a delta may be negative. */
static int read_ticks(struct reader *reader, const json_t *samples, const json_t *deltas)
{
    size_t count = json_array_size(samples);
    if (!json_is_array(samples) || !json_is_array(deltas) || json_array_size(deltas) != count)
        return rp_fail(reader->error, -EBADMSG,
                       "it must have the lists samples and timeDeltas, of one length");
    double time_us = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t node = find_node(reader, json_array_get(samples, i));
        time_us += json_number_value(json_array_get(deltas, i));
        if (!node || !json_is_number(json_array_get(deltas, i)) || fabs(time_us) > MAX_SPAN_US)
            return rp_fail(reader->error, -EBADMSG, "sample %zu has %s", i + 1,
                           node ? "an impossible time" : "a node that does not exist");
        int result = make_stack(reader, node);
        if (result != 0)
            return result;
        struct tick tick = {llround(RP_MAX(time_us, 0) * RP_US), node, (uint32_t)i};
        if (!rp_array_push(&reader->ticks, tick))
            return -ENOMEM;
    }
    if (count > 0)
        qsort(reader->ticks.items, count, sizeof *reader->ticks.items, compare_ticks);
    return 0;
}

/* A sample lasts until the next. */
static int64_t length_ns(const struct reader *reader, size_t index)
{
    const struct tick *tick = &reader->ticks.items[index];
    return (index + 1 < reader->ticks.count ? tick[1].time_ns : reader->profile->duration_ns) -
           tick->time_ns;
}

static int compare_lengths(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The file does not state the period, so it is the median length. */
static void find_period(const struct reader *reader)
{
    size_t count = reader->ticks.count;
    int64_t *lengths_ns = calloc(count + 1, sizeof *lengths_ns);
    reader->profile->failed |= !lengths_ns;
    if (!lengths_ns)
        return;
    for (size_t i = 0; i < count; i++)
        lengths_ns[i] = length_ns(reader, i);
    qsort(lengths_ns, count, sizeof *lengths_ns, compare_lengths);
    reader->profile->period = RP_MAX(lengths_ns[count / 2], RP_US);
    free(lengths_ns);
}

static void add_time(struct rp_profile *profile, uint32_t stack, int64_t time_ns,
                     int64_t interval_ns, bool is_idle)
{
    struct rp_label labels[3 + RP_MAX_INTERVAL_LABELS];
    size_t count = 0;
    labels[count++] = rp_profile_text_label(profile, RP_LABEL_THREAD_NAME, THREAD_NAME);
    if (is_idle) {
        labels[count++] = rp_profile_text_label(profile, RP_LABEL_STATE, RP_STATE_BLOCKED);
        labels[count++] = rp_profile_text_label(profile, RP_LABEL_WAIT, "poll");
    }
    struct rp_intervals intervals = {(double)time_ns,
                                     .variance = (double)time_ns * (double)interval_ns};
    count += rp_interval_labels(profile, &intervals, 0, labels + count);
    if (time_ns > 0)
        rp_profile_accumulate(profile, stack, rp_profile_add_labels(profile, labels, count),
                              &time_ns);
}

static int add_samples(struct reader *reader, const json_t *root)
{
    struct rp_profile *profile = reader->profile;
    const json_t *start = json_object_get(root, "startTime"),
                 *end = json_object_get(root, "endTime");
    double span_us = json_number_value(end) - json_number_value(start);
    if (!json_is_number(start) || !json_is_number(end) || span_us > MAX_SPAN_US)
        return rp_fail(reader->error, -EBADMSG,
                       "its startTime or endTime is missing or impossible");
    const struct tick *ticks = reader->ticks.items;
    size_t count = reader->ticks.count;
    /* Its clock starts at no known date, so the profile gets no timestamps. */
    profile->duration_ns =
        RP_MAX(llround(RP_MAX(span_us, 0) * RP_US), count ? ticks[count - 1].time_ns : 0);
    if (rp_sample_type_add(profile, RP_SAMPLE_WALL) < 0)
        return -ENOMEM;
    profile->period_type = profile->types.items[0];
    find_period(reader);
    int64_t unseen_ns = count ? ticks[0].time_ns : profile->duration_ns;
    if (unseen_ns > 0)
        add_time(profile, rp_add_marker_stack(profile, RP_MARKER_UNOBSERVED), unseen_ns, 0, false);
    for (size_t i = 0; i < count && !profile->failed; i++) {
        const struct node *node = &reader->nodes[ticks[i].node];
        add_time(profile, node->stack, length_ns(reader, i), length_ns(reader, i),
                 strcmp(frame_text(node, "functionName"), "(idle)") == 0);
    }
    return 0;
}

static int read_v8(struct rp_profile *profile, const struct rp_import_source *source,
                   struct rp_error *error)
{
    if (source->bytes.size > MAX_SIZE)
        return rp_fail(error, -EFBIG, "it is larger than the limit of %zu MiB", MAX_SIZE / RP_MIB);
    json_t *root;
    json_error_t problem;
    int result = rp_json_parse(source->bytes.data, source->bytes.size, &root, &problem);
    if (result == -EBADMSG)
        rp_error_set(error, "its JSON is damaged or cut short, at line %d and column %d: %s",
                     problem.line, problem.column, problem.text);
    if (result != 0)
        return result;
    struct reader reader = {.profile = profile, .error = error};
    const json_t *nodes = json_object_get(root, "nodes");
    result = json_is_array(nodes) ? read_nodes(&reader, nodes)
                                  : rp_fail(error, -EBADMSG, "it is JSON without a list of nodes");
    if (result == 0)
        result = read_ticks(&reader, json_object_get(root, "samples"),
                            json_object_get(root, "timeDeltas"));
    if (result == 0)
        result = add_samples(&reader, root);
    rp_intern_table_free(&reader.ids);
    free(reader.nodes);
    free(reader.path.items);
    free(reader.ticks.items);
    json_decref(root);
    return result;
}

const struct rp_importer rp_v8_importer = {"V8's .cpuprofile", detect, read_v8};
