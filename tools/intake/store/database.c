#include "tools/intake/store/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/file.h"
#include "spool/spool.h"

#define DATABASE_NAME "intake.sqlite"
#define APPLICATION_ID 0x5250494e /* "RPIN" */
#define BUSY_TIMEOUT_MS 5000

/* Step N takes the schema from version N to N + 1. Add steps; never edit one. */
static const char *const migrations[] = {
    "CREATE TABLE uploads ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, received_ns INTEGER NOT NULL,"
    "  stored_size INTEGER NOT NULL, protocol TEXT NOT NULL, idempotency_key TEXT NOT NULL UNIQUE,"
    "  start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,"
    "  service TEXT NOT NULL, env TEXT NOT NULL, version TEXT NOT NULL, cohort TEXT NOT NULL,"
    "  application_id TEXT NOT NULL, session_id TEXT NOT NULL, runtime_id TEXT NOT NULL,"
    "  samples INTEGER NOT NULL, wall_ns INTEGER, cpu_ns INTEGER, profile_size INTEGER NOT NULL,"
    "  errors INTEGER NOT NULL, warnings INTEGER NOT NULL,"
    "  types JSON_TEXT NOT NULL, tags JSON_TEXT NOT NULL);"
    "CREATE INDEX uploads_by_age ON uploads (received_ns);"
    "CREATE INDEX uploads_by_service ON uploads (service);"
    "CREATE INDEX uploads_by_session ON uploads (session_id);"
    "CREATE INDEX uploads_by_process ON uploads (runtime_id, start_ns);"
    "CREATE TABLE views ("
    "  upload_id INTEGER NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,"
    "  view_id TEXT NOT NULL, view_name TEXT NOT NULL,"
    "  PRIMARY KEY (upload_id, view_id, view_name)) WITHOUT ROWID;"
    "CREATE TABLE contents ("
    "  upload_id INTEGER PRIMARY KEY REFERENCES uploads (id) ON DELETE CASCADE,"
    "  series_window JSON_TEXT NOT NULL, findings JSON_TEXT NOT NULL, parts JSON_TEXT NOT NULL,"
    "  request BLOB NOT NULL);"
    "CREATE TABLE state ("
    "  revision INTEGER NOT NULL, stored_size INTEGER NOT NULL,"
    "  keep_size INTEGER, keep_age_ns INTEGER);"
    "INSERT INTO state VALUES (abs(random() / 2), 0, NULL, NULL);"
    "CREATE TRIGGER count_added AFTER INSERT ON uploads BEGIN"
    "  UPDATE state SET revision = revision + 1, stored_size = stored_size + new.stored_size; END;"
    "CREATE TRIGGER count_removed AFTER DELETE ON uploads BEGIN"
    "  UPDATE state SET revision = revision + 1, stored_size = stored_size - old.stored_size; END;",
};

int rp_database_fail(const struct rp_database *database, struct rp_error *error)
{
    return rp_fail(error, -EIO, "cannot use %s: %s", database->path,
                   sqlite3_errmsg(database->sqlite));
}

int rp_database_execute(const struct rp_database *database, const char *sql, struct rp_error *error)
{
    int code = sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : rp_database_fail(database, error);
}

int rp_database_end(const struct rp_database *database, int result, struct rp_error *error)
{
    if (result >= 0 && rp_database_execute(database, "COMMIT", error) != 0)
        result = -EIO;
    if (result < 0)
        rp_database_execute(database, "ROLLBACK", NULL);
    return result;
}

static int bind_value(sqlite3_stmt *statement, int index, const json_t *value)
{
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, index, json_integer_value(value));
    if (json_is_string(value))
        return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
    if (!json_is_array(value) && !json_is_object(value))
        return SQLITE_OK;
    char *text = rp_json_format(value, JSON_COMPACT);
    return text ? sqlite3_bind_text(statement, index, text, -1, free) : SQLITE_NOMEM;
}

sqlite3_stmt *rp_database_prepare(const struct rp_database *database, const char *sql,
                                  const json_t *values)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL);
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); index++) {
        const char *name = sqlite3_bind_parameter_name(statement, index);
        if (name && bind_value(statement, index, json_object_get(values, name + 1)) != SQLITE_OK) {
            sqlite3_finalize(statement);
            return NULL;
        }
    }
    return statement;
}

int rp_database_step(const struct rp_database *database, sqlite3_stmt *statement, int64_t *value,
                     struct rp_error *error)
{
    int code = sqlite3_step(statement);
    if (code == SQLITE_ROW && value)
        *value = sqlite3_column_int64(statement, 0);
    int result = code == SQLITE_ROW || code == SQLITE_DONE ? code == SQLITE_ROW
                                                           : rp_database_fail(database, error);
    sqlite3_finalize(statement);
    return result;
}

int rp_database_run(const struct rp_database *database, const char *sql, const json_t *values,
                    int64_t *value, struct rp_error *error)
{
    return rp_database_step(database, rp_database_prepare(database, sql, values), value, error);
}

