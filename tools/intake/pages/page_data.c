#include "tools/intake/pages/page_data.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/store/queries.h"
#include "tools/intake/store/saved_request.h"
#include "tools/intake/upload/pyroscope_rules.h"

/* A Pyroscope upload has no event, and the page compares by the tags in one. */
static char *make_event(const char *series_name)
{
    struct rp_buffer tags = {0};
    json_t *event = rp_pyroscope_list_tags(series_name, &tags, NULL) == 0
                        ? json_pack("{s:s}", "tags_profiler", tags.data)
                        : NULL;
    char *text = rp_json_format(event, JSON_COMPACT);
    json_decref(event);
    rp_buffer_free(&tags);
    return text;
}

/* The findings are handed over: among the uploads of a filter, windows would seem to be missing. */
static int add_saved_request(struct rp_page_data *data, const struct rp_input *input,
                             json_t *details, struct rp_error *error)
{
    json_t *findings = json_object_get(details, "findings");
    if (json_array_extend(findings, json_object_get(details, "series_findings")) != 0)
        return rp_fail(error, -ENOMEM, "out of memory");
    char name[32];
    snprintf(name, sizeof name, "upload %" PRId64, rp_member_number(details, "id", 0));
    char *made = input->series_name.size ? make_event(input->series_name.data) : NULL;
    struct rp_page_upload upload = {
        name, {input->pprof, input->event, input->rum_events}, findings};
    if (made)
        upload.files.event = (struct rp_bytes){made, strlen(made)};
    int result = rp_page_data_add(data, &upload, error);
    free(made);
    return result;
}

static int add_upload(struct rp_page_data *data, struct rp_database *database, int64_t id,
                      struct rp_error *error)
{
    struct rp_input saved = {0};
    json_t *details = NULL;
    int result = rp_query_upload(database, id, &details, error);
    if (result == 0)
        result = rp_saved_request_load(&saved, database, id, error);
    if (result == 0)
        result = add_saved_request(data, &saved, details, error);
    rp_input_free(&saved);
    json_decref(details);
    /* Retention has just taken it. */
    return result == -ENOENT ? 0 : result;
}

int rp_page_data_of_uploads(struct rp_database *database, struct rp_namer *namer,
                            const json_t *selection, struct rp_page_sink sink,
                            struct rp_buffer *out, struct rp_error *error)
{
    struct rp_page_data data = {.namer = namer, .sink = sink};
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(selection); i++)
        result = add_upload(&data, database,
                            rp_member_number(json_array_get(selection, i), "id", 0), error);
    if (result == 0)
        result = rp_page_data_write(&data, out, error);
    rp_page_data_free(&data);
    return result;
}
