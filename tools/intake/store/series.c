#include "tools/intake/store/series.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "tools/validate/validate.h"

/* Ids only grow, so these two figures change with any upload that comes or goes. */
#define PROCESSES                                                                                  \
    "SELECT runtime_id, count(*), max(id) FROM uploads WHERE runtime_id <> '' GROUP BY runtime_id"

struct series {
    RP_ARRAY(struct rp_validation) validations;
    RP_ARRAY(int64_t) ids;
};

int rp_series_attach(struct rp_database *database, struct rp_error *error)
{
    return rp_database_execute(
        database,
        "ATTACH ':memory:' AS derived;"
        "CREATE TABLE derived.series_findings ("
        "  upload_id INTEGER PRIMARY KEY, series_errors INTEGER NOT NULL,"
        "  series_warnings INTEGER NOT NULL, list JSON_TEXT NOT NULL);"
        "CREATE TABLE derived.checked_processes (runtime_id, uploads, last_id);"
        "CREATE TABLE derived.checked_state (revision)",
        error);
}

static bool add_window(struct series *series, sqlite3_stmt *row)
{
    const char *text = (const char *)sqlite3_column_text(row, 1);
    struct rp_validation validation = {0};
    json_t *window = NULL;
    if (!text || rp_json_parse(text, strlen(text), &window, NULL) == -ENOMEM)
        return false;
    validation.is_readable = rp_validated_window_load(&validation.window, window);
    json_decref(window);
    return rp_array_push(&series->ids, sqlite3_column_int64(row, 0)) &&
           rp_array_push(&series->validations, validation);
}

static int read_series(const struct rp_database *database, const json_t *process,
                       struct series *series, struct rp_error *error)
{
    sqlite3_stmt *rows =
        rp_database_prepare(database,
                            "SELECT id, series_window FROM uploads JOIN contents ON upload_id = id "
                            "WHERE runtime_id = :runtime_id ORDER BY start_ns, id",
                            process);
    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW && add_window(series, rows))
        continue;
    int result = code == SQLITE_DONE  ? 0
                 : code == SQLITE_ROW ? rp_fail(error, -ENOMEM, "out of memory")
                                      : rp_database_fail(database, error);
    sqlite3_finalize(rows);
    return result;
}

static int keep_findings(const struct rp_database *database, int64_t id,
                         const struct rp_findings *findings, struct rp_error *error)
{
    json_t *values =
        json_pack("{s:I, s:I, s:I, s:o}", "id", (json_int_t)id, "errors",
                  (json_int_t)rp_findings_count(findings, RP_SEVERITY_ERROR), "warnings",
                  (json_int_t)rp_findings_count(findings, RP_SEVERITY_WARNING), "list",
                  rp_findings_json(findings));
    int result = values ? rp_database_run(database,
                                          "INSERT INTO series_findings "
                                          "VALUES (:id, :errors, :warnings, :list)",
                                          values, NULL, error)
                        : rp_fail(error, -ENOMEM, "out of memory");
    json_decref(values);
    return result;
}

static int check_process(const struct rp_database *database, const char *runtime_id,
                         struct rp_error *error)
{
    json_t *process = json_pack("{s:s}", "runtime_id", runtime_id);
    if (!process)
        return rp_fail(error, -ENOMEM, "out of memory");
    struct series series = {0};
    int result = rp_database_run(database,
                                 "DELETE FROM series_findings WHERE upload_id IN "
                                 "(SELECT id FROM uploads WHERE runtime_id = :runtime_id)",
                                 process, NULL, error);
    if (result == 0)
        result = read_series(database, process, &series, error);
    if (result == 0 && rp_validate_series(series.validations.items, series.validations.count) != 0)
        result = rp_fail(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < series.validations.count; i++) {
        struct rp_validation *validation = &series.validations.items[i];
        if (result == 0 && validation->findings.list.count > 0)
            result = keep_findings(database, series.ids.items[i], &validation->findings, error);
        rp_validation_free(validation);
    }
    free(series.validations.items);
    free(series.ids.items);
    json_decref(process);
    return result;
}

static int check_changed_processes(const struct rp_database *database, struct rp_error *error)
{
    sqlite3_stmt *changed =
        rp_database_prepare(database, PROCESSES " EXCEPT SELECT * FROM checked_processes", NULL);
    int result = 0;
    for (int code; result == 0 && (code = sqlite3_step(changed)) != SQLITE_DONE;)
        result = code == SQLITE_ROW
                     ? check_process(database, (const char *)sqlite3_column_text(changed, 0), error)
                     : rp_database_fail(database, error);
    sqlite3_finalize(changed);
    if (result != 0)
        return result;
    return rp_database_execute(
        database,
        "DELETE FROM series_findings WHERE upload_id NOT IN (SELECT id FROM uploads);"
        "DELETE FROM checked_processes; INSERT INTO checked_processes " PROCESSES ";"
        "DELETE FROM checked_state; INSERT INTO checked_state SELECT revision FROM state",
        error);
}

int rp_series_refresh(struct rp_database *database, struct rp_error *error)
{
    pthread_mutex_lock(&database->lock);
    int result = rp_database_run(
        database, "SELECT 1 FROM state JOIN checked_state USING (revision)", NULL, NULL, error);
    if (result == 0)
        result = rp_database_execute(database, "BEGIN", error);
    if (result == 0)
        result = rp_database_end(database, check_changed_processes(database, error), error);
    pthread_mutex_unlock(&database->lock);
    return RP_MIN(result, 0);
}