static json_t *column_value(sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return json_null();
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(row, column));
    const char *text = (const char *)sqlite3_column_text(row, column);
    const char *declared = sqlite3_column_decltype(row, column);
    if (!text || !declared || strcmp(declared, "JSON_TEXT") != 0)
        return json_string(text);
    json_t *value;
    rp_json_parse(text, strlen(text), &value, NULL);
    return value;
}

json_t *rp_database_rows(const struct rp_database *database, const char *sql, const json_t *values,
                         struct rp_error *error)
{
    sqlite3_stmt *statement = rp_database_prepare(database, sql, values);
    json_t *rows = json_array();
    bool whole = rows != NULL;
    int code = SQLITE_DONE;
    while (whole && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        whole = json_array_append_new(rows, row) == 0;
        for (int column = 0; whole && column < sqlite3_column_count(statement); column++)
            whole = json_object_set_new(row, sqlite3_column_name(statement, column),
                                        column_value(statement, column)) == 0;
    }
    if (!whole)
        rp_error_set(error, "memory ran out, or a row of %s is damaged", database->path);
    else if (code != SQLITE_DONE)
        rp_database_fail(database, error);
    sqlite3_finalize(statement);
    if (whole && code == SQLITE_DONE)
        return rows;
    json_decref(rows);
    return NULL;
}

struct whole_sum {
    int64_t value;
    bool unknown;
};

/* whole_sum(X) is NULL if any X is, or if it overflows. SQL's own would skip the one and fail. */
static void add_to_sum(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    struct whole_sum *sum = sqlite3_aggregate_context(context, sizeof *sum);
    if (sum)
        sum->unknown |=
            sqlite3_value_type(values[0]) != SQLITE_INTEGER ||
            __builtin_add_overflow(sum->value, sqlite3_value_int64(values[0]), &sum->value);
}

static void finish_sum(sqlite3_context *context)
{
    const struct whole_sum *sum = sqlite3_aggregate_context(context, 0);
    if (sum && !sum->unknown)
        sqlite3_result_int64(context, sum->value);
}

static int migrate(const struct rp_database *database, struct rp_error *error)
{
    int64_t version = 0, owner = 0, tables = 0;
    if (rp_database_run(database, "PRAGMA user_version", NULL, &version, error) < 0 ||
        rp_database_run(database, "PRAGMA application_id", NULL, &owner, error) < 0 ||
        rp_database_run(database, "SELECT count(*) FROM sqlite_master", NULL, &tables, error) < 0)
        return -EIO;
    if (version < 0 || (owner != APPLICATION_ID && (owner != 0 || tables != 0 || version != 0)))
        return rp_fail(error, -EBADMSG, "%s is another program's database: choose another folder",
                       database->path);
    if (version > (int64_t)RP_COUNT(migrations))
        return rp_fail(error, -ENOTSUP,
                       "%s has schema version %" PRId64 ", which needs a newer rumprof",
                       database->path, version);
    if (version == (int64_t)RP_COUNT(migrations))
        return 0;
    for (size_t step = (size_t)version; step < RP_COUNT(migrations); step++)
        if (rp_database_execute(database, migrations[step], error) != 0)
            return -EIO;
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
             APPLICATION_ID, RP_COUNT(migrations));
    return rp_database_execute(database, sql, error);
}

/* So that the file shrinks. It can be set only before the first page is written. */
static int choose_vacuum(const struct rp_database *database, struct rp_error *error)
{
    int64_t pages = 0;
    if (rp_database_run(database, "PRAGMA page_count", NULL, &pages, error) < 0)
        return -EIO;
    return pages > 0 ? 0 : rp_database_execute(database, "PRAGMA auto_vacuum = FULL", error);
}

int rp_database_open(struct rp_database *database, const char *folder, struct rp_error *error)
{
    pthread_mutex_init(&database->lock, NULL);
    int result = rp_file_make_folders(folder, 0700, error);
    if (result != 0)
        return result;
    /* Absolute, so that SQLite cannot take it for a URI. */
    char absolute[PATH_MAX];
    if (!realpath(folder, absolute) || rp_spool_join(database->path, absolute, DATABASE_NAME) != 0)
        return rp_fail_errno(error, "cannot use the folder %s", folder);
    if (sqlite3_open(database->path, &database->sqlite) != SQLITE_OK ||
        sqlite3_create_function(database->sqlite, "whole_sum", 1, SQLITE_UTF8, NULL, NULL,
                                add_to_sum, finish_sum) != SQLITE_OK)
        return rp_database_fail(database, error);
    sqlite3_busy_timeout(database->sqlite, BUSY_TIMEOUT_MS);
    result = choose_vacuum(database, error);
    if (result == 0)
        result = rp_database_execute(database,
                                     "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                                     "PRAGMA journal_size_limit = 8388608; BEGIN IMMEDIATE",
                                     error);
    if (result == 0)
        result = rp_database_end(database, migrate(database, error), error);
    return result != 0 ? result : rp_database_execute(database, "PRAGMA journal_mode = WAL", error);
}

void rp_database_close(struct rp_database *database)
{
    sqlite3_close(database->sqlite);
    pthread_mutex_destroy(&database->lock);
}
