#include "tools/intake/pages/api.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "tools/intake/http/paths.h"
#include "tools/intake/pages/merge.h"
#include "tools/intake/pages/page_data.h"
#include "tools/intake/pages/page_selection.h"
#include "tools/intake/store/filter.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/store/queries.h"
#include "tools/intake/store/saved_request.h"
#include "tools/intake/store/series.h"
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
    struct rp_namer *namer;
    struct rp_error *error;
    json_t *filter, *selection, *page_selection;
    bool paged;
    int filter_result;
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

static int reply_with_list(struct call *call, const char *name, json_t *rows, const char *id,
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
    return reply_with_list(call, "uploads",
                           rp_query_uploads(call->database, call->filter, call->error), "id",
                           "oldest");
}

static int list_sessions(struct call *call)
{
    return reply_with_list(call, "sessions",
                           rp_query_sessions(call->database, call->filter, call->error),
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

static int list_tags(struct call *call)
{
    json_t *tags = rp_query_tags(call->database, call->filter, call->error);
    if (!tags)
        return -EIO;
    rp_reply_set_json(&call->reply, json_pack("{s:o}", "tags", tags));
    return 0;
}

static int show_upload(struct call *call)
{
    json_t *upload = NULL;
    int result = rp_query_upload(call->database, call->id, &upload, call->error);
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
    return rp_saved_request_read_profile(call->database, call->id, &call->reply.body, call->error);
}

static int reply_with_part(struct call *call, const struct rp_body *body)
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
    struct rp_input saved = {0};
    int result = rp_saved_request_load(&saved, call->database, call->id, call->error);
    if (result == 0)
        result = reply_with_part(call, &saved.body);
    rp_input_free(&saved);
    return result;
}

static int select_uploads(struct call *call)
{
    call->selection =
        rp_query_selection(call->database, call->filter, MAX_SELECTION + 1, call->error);
    if (json_array_size(call->selection) > MAX_SELECTION)
        return rp_fail(call->error, -EFBIG, "the filter picks over %d uploads: narrow it",
                       MAX_SELECTION);
    return call->selection ? 0 : -EIO;
}

static int reply_with_merge(struct call *call, bool is_for_page)
{
    call->reply = (struct rp_reply){.type = RP_BYTES_TYPE, .file = "merged.pprof"};
    if (json_array_size(call->selection) == 0)
        return rp_fail(call->error, -ENOENT,
                       "the filter picks no upload: " RP_INTAKE_API_PATH
                       "values lists what there is");
    struct rp_merge_request request = {call->filter, call->selection, is_for_page,
                                       call->page_selection};
    return rp_merge_uploads(call->database, call->namer, &request, &call->reply.body, call->error);
}

static int download_merge(struct call *call)
{
    return reply_with_merge(call, false);
}

/* The lists show whole uploads. An open profile posts its selection. */
static int download_page_merge(struct call *call)
{
    int result = strcmp(call->exchange->method, "POST") == 0
                     ? rp_page_selection_read(&call->exchange->body, &call->page_selection,
                                              call->filter, call->error)
                     : 0;
    if (result == 0)
        result = select_uploads(call);
    size_t shown = json_object_size(json_object_get(call->page_selection, "uploads"));
    if (result == 0 && json_array_size(call->selection) < shown)
        result = rp_fail(
            call->error, -ENOENT,
            "%zu of the %zu uploads are no longer kept, or have that measure in another unit",
            shown - json_array_size(call->selection), shown);
    if (result == 0)
        result = reply_with_merge(call, true);
    json_decref(call->page_selection);
    return result;
}

static int spill(void *context, const void *bytes, size_t size, struct rp_error *error)
{
    struct call *call = context;
    return rp_spill_buffer_append(&call->reply.start, call->exchange->spill_folder, bytes, size,
                                  error);
}

static int show_page_data(struct call *call)
{
    call->reply.type = RP_JSON_TYPE;
    return rp_page_data_of_uploads(call->database, call->namer, call->selection,
                                   (struct rp_page_sink){spill, call}, &call->reply.body,
                                   call->error);
}

static int show_page(struct call *call)
{
    call->reply =
        (struct rp_reply){.status = call->exchange->lacks_key ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_OK,
                          .type = "text/html; charset=utf-8",
                          .policy = PAGE_POLICY};
    return rp_page_write(NULL, &call->reply.body, call->error);
}

enum { FILTERED = 1, PAGED = 2, POLLED = 4, SELECTS = 8, SHOWS_FINDINGS = 16 };

#define LIST (FILTERED | PAGED | POLLED | SHOWS_FINDINGS)

static const struct route {
    const char *pattern; /* # is an upload's id, and * a part's name */
    int (*handle)(struct call *call);
    enum rp_work_class work;
    unsigned traits;
} routes[] = {
    {"/", show_page, RP_WORK_LISTS, 0},
    {RP_INTAKE_API_PATH "uploads", list_uploads, RP_WORK_LISTS, LIST},
    {RP_INTAKE_API_PATH "sessions", list_sessions, RP_WORK_LISTS, LIST},
    {RP_INTAKE_API_PATH "values", list_values, RP_WORK_LISTS, FILTERED | POLLED},
    {RP_INTAKE_API_PATH "tags", list_tags, RP_WORK_LISTS, FILTERED | POLLED},
    {RP_INTAKE_API_PATH "uploads/#", show_upload, RP_WORK_LISTS, SHOWS_FINDINGS},
    {RP_INTAKE_API_PATH "uploads/#/profile.pprof", download_profile, RP_WORK_PROFILES, 0},
    {RP_INTAKE_API_PATH "uploads/#/request.http", download_request, RP_WORK_PROFILES, 0},
    {RP_INTAKE_API_PATH "uploads/#/parts/*", download_part, RP_WORK_PROFILES, 0},
    {RP_INTAKE_API_PATH "merge.pprof", download_merge, RP_WORK_PROFILES, FILTERED | SELECTS},
    {RP_INTAKE_API_PATH "page.json", show_page_data, RP_WORK_PROFILES,
     FILTERED | SELECTS | POLLED | SHOWS_FINDINGS},
    {RP_INTAKE_SAVE_PATH, download_page_merge, RP_WORK_PROFILES, FILTERED},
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

static enum MHD_Result add_to_filter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *text, size_t size)
{
    (void)kind;
    struct call *call = context;
    if (name_size > 0 && strcmp(name, "dd-api-key") != 0)
        call->filter_result = rp_filter_add(call->filter, call->paged, name, text ? text : "",
                                            text ? size : 0, call->error);
    return call->filter_result == 0 ? MHD_YES : MHD_NO;
}

static int read_filter(struct call *call)
{
    if (!(call->filter = json_object()))
        return rp_fail(call->error, -ENOMEM, "out of memory");
    MHD_get_connection_values_n(call->exchange->mhd, MHD_GET_ARGUMENT_KIND, add_to_filter, call);
    if (call->filter_result == 0 && rp_member_number(call->filter, "from", INT64_MIN) >=
                                        rp_member_number(call->filter, "until", INT64_MAX))
        return rp_fail(call->error, -EINVAL, "from must be earlier than until");
    return call->filter_result;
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

/* A large reply is spilled before the slot is released, so a slow client holds no memory. */
static enum MHD_Result run_route(struct rp_limiter *limiter, const struct route *route,
                                 struct call *call)
{
    int result = rp_limiter_acquire(limiter, route->work, call->error);
    if (result == 0 &&
        ((route->traits & SHOWS_FINDINGS) || json_object_get(call->filter, "findings")))
        result = rp_series_refresh(call->database, call->error);
    if (result == 0 && (route->traits & SELECTS))
        result = select_uploads(call);
    if (result == 0)
        result = route->handle(call);
    json_decref(call->selection);
    enum MHD_Result answered = result == 0 ? rp_exchange_answer(call->exchange, &call->reply)
                                           : rp_exchange_refuse(call->exchange, result);
    rp_reply_free(&call->reply);
    rp_limiter_release(limiter, route->work);
    return answered;
}

enum MHD_Result rp_serve_api(struct rp_database *database, struct rp_limiter *limiter,
                             struct rp_namer *namer, struct rp_exchange *exchange)
{
    struct call call = {exchange, database, namer, .error = &exchange->error};
    const struct route *route = routes;
    while (!matches(route->pattern, exchange->path, &call))
        if (++route == routes + RP_COUNT(routes))
            return rp_exchange_refuse(
                exchange,
                rp_fail(call.error, -ENOENT,
                        "no such route: the page is at %s/, and the list at " RP_INTAKE_API_PATH
                        "uploads",
                        exchange->server_url));
    call.paged = route->traits & PAGED;
    int result = route->traits & FILTERED ? read_filter(&call) : 0;
    if (result == 0 && (route->traits & POLLED))
        result = check_revision(&call);
    call.reply.status = result > 0 ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    enum MHD_Result answered = result < 0   ? rp_exchange_refuse(exchange, result)
                               : result > 0 ? rp_exchange_answer(exchange, &call.reply)
                                            : run_route(limiter, route, &call);
    json_decref(call.filter);
    return answered;
}
