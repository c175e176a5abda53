#include "tools/viewer/profile_json.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tools/report/code_paths.h"
#include "tools/report/margin.h"

void rp_page_append_json(struct rp_buffer *out, const char *before, json_t *value)
{
    rp_buffer_append(out, before, strlen(before));
    rp_json_append(out, value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static const char *comma(size_t index)
{
    return index ? "," : "";
}

static json_t *text(const struct rp_profile *profile, uint32_t id)
{
    return json_string(rp_profile_string(profile, id));
}

static void append_types(struct rp_buffer *out, const struct rp_profile *profile)
{
    rp_buffer_printf(out, ",\"types\":[");
    for (size_t i = 0; i < profile->types.count; i++) {
        struct rp_value_type type = profile->types.items[i];
        rp_page_append_json(out, comma(i),
                            json_pack("{s:o,s:o}", "name", text(profile, type.type), "unit",
                                      text(profile, type.unit)));
    }
    int preferred =
        rp_profile_find_type(profile, rp_profile_string(profile, profile->default_type));
    rp_buffer_printf(out, "],\"wallType\":%d,\"cpuType\":%d,\"defaultType\":%d",
                     rp_sample_type_index(profile, RP_SAMPLE_WALL),
                     rp_sample_type_index(profile, RP_SAMPLE_CPU),
                     preferred >= 0 ? preferred : (int)profile->types.count - 1);
}

static void append_comments(struct rp_buffer *out, const struct rp_profile *profile)
{
    rp_buffer_printf(out, ",\"comments\":[");
    const char *comment;
    for (size_t i = 0; (comment = rp_profile_comment(profile, i)); i++)
        rp_page_append_json(out, comma(i), json_string(comment));
    rp_buffer_printf(out, "],\"totals\":{");
    for (size_t i = 0; i < profile->totals.count; i++) {
        rp_page_append_json(out, comma(i), text(profile, profile->totals.items[i].name));
        rp_buffer_printf(out, ":%" PRId64, profile->totals.items[i].value);
    }
    rp_buffer_printf(out, "}");
}

void rp_page_append_functions(struct rp_buffer *out, const struct rp_functions *functions)
{
    rp_buffer_printf(out, "[0");
    for (uint32_t id = 1; id <= functions->sightings.count; id++) {
        const struct rp_sighting *seen = rp_sighting(functions, id);
        if (seen->function != id)
            rp_buffer_printf(out, ",%" PRIu32, seen->function);
        else
            rp_page_append_json(
                out, ",",
                json_pack(
                    "[sssbsb]", rp_function_label(functions, id),
                    rp_path_tail(rp_functions_string(functions, seen->module), 1),
                    rp_functions_string(functions, seen->file), seen->origin == RP_ORIGIN_OWN,
                    rp_function_label(functions, id) + strlen(rp_function_name(functions, id)),
                    seen->origin == RP_ORIGIN_DEPENDENCY || seen->origin == RP_ORIGIN_RUNTIME));
    }
    rp_buffer_printf(out, "]");
}

static void append_code(struct rp_buffer *out, const struct rp_profile *profile,
                        struct rp_functions *functions)
{
    struct rp_frames frames = {0};
    out->failed |= !rp_functions_add(functions, profile, &frames);
    rp_buffer_printf(out, ",\"locations\":[[]");
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->locations) && !out->failed; id++) {
        rp_buffer_printf(out, ",[");
        for (size_t i = frames.ends[id - 1]; i < frames.ends[id]; i++)
            rp_buffer_printf(out, "%s%" PRIu32, comma(i - frames.ends[id - 1]),
                             frames.sightings[i]);
        rp_buffer_printf(out, "]");
    }
    rp_frames_free(&frames);
    rp_buffer_printf(out, "],\"stacks\":[0,0");
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->stacks); id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        rp_buffer_printf(out, ",%" PRIu32 ",%" PRIu32, stack.callers, stack.location);
    }
    rp_buffer_printf(out, "]");
}

