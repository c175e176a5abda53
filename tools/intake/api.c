/* The routes of docs/reference/intake.md. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "tools/intake/filter.h"
#include "tools/intake/members.h"
#include "tools/intake/merging.h"
#include "tools/intake/page_data.h"
#include "tools/intake/queries.h"
#include "tools/intake/series.h"
#include "tools/intake/server.h"
#include "tools/intake/stored.h"
#include "tools/viewer/page.h"

#define MAX_SELECTION 100000

/* The page narrows this to its own script and style, by their digests. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "                  \
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "                     \
    "frame-ancestors 'none'"

struct call {
    struct rp_exchange *exchange;
    struct rp_database *database;
    struct rp_error *error;
    json_t *filter;
    int64_t id;
    const char *part;
    struct rp_reply reply;
};

/* This request, from past that id on. */
static json_t *next_url(const struct call *call, const char *bound, int64_t id)
{
    struct rp_buffer url = {0};
    rp_buffer_printf(&url, "%s?", call->exchange->path);
    for (const char *next = strchrnul(call->exchange->target, '?'); *next;) {
        size_t whole = strcspn(++next, "&"), name = strcspn(next, "=&");
        if (whole > 0 && (name != strlen(bound) || strncmp(next, bound, name) != 0))
            rp_buffer_printf(&url, "%.*s&", (int)whole, next);
        next += whole;
    }
    rp_buffer_printf(&url, "%s=%" PRId64, bound, id);
    json_t *text = url.failed ? NULL : rp_json_of_text(url.data);
    rp_buffer_free(&url);
    return text;
}

static int give_list(struct call *call, const char *name, json_t *rows, const char *id,
                     const char *default_order)
{
    if (!rows)
        return -EIO;
    size_t limit = (size_t)rp_member_number(call->filter, "limit", RP_DEFAULT_PAGE_SIZE);
    const char *order = rp_member_text(call->filter, "order");
    bool newest_first = strcmp(order ? order : default_order, "newest") == 0;
    json_t *next = json_array_remove(rows, limit) == 0
                       ? next_url(call, newest_first ? "before" : "after",
                                  rp_member_number(json_array_get(rows, limit - 1), id, 0))
                       : json_null();
    rp_reply_set_json(&call->reply, json_pack("{s:o, s:o}", name, rows, "next", next));
    return 0;
}

static int list_uploads(struct call *call)
{
    return give_list(call, "uploads", rp_query_uploads(call->database, call->filter, call->error),
                     "id", "oldest");
}

static int list_sessions(struct call *call)
{
    return give_list(call, "sessions", rp_query_sessions(call->database, call->filter, call->error),
                     "last_upload_id", "newest");
}

static int list_values(struct call *call)
{
    json_t *values = rp_query_values(call->database, call->filter, call->error);
    if (!values)
        return -EIO;
    rp_reply_set_json(&call->reply, values);
    return 0;
}

static int show_upload(struct call *call)
{
    json_t *upload = NULL;
    int result = rp_series_query_upload(call->database, call->id, &upload, call->error);
    if (result == 0)
        rp_reply_set_json(&call->reply, json_incref(upload));
    json_decref(upload);
    return result;
}

static void name_download(struct call *call, const char *suffix)
{
    call->reply.type = RP_BYTES_TYPE;
    snprintf(call->reply.file, sizeof call->reply.file, "upload-%" PRId64 "%s", call->id, suffix);
}

static int download_request(struct call *call)
{
    name_download(call, ".http");
    return rp_query_request(call->database, call->id, &call->reply.body, call->error);
}

static int download_profile(struct call *call)
{
    name_download(call, ".pprof");
    struct rp_stored stored = {0};
    int result = rp_stored_load(&stored, call->database, call->id, call->error);
    if (result == 0)
        result = rp_stored_append_profile(&stored, &call->reply.body, call->error);
    rp_stored_free(&stored);
    return result;
}

static int give_part(struct call *call, const struct rp_body *body)
{
    for (const struct rp_body_part *part = body->parts; part < body->parts + body->part_count;
         part++) {
        if (strcmp(part->name, call->part) != 0)
            continue;
        if (part == body->event || part == body->rum_events)
            call->reply.type = RP_JSON_TYPE;
        else
            name_download(call, part == body->profile || rp_body_part_is_pprof(part) ? "-part.pprof"
                                                                                     : "-part");
        rp_buffer_append(&call->reply.body, part->contents.data, part->contents.size);
        return 0;
    }
    return rp_fail(call->error, -ENOENT, "upload %" PRId64 " has no part named '%.100s'", call->id,
                   call->part);
}

static int download_part(struct call *call)
{
    struct rp_stored stored = {0};
    int result = rp_stored_load(&stored, call->database, call->id, call->error);
    if (result == 0)
        result = give_part(call, &stored.input.body);
    rp_stored_free(&stored);
    return result;
}

static int select_uploads(const struct call *call, json_t **selection)
{
    *selection = rp_query_selection(call->database, call->filter, MAX_SELECTION + 1, call->error);
    if (json_array_size(*selection) > MAX_SELECTION)
        return rp_fail(call->error, -EFBIG, "the filter picks over %d uploads: narrow it",
                       MAX_SELECTION);
    return *selection ? 0 : -EIO;
}

