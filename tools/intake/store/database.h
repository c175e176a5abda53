/*
 * This is a connection to the intake's SQLite database, whose schema is in database.c. The store's
 * writer thread has one, and the queries of all other threads share a second.
 */
#ifndef RP_TOOLS_INTAKE_STORE_DATABASE_H
#define RP_TOOLS_INTAKE_STORE_DATABASE_H

#include <jansson.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>

#include "base/error.h"

struct rp_database {
    sqlite3 *sqlite;
    pthread_mutex_t lock; /* threads that share a connection hold this around the calls below */
    char path[PATH_MAX];
};

/* Fills a zeroed one, and makes the folder and the tables; close it whatever the result. */
int rp_database_open(struct rp_database *database, const char *folder, struct rp_error *error);
void rp_database_close(struct rp_database *database);

/* Explains the last failure, and returns -EIO. */
int rp_database_fail(const struct rp_database *database, struct rp_error *error);
int rp_database_execute(const struct rp_database *database, const char *sql,
                        struct rp_error *error);

/* Commits unless `result` is negative. Returns it, or the commit's failure. */
int rp_database_end(const struct rp_database *database, int result, struct rp_error *error);

/*
 * Binds each :name to that member of `values`, so that no value is ever part of the SQL. Arrays and
 * objects are bound as JSON. NULL on failure, which running the statement then reports.
 */
sqlite3_stmt *rp_database_prepare(const struct rp_database *database, const char *sql,
                                  const json_t *values);

/* Runs and frees the statement. Returns 1 and its first value when it gave a row, else 0. */
int rp_database_step(const struct rp_database *database, sqlite3_stmt *statement, int64_t *value,
                     struct rp_error *error);

/* Prepares a statement, and steps it. */
int rp_database_run(const struct rp_database *database, const char *sql, const json_t *values,
                    int64_t *value, struct rp_error *error);

/* An array with an object for each row, or NULL. Columns declared as JSON_TEXT are parsed. */
json_t *rp_database_rows(const struct rp_database *database, const char *sql, const json_t *values,
                         struct rp_error *error);

#endif