/* Numbers go as text too, since an id may need all 64 bits. */
static void append_labels(struct rp_buffer *out, const struct rp_profile *profile)
{
    rp_buffer_printf(out, ",\"labelSets\":[[]");
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->label_sets); id++) {
        size_t count;
        const struct rp_label *labels = rp_profile_labels(profile, id, &count);
        rp_buffer_printf(out, ",[");
        for (size_t i = 0, shown = 0; i < count; i++)
            if (!rp_label_is_of_sampling(profile, &labels[i]))
                rp_page_append_json(out, comma(shown++),
                                    json_pack("[oo]", text(profile, labels[i].key),
                                              labels[i].text
                                                  ? text(profile, labels[i].text)
                                                  : json_sprintf("%" PRId64, labels[i].number)));
        rp_buffer_printf(out, "]");
    }
    rp_buffer_printf(out, "]");
}

static void append_samplings(struct rp_buffer *out, const struct rp_profile *profile)
{
    int wall_type = rp_sample_type_index(profile, RP_SAMPLE_WALL);
    int cpu_type = rp_sample_type_index(profile, RP_SAMPLE_CPU);
    int64_t default_ns = rp_default_interval_ns(profile);
    rp_buffer_printf(out, ",\"samplings\":[");
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->label_sets); id++) {
        struct rp_sampling wall = rp_sampling_of(profile, id, wall_type, default_ns);
        struct rp_sampling cpu = rp_sampling_of(profile, id, cpu_type, default_ns);
        rp_page_append_json(
            out, comma(id),
            json_pack("[fff]", wall.interval, cpu.interval, RP_MAX(wall.doubt, cpu.doubt)));
    }
    rp_buffer_printf(out, "]");
}

/* A double cannot hold nanoseconds since the epoch, so times count from a whole second nearby. */
static int64_t origin_seconds(const struct rp_profile *profile)
{
    int64_t origin_ns = profile->start_epoch_ns;
    for (size_t i = 0; origin_ns <= 0 && i < profile->samples.count; i++)
        origin_ns = profile->samples.items[i].end_epoch_ns;
    return RP_MAX(origin_ns, 0) / RP_SECOND;
}

static void append_time(struct rp_buffer *out, int64_t epoch_ns, int64_t origin_s)
{
    if (epoch_ns > 0)
        rp_buffer_printf(out, "%" PRId64, epoch_ns - origin_s * RP_SECOND);
    else
        rp_buffer_printf(out, "null");
}

static void append_samples(struct rp_buffer *out, const struct rp_profile *profile,
                           int64_t origin_s)
{
    rp_buffer_printf(out, ",\"samples\":[");
    for (size_t i = 0; i < profile->samples.count && !out->failed; i++) {
        struct rp_sample sample = profile->samples.items[i];
        rp_buffer_printf(out, "%s%" PRIu32 ",%" PRIu32 ",", comma(i), sample.stack, sample.labels);
        append_time(out, sample.end_epoch_ns, origin_s);
        for (size_t type = 0; type < profile->types.count; type++)
            rp_buffer_printf(out, ",%" PRId64, rp_profile_values(profile, i)[type]);
    }
    rp_buffer_printf(out, "]");
}

void rp_page_append_profile(struct rp_buffer *out, const struct rp_profile *profile,
                            struct rp_functions *functions)
{
    int64_t origin_s = origin_seconds(profile);
    rp_buffer_printf(out,
                     "{\"originSeconds\":%" PRId64 ",\"duration\":%" PRId64 ",\"start\":", origin_s,
                     profile->duration_ns);
    append_time(out, profile->start_epoch_ns, origin_s);
    append_types(out, profile);
    append_comments(out, profile);
    append_code(out, profile, functions);
    append_labels(out, profile);
    append_samplings(out, profile);
    append_samples(out, profile, origin_s);
    rp_buffer_printf(out, "}");
}
