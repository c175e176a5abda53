#include "tools/intake/store/queries.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/encoding/json.h"
#include "tools/intake/store/filter.h"
#include "tools/intake/store/json_members.h"

#define UPLOAD_COLUMNS                                                                             \
    "id, received_ns, protocol, idempotency_key, start_ns, end_ns, service, env, version, "        \
    "cohort, application_id, session_id, tags, types, samples, wall_ns, cpu_ns, profile_size, "    \
    "errors, warnings, coalesce(series_errors, 0) AS series_errors, "                              \
    "coalesce(series_warnings, 0) AS series_warnings"
#define CHECKED_UPLOADS "uploads LEFT JOIN series_findings ON series_findings.upload_id = id"
#define MAX_VALUES "1000"

static json_t *select_rows(struct rp_database *database, const char *sql, const json_t *values,
                           struct rp_error *error)
{
    pthread_mutex_lock(&database->lock);
    json_t *rows = rp_database_rows(database, sql, values, error);
    pthread_mutex_unlock(&database->lock);
    return rows;
}

static struct rp_buffer begin_query(const char *select, const json_t *filter)
{
    struct rp_buffer sql = {0};
    rp_buffer_printf(&sql, "%s WHERE ", select);
    rp_filter_append_condition(filter, &sql);
    return sql;
}

/* Frees `sql`. */
static json_t *finish_query(struct rp_database *database, struct rp_buffer *sql,
                            const json_t *filter, struct rp_error *error)
{
    rp_error_set(error, "out of memory");
    json_t *rows = sql->failed ? NULL : select_rows(database, sql->data, filter, error);
    rp_buffer_free(sql);
    return rows;
}

/* Continues a condition. */
static void append_paging(struct rp_buffer *sql, const json_t *filter, const char *id,
                          const char *default_order)
{
    const char *order = rp_member_text(filter, "order");
    if (json_object_get(filter, "after"))
        rp_buffer_printf(sql, " AND %s > :after", id);
    if (json_object_get(filter, "before"))
        rp_buffer_printf(sql, " AND %s < :before", id);
    rp_buffer_printf(sql, " ORDER BY %s %s LIMIT coalesce(:limit, %d) + 1", id,
                     strcmp(order ? order : default_order, "newest") == 0 ? "DESC" : "ASC",
                     RP_DEFAULT_PAGE_SIZE);
}

int rp_query_revision(struct rp_database *database, int64_t *revision, struct rp_error *error)
{
    pthread_mutex_lock(&database->lock);
    int result = rp_database_run(database, "SELECT revision FROM state", NULL, revision, error);
    pthread_mutex_unlock(&database->lock);
    return RP_MIN(result, 0);
}

json_t *rp_query_uploads(struct rp_database *database, const json_t *filter, struct rp_error *error)
{
    struct rp_buffer sql = begin_query("SELECT " UPLOAD_COLUMNS " FROM " CHECKED_UPLOADS, filter);
    append_paging(&sql, filter, "id", "oldest");
    return finish_query(database, &sql, filter, error);
}

/* A column that an aggregate made has no declared type, so it is still text. */
static bool parse_lists(json_t *session)
{
    static const char *const names[] = {"services", "envs", "versions", "cohorts"};
    for (size_t i = 0; i < RP_COUNT(names); i++) {
        const char *text = rp_member_text(session, names[i]);
        json_t *list;
        if (rp_json_parse(text, strlen(text), &list, NULL) != 0 ||
            json_object_set_new(session, names[i], list) != 0)
            return false;
    }
    return true;
}

json_t *rp_query_sessions(struct rp_database *database, const json_t *filter,
                          struct rp_error *error)
{
    struct rp_buffer sql = begin_query(
        "SELECT session_id, application_id, service, env, version, cohort, sums.* FROM ("
        "SELECT min(start_ns) AS start_ns, max(end_ns) AS end_ns, count(*) AS uploads, "
        "count(cpu_ns) AS uploads_with_cpu, max(id) AS last_upload_id, "
        "whole_sum(wall_ns) AS wall_ns, whole_sum(cpu_ns) AS cpu_ns, sum(errors) AS errors, "
        "sum(warnings) AS warnings, coalesce(sum(series_errors), 0) AS series_errors, "
        "coalesce(sum(series_warnings), 0) AS series_warnings, "
        "json_group_array(DISTINCT service) AS services, json_group_array(DISTINCT env) AS envs, "
        "json_group_array(DISTINCT version) AS versions, "
        "json_group_array(DISTINCT cohort) AS cohorts FROM " CHECKED_UPLOADS,
        filter);
    rp_buffer_printf(&sql, " GROUP BY session_id, CASE session_id WHEN '' THEN service END) "
                           "AS sums JOIN uploads WHERE id = last_upload_id");
    append_paging(&sql, filter, "last_upload_id", "newest");
    json_t *sessions = finish_query(database, &sql, filter, error);
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        if (!parse_lists(json_array_get(sessions, i))) {
            json_decref(sessions);
            return NULL;
        }
    }
    return sessions;
}