static int download_merge(struct call *call)
{
    call->reply = (struct rp_reply){.type = RP_BYTES_TYPE, .file = "merged.pprof"};
    json_t *selection;
    int result = select_uploads(call, &selection);
    if (result == 0 && json_array_size(selection) == 0)
        result =
            rp_fail(call->error, -ENOENT,
                    "the filter picks no upload: " RP_INTAKE_API_PATH "values lists what there is");
    if (result == 0)
        result = rp_merge_uploads(call->database, call->filter, selection, &call->reply.body,
                                  call->error);
    json_decref(selection);
    return result;
}

static int give_page_data(struct call *call)
{
    call->reply.type = RP_JSON_TYPE;
    json_t *selection;
    int result = select_uploads(call, &selection);
    if (result == 0)
        result = rp_page_data_of_uploads(call->database, selection, &call->reply.body, call->error);
    json_decref(selection);
    return result;
}

static int give_page(struct call *call)
{
    call->reply = (struct rp_reply){.type = "text/html; charset=utf-8", .policy = PAGE_POLICY};
    return rp_page_write_live(&call->reply.body, call->error);
}

enum { FILTERED = 1, PAGED = 2, POLLED = 4 };

static const struct route {
    const char *pattern; /* # is an upload's id, and * a part's name */
    int (*give)(struct call *call);
    enum rp_lane lane;
    unsigned traits;
} routes[] = {
    {"/", give_page, RP_LANE_LISTS, 0},
    {RP_INTAKE_API_PATH "uploads", list_uploads, RP_LANE_LISTS, FILTERED | PAGED | POLLED},
    {RP_INTAKE_API_PATH "sessions", list_sessions, RP_LANE_LISTS, FILTERED | PAGED | POLLED},
    {RP_INTAKE_API_PATH "values", list_values, RP_LANE_LISTS, FILTERED | POLLED},
    {RP_INTAKE_API_PATH "uploads/#", show_upload, RP_LANE_LISTS, 0},
    {RP_INTAKE_API_PATH "uploads/#/profile.pprof", download_profile, RP_LANE_PROFILES, 0},
    {RP_INTAKE_API_PATH "uploads/#/request.http", download_request, RP_LANE_PROFILES, 0},
    {RP_INTAKE_API_PATH "uploads/#/parts/*", download_part, RP_LANE_PROFILES, 0},
    {RP_INTAKE_API_PATH "merge.pprof", download_merge, RP_LANE_PROFILES, FILTERED},
    {RP_INTAKE_API_PATH "page.json", give_page_data, RP_LANE_PROFILES, FILTERED | POLLED},
};

static bool matches(const char *pattern, const char *path, struct call *call)
{
    for (; *pattern && *pattern != '*'; pattern++) {
        size_t digits = strspn(path, "0123456789");
        if (*pattern == '#' ? digits == 0 : *pattern != *path)
            return false;
        if (*pattern == '#')
            call->id = strtoll(path, NULL, 10);
        path += *pattern == '#' ? digits : 1;
    }
    call->part = path;
    return *pattern == '*' || !*path;
}

/* Returns 1 when the client has this very answer. Read first, so the answer is never older. */
static int check_revision(struct call *call)
{
    int64_t revision = 0;
    int result = rp_query_revision(call->database, &revision, call->error);
    snprintf(call->reply.etag, sizeof call->reply.etag, "\"%" PRIx64 "-" RP_VERSION "\"",
             (uint64_t)revision);
    const char *known = rp_exchange_header(call->exchange, "If-None-Match");
    return result != 0 ? result : known && strstr(known, call->reply.etag);
}

/* The reply is staged within the lane, so its memory is free before a client is waited for. */
static enum MHD_Result follow(struct rp_intake *intake, const struct route *route,
                              struct call *call)
{
    rp_lane_enter(&intake->lanes, route->lane);
    int result = rp_server_is_stopping(intake, 0)
                     ? rp_fail(call->error, -ECANCELED, "the intake is stopping")
                     : route->give(call);
    enum MHD_Result answered = result == 0 ? rp_exchange_answer(call->exchange, &call->reply)
                                           : rp_exchange_refuse(call->exchange, result);
    rp_buffer_free(&call->reply.body);
    rp_lane_leave(&intake->lanes, route->lane);
    return answered;
}

enum MHD_Result rp_serve_api(struct rp_intake *intake, struct rp_exchange *exchange)
{
    struct call call = {exchange, intake->reader, .error = &exchange->error};
    const struct route *route = routes;
    while (!matches(route->pattern, exchange->path, &call))
        if (++route == routes + RP_COUNT(routes))
            return rp_exchange_refuse(
                exchange,
                rp_fail(call.error, -ENOENT,
                        "no such route: the page is at %s/, and the list at " RP_INTAKE_API_PATH
                        "uploads",
                        intake->url));
    int result = route->traits & FILTERED
                     ? rp_filter_read(exchange, route->traits & PAGED, &call.filter)
                     : 0;
    if (result == 0 && (route->traits & POLLED))
        result = check_revision(&call);
    call.reply.status = result > 0 ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    enum MHD_Result answered = result < 0   ? rp_exchange_refuse(exchange, result)
                               : result > 0 ? rp_exchange_answer(exchange, &call.reply)
                                            : follow(intake, route, &call);
    json_decref(call.filter);
    return answered;
}
