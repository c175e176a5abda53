/* The page's data: see PageData in web/types.d.ts. */
#include <errno.h>
#include <stdlib.h>

#include "base/encoding/json.h"
#include "proto/sample_types.h"
#include "tools/viewer/page.h"
#include "tools/viewer/profile_json.h"
#include "tools/viewer/why_json.h"

#define START "{\"uploads\":["
#define NO_MEMORY "out of memory while making the page's data"
#define PARTS_AT_ONCE 10000

void rp_page_data_free(struct rp_page_data *data)
{
    rp_buffer_free(&data->json);
    for (size_t i = 0; i < data->validations.count; i++)
        rp_validation_free(&data->validations.items[i]);
    free(data->validations.items);
    json_decref(data->stored_findings);
    rp_why_free(&data->why);
    rp_page_sources_free(&data->sources);
}

/* What is not JSON is left out: the validator reports it. NULL without memory. */
static json_t *parse_or_null(struct rp_bytes text)
{
    json_t *value;
    return rp_json_parse(text.data, text.size, &value, NULL) == -EBADMSG ? json_null() : value;
}

/* Checks what has been written, and hands it to the sink if there is one. */
static int drain(struct rp_page_data *data, struct rp_error *error)
{
    struct rp_buffer *json = &data->json;
    if (json->failed)
        return rp_fail(error, -ENOMEM, NO_MEMORY);
    if (data->drained_size + json->size > RP_PAGE_MAX_DATA_SIZE)
        return rp_fail(error, -EFBIG, "a page holds at most %zu MiB of data: pick fewer profiles",
                       RP_PAGE_MAX_DATA_SIZE / RP_MIB);
    if (!data->sink.write)
        return 0;
    size_t size = json->size;
    data->drained_size += size;
    json->size = 0;
    return data->sink.write(data->sink.context, json->data, size, error);
}

/* Returns whether the profile could be read. */
static bool read_upload(struct rp_page_data *data, const struct rp_page_upload *upload,
                        struct rp_profile *profile)
{
    struct rp_validation validation = {0};
    struct rp_bytes pprof = upload->files.pprof;
    if (upload->findings) {
        int result = rp_profile_parse(profile, pprof.data, pprof.size, NULL);
        validation.is_readable = result == 0;
        data->json.failed |= result == -ENOMEM;
    } else if (rp_validate(&upload->files, &validation, profile) != 0) {
        data->json.failed = true;
    }
    bool is_readable = validation.is_readable;
    data->json.failed |= is_readable && rp_namer_apply(data->namer, profile, NULL) != 0;
    if (!data->stored_findings)
        data->stored_findings = json_array();
    if (json_array_append(data->stored_findings,
                          upload->findings ? upload->findings : json_null()) != 0 ||
        !rp_array_push(&data->validations, validation)) {
        rp_validation_free(&validation);
        data->json.failed = true;
    }
    return is_readable;
}

int rp_page_data_add(struct rp_page_data *data, const struct rp_page_upload *upload,
                     struct rp_error *error)
{
    int result = drain(data, error);
    if (result != 0)
        return result;
    struct rp_buffer *out = &data->json;
    rp_buffer_printf(out, data->validations.count ? "," : START);
    struct rp_profile profile = {0};
    bool is_readable = read_upload(data, upload, &profile);
    rp_page_append_json(out, "{\"name\":", rp_json_of_text(upload->name));
    rp_page_append_json(out, ",\"event\":", parse_or_null(upload->files.event));
    rp_page_append_json(out, ",\"rumEvents\":", parse_or_null(upload->files.rum_events));
    if (is_readable) {
        rp_buffer_printf(out, ",\"profile\":");
        rp_page_append_profile(out, &profile, &data->why.functions);
        rp_page_append_lines(out, &profile, &data->sources);
        rp_why_add(&data->why, &profile, upload->files.rum_events.data,
                   upload->files.rum_events.size);
    }
    rp_buffer_printf(out, "}");
    rp_profile_free(&profile);
    result = drain(data, error);
    if (result != 0 || is_readable)
        return result;
    struct rp_error cause = {"it is not a valid profile"};
    rp_profile_parse(&profile, upload->files.pprof.data, upload->files.pprof.size, &cause);
    rp_profile_free(&profile);
    return rp_fail(error, -EBADMSG, "%s: %s", upload->name, cause.message);
}

static void append_tables(struct rp_buffer *out, struct rp_page_data *data)
{
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++) {
        const struct rp_sample_type *type = &rp_sample_types[id];
        rp_page_append_json(out, id ? "," : ",\"sampleTypes\":[",
                            json_pack("{s:s, s:s, s:s, s:s}", "name", type->name, "unit",
                                      type->unit, "word", type->word, "title", type->title));
    }
    rp_buffer_printf(out, "],\"findings\":[");
    for (size_t i = 0; i < data->validations.count; i++) {
        json_t *stored = json_array_get(data->stored_findings, i);
        rp_page_append_json(out, i ? "," : "",
                            json_is_array(stored)
                                ? json_incref(stored)
                                : rp_findings_json(&data->validations.items[i].findings));
    }
    rp_buffer_printf(out, "],\"functions\":");
    rp_page_append_functions(out, &data->why.functions);
    rp_buffer_printf(out, ",\"sources\":");
    rp_page_append_sources(out, &data->sources);
}

static int write_why(struct rp_page_data *data, struct rp_error *error)
{
    rp_buffer_printf(&data->json, ",\"why\":{");
    rp_page_append_why(&data->json, &data->why);
    rp_buffer_printf(&data->json, ",\"parts\":[");
    int result = 0;
    for (size_t first = 0; result == 0 && first < rp_why_part_count(&data->why);
         first += PARTS_AT_ONCE) {
        rp_page_append_parts(&data->json, &data->why, first, PARTS_AT_ONCE);
        result = drain(data, error);
    }
    rp_buffer_printf(&data->json, "]}");
    return result;
}

int rp_page_data_write(struct rp_page_data *data, struct rp_buffer *out, struct rp_error *error)
{
    if (rp_validate_series(data->validations.items, data->validations.count) != 0 ||
        rp_why_finish(&data->why) != 0)
        data->json.failed = true;
    int result = drain(data, error);
    if (result != 0)
        return result;
    rp_buffer_printf(&data->json, data->validations.count ? "]" : START "]");
    append_tables(&data->json, data);
    result = write_why(data, error);
    if (result != 0)
        return result;
    rp_buffer_printf(&data->json, "}");
    rp_buffer_append(out, data->json.data, data->json.size);
    bool failed = data->json.failed || out->failed;
    rp_buffer_free(&data->json);
    return failed ? rp_fail(error, -ENOMEM, NO_MEMORY) : 0;
}