/* The column `value` of each row. */
static json_t *finish_values(struct rp_database *database, struct rp_buffer *sql,
                             const json_t *filter, struct rp_error *error)
{
    json_t *rows = finish_query(database, sql, filter, error);
    for (size_t row = 0; row < json_array_size(rows); row++)
        json_array_set(rows, row, json_object_get(json_array_get(rows, row), "value"));
    return rows;
}

json_t *rp_query_values(struct rp_database *database, const json_t *filter, struct rp_error *error)
{
    static const char *const sources[][2] = {
        {"service", "SELECT DISTINCT service AS value FROM uploads"},
        {"env", "SELECT DISTINCT env AS value FROM uploads"},
        {"version", "SELECT DISTINCT version AS value FROM uploads"},
        {"cohort", "SELECT DISTINCT cohort AS value FROM uploads"},
        {"view", "SELECT DISTINCT coalesce(nullif(view_name, ''), view_id) AS value "
                 "FROM uploads JOIN views ON upload_id = id"},
    };
    json_t *values = json_object();
    bool whole = true;
    for (size_t i = 0; whole && i < RP_COUNT(sources); i++) {
        struct rp_buffer sql = begin_query(sources[i][1], filter);
        rp_buffer_printf(&sql, " AND value <> '' ORDER BY 1 LIMIT " MAX_VALUES);
        whole = json_object_set_new(values, sources[i][0],
                                    finish_values(database, &sql, filter, error)) == 0;
    }
    if (!whole)
        json_decref(values);
    return whole ? values : NULL;
}

/* Keys with few values come first, or those such as runtime-id would crowd all others out. */
json_t *rp_query_tags(struct rp_database *database, const json_t *filter, struct rp_error *error)
{
    struct rp_buffer sql = begin_query(
        "SELECT value FROM (SELECT DISTINCT tag.value FROM uploads, json_each(tags) AS tag",
        filter);
    rp_buffer_printf(&sql, ") ORDER BY count(*) OVER (PARTITION BY substr(value, 1, instr(value, "
                           "':'))), value LIMIT " MAX_VALUES);
    return finish_values(database, &sql, filter, error);
}

json_t *rp_query_selection(struct rp_database *database, const json_t *filter, size_t limit,
                           struct rp_error *error)
{
    struct rp_buffer sql =
        begin_query("SELECT id, start_ns, end_ns, samples, types FROM uploads", filter);
    rp_buffer_printf(&sql, " ORDER BY start_ns, id LIMIT %zu", limit);
    return finish_query(database, &sql, filter, error);
}

static json_t *select_by_id(struct rp_database *database, const char *sql, int64_t id,
                            struct rp_error *error)
{
    json_t *values = json_pack("{s:I}", "id", (json_int_t)id);
    rp_error_set(error, "out of memory");
    json_t *rows = values ? select_rows(database, sql, values, error) : NULL;
    json_decref(values);
    return rows;
}

static int fail_missing(int64_t id, struct rp_error *error)
{
    return rp_fail(error, -ENOENT, "there is no upload %" PRId64 ", or it is no longer kept", id);
}

int rp_query_upload(struct rp_database *database, int64_t id, json_t **upload,
                    struct rp_error *error)
{
    json_t *rows = select_by_id(database,
                                "SELECT " UPLOAD_COLUMNS
                                ", findings, parts, list AS series_findings FROM " CHECKED_UPLOADS
                                " JOIN contents ON contents.upload_id = id WHERE id = :id",
                                id, error);
    if (!rows)
        return -EIO;
    *upload = json_incref(json_array_get(rows, 0));
    json_decref(rows);
    if (!*upload)
        return fail_missing(id, error);
    if (json_is_null(json_object_get(*upload, "series_findings")) &&
        json_object_set_new(*upload, "series_findings", json_array()) != 0)
        return -EIO;
    json_t *views = select_by_id(
        database, "SELECT view_id AS id, view_name AS name FROM views WHERE upload_id = :id", id,
        error);
    return json_object_set_new(*upload, "views", views) == 0 ? 0 : -EIO;
}

int rp_query_request(struct rp_database *database, int64_t id, struct rp_buffer *request,
                     struct rp_error *error)
{
    pthread_mutex_lock(&database->lock);
    sqlite3_stmt *row =
        rp_database_prepare(database, "SELECT request FROM contents WHERE upload_id = ?", NULL);
    sqlite3_bind_int64(row, 1, id);
    int code = sqlite3_step(row);
    int result = code == SQLITE_ROW    ? 0
                 : code == SQLITE_DONE ? fail_missing(id, error)
                                       : rp_database_fail(database, error);
    if (result == 0) {
        const void *bytes = sqlite3_column_blob(row, 0);
        if (bytes)
            rp_buffer_append(request, bytes, (size_t)sqlite3_column_bytes(row, 0));
        if (!bytes || request->failed)
            result = rp_fail(error, -ENOMEM, "out of memory");
    }
    sqlite3_finalize(row);
    pthread_mutex_unlock(&database->lock);
    return result;
}
