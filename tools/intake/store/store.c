#include "tools/intake/store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/worker.h"
#include "tools/intake/store/series.h"

#define MIN_SWEEP_INTERVAL_NS (100 * RP_MS)
#define MAX_SWEEP_INTERVAL_NS (60 * RP_SECOND)
/* SQLite's log needs room for about as much as one transaction removes. */
#define SWEEP_STEP_SIZE RP_MIB

struct pending {
    STAILQ_ENTRY(pending) link;
    struct rp_new_upload *upload;
    struct rp_error *error;
    int result;
    bool done;
};

STAILQ_HEAD(batch, pending);

/* One thread writes. It commits all that arrived meanwhile together, with one sync. */
struct rp_store {
    struct rp_database database, reader;
    struct rp_retention retention;
    struct rp_logger logger;
    struct rp_worker writer;
    struct batch waiting;
    bool started, stopping;
};

static int insert_contents(const struct rp_store *store, const struct rp_new_upload *upload,
                           struct rp_error *error)
{
    sqlite3_stmt *insert = rp_database_prepare(
        &store->database,
        "INSERT INTO contents (request, upload_id, series_window, findings, parts) "
        "VALUES (?, :id, :series_window, :findings, :parts)",
        upload->metadata);
    sqlite3_bind_blob64(insert, 1, upload->request.data, upload->request.size, SQLITE_STATIC);
    return rp_database_step(&store->database, insert, NULL, error);
}

static int insert(const struct rp_store *store, struct rp_new_upload *upload,
                  struct rp_error *error)
{
    json_t *values = upload->metadata;
    int result = rp_database_run(&store->database,
                                 "SELECT id FROM uploads WHERE idempotency_key = :idempotency_key",
                                 values, &upload->id, error);
    if (result != 0)
        return result;
    result =
        rp_database_run(&store->database,
                        "INSERT INTO uploads VALUES (NULL, :received_ns, :stored_size, :protocol, "
                        ":idempotency_key, :start_ns, :end_ns, :service, :env, :version, :cohort, "
                        ":application_id, :session_id, :runtime_id, :samples, :wall_ns, :cpu_ns, "
                        ":profile_size, :errors, :warnings, :types, :tags)",
                        values, NULL, error);
    upload->id = sqlite3_last_insert_rowid(store->database.sqlite);
    if (result == 0 && json_object_set_new(values, "id", json_integer(upload->id)) != 0)
        result = rp_fail(error, -ENOMEM, "out of memory");
    if (result == 0 && json_array_size(json_object_get(values, "views")) > 0)
        result =
            rp_database_run(&store->database,
                            "INSERT OR IGNORE INTO views SELECT :id, json_extract(value, '$.id'), "
                            "json_extract(value, '$.name') FROM json_each(:views)",
                            values, NULL, error);
    return result == 0 ? insert_contents(store, upload, error) : result;
}

/* Runs a DELETE until it removes nothing. Returns how many rows went. */
static int delete_repeatedly(const struct rp_store *store, const char *sql, const json_t *values,
                             struct rp_error *error)
{
    for (int removed = 0;; removed++) {
        int result = rp_database_run(&store->database, sql, values, NULL, error);
        if (result < 0 || sqlite3_changes(store->database.sqlite) == 0)
            return result < 0 ? result : removed;
    }
}

/*
 * Removes the oldest while a limit is passed, but none from `spared_id` on, and stops once
 * SWEEP_STEP_SIZE has gone. Returns how many.
 */
static int sweep(const struct rp_store *store, int64_t spared_id, struct rp_error *error)
{
    int64_t size = 0;
    if (rp_database_run(&store->database, "SELECT stored_size FROM state", NULL, &size, error) < 0)
        return -EIO;
    json_t *values = json_pack("{s:I, s:I, s:I, s:I}", "spared", (json_int_t)spared_id, "size",
                               (json_int_t)store->retention.size, "floor",
                               (json_int_t)size - (json_int_t)SWEEP_STEP_SIZE, "oldest_ns",
                               (json_int_t)(rp_epoch_ns() - store->retention.age_ns));
    if (!values)
        return rp_fail(error, -ENOMEM, "out of memory");
    int old = delete_repeatedly(store,
                                "DELETE FROM uploads WHERE id = (SELECT id FROM uploads WHERE "
                                "received_ns < :oldest_ns AND +id < :spared LIMIT 1) AND "
                                "(SELECT stored_size FROM state) > :floor",
                                values, error);
    int surplus = 0;
    if (old >= 0 && size > store->retention.size)
        surplus = delete_repeatedly(
            store,
            "DELETE FROM uploads WHERE id = (SELECT min(id) FROM uploads) AND id < :spared AND "
            "(SELECT stored_size FROM state) > max(:size, :floor)",
            values, error);
    json_decref(values);
    return old < 0 || surplus < 0 ? -EIO : old + surplus;
}

/* Goes on with a sweep that has removed some already, in a transaction for each step. */
static void finish_sweep(const struct rp_store *store, int64_t spared_id, int removed)
{
    struct rp_error error;
    int result;
    do {
        result = rp_database_execute(&store->database, "BEGIN IMMEDIATE", &error);
        if (result == 0)
            result = rp_database_end(&store->database, sweep(store, spared_id, &error), &error);
        removed += RP_MAX(result, 0);
    } while (result > 0);
    rp_log(&store->logger, RP_LOG_INFO, "removed %d upload%s past --keep-size or --keep-age",
           removed, removed == 1 ? "" : "s");
    if (result < 0)
        rp_log(&store->logger, RP_LOG_WARNING, "%s", error.message);
}

/* All or none of the batch is stored. An empty one only sweeps. */
static int write_batch(const struct rp_store *store, const struct batch *batch,
                       struct rp_error *error)
{
    if (rp_database_execute(&store->database, "BEGIN IMMEDIATE", error) != 0)
        return -EIO;
    int result = 0;
    int64_t spared_id = INT64_MAX;
    for (struct pending *next = STAILQ_FIRST(batch); next && result >= 0;
         next = STAILQ_NEXT(next, link)) {
        result = next->result = insert(store, next->upload, error);
        spared_id = RP_MIN(spared_id, next->upload->id);
    }
    if (result >= 0)
        result = sweep(store, spared_id, error);
    result = rp_database_end(&store->database, result, error);
    if (result > 0)
        finish_sweep(store, spared_id, result);
    return RP_MIN(result, 0);
}

static void *write_batches(void *argument)
{
    struct rp_store *store = argument;
    int64_t interval_ns =
        RP_MIN(RP_MAX(store->retention.age_ns / 10, MIN_SWEEP_INTERVAL_NS), MAX_SWEEP_INTERVAL_NS);
    pthread_mutex_lock(&store->writer.lock);
    while (!store->stopping) {
        int64_t deadline_ns = rp_monotonic_ns() + interval_ns;
        while (STAILQ_EMPTY(&store->waiting) && !store->stopping &&
               rp_worker_wait(&store->writer, deadline_ns))
            continue;
        struct batch batch = STAILQ_HEAD_INITIALIZER(batch);
        STAILQ_CONCAT(&batch, &store->waiting);
        pthread_mutex_unlock(&store->writer.lock);
        struct rp_error error;
        int result = write_batch(store, &batch, &error);
        if (result != 0 && STAILQ_EMPTY(&batch))
            rp_log(&store->logger, RP_LOG_WARNING, "%s", error.message);
        pthread_mutex_lock(&store->writer.lock);
        for (struct pending *next = STAILQ_FIRST(&batch); next; next = STAILQ_NEXT(next, link)) {
            if (result != 0)
                next->result = rp_fail(next->error, result, "%s", error.message);
            next->done = true;
        }
        pthread_cond_broadcast(&store->writer.changed);
    }
    pthread_mutex_unlock(&store->writer.lock);
    return NULL;
}

int rp_store_add(struct rp_store *store, struct rp_new_upload *upload, struct rp_error *error)
{
    size_t size = upload->request.size + json_dumpb(upload->metadata, NULL, 0, JSON_COMPACT);
    if (size > (uint64_t)store->retention.size)
        return rp_fail(error, -EFBIG,
                       "the upload takes %zu bytes, and --keep-size allows %" PRId64 " in all",
                       size, store->retention.size);
    if (json_object_set_new(upload->metadata, "stored_size", json_integer((json_int_t)size)))
        return rp_fail(error, -ENOMEM, "out of memory");
    struct pending pending = {.upload = upload, .error = error};
    pthread_mutex_lock(&store->writer.lock);
    STAILQ_INSERT_TAIL(&store->waiting, &pending, link);
    pthread_cond_broadcast(&store->writer.changed);
    while (!pending.done)
        pthread_cond_wait(&store->writer.changed, &store->writer.lock);
    pthread_mutex_unlock(&store->writer.lock);
    return pending.result;
}

/* The limits are stored, or else a start without the options would delete what they had kept. */
static int update_retention(struct rp_store *store, struct rp_retention limits,
                            struct rp_error *error)
{
    json_t *values = json_pack("{s:I, s:I}", "size", (json_int_t)limits.size, "age_ns",
                               (json_int_t)limits.age_ns);
    struct rp_retention *kept = &store->retention;
    *kept = (struct rp_retention){RP_DEFAULT_KEEP_SIZE, RP_DEFAULT_KEEP_AGE_NS};
    int result =
        values
            ? rp_database_run(&store->database,
                              "UPDATE state SET keep_size = coalesce(nullif(:size, 0), keep_size), "
                              "keep_age_ns = coalesce(nullif(:age_ns, 0), keep_age_ns)",
                              values, NULL, error)
            : rp_fail(error, -ENOMEM, "out of memory");
    json_decref(values);
    if (result >= 0)
        result =
            rp_database_run(&store->database, "SELECT keep_size FROM state WHERE keep_size > 0",
                            NULL, &kept->size, error);
    if (result >= 0)
        result =
            rp_database_run(&store->database, "SELECT keep_age_ns FROM state WHERE keep_age_ns > 0",
                            NULL, &kept->age_ns, error);
    return RP_MIN(result, 0);
}

int rp_store_open(const char *folder, struct rp_retention limits, const struct rp_logger *logger,
                  struct rp_store **store, struct rp_error *error)
{
    struct rp_store *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    STAILQ_INIT(&made->waiting);
    int result = rp_database_open(&made->database, folder, error);
    if (result == 0)
        result = update_retention(made, limits, error);
    /* Unlogged, since the first line of the output is the endpoint. */
    if (result == 0)
        result = write_batch(made, &made->waiting, error);
    if (result == 0)
        result = rp_database_open(&made->reader, folder, error);
    if (result == 0)
        result = rp_series_attach(&made->reader, error);
    made->logger = *logger;
    if (result == 0 && rp_worker_start(&made->writer, "rumprof-store", write_batches, made) != 0)
        result = rp_fail(error, -EAGAIN, "cannot start a thread");
    made->started = result == 0;
    if (result == 0)
        *store = made;
    else
        rp_store_close(made);
    return result;
}

struct rp_database *rp_store_reader(struct rp_store *store)
{
    return &store->reader;
}

void rp_store_close(struct rp_store *store)
{
    if (!store)
        return;
    if (store->started) {
        pthread_mutex_lock(&store->writer.lock);
        store->stopping = true;
        pthread_cond_broadcast(&store->writer.changed);
        pthread_mutex_unlock(&store->writer.lock);
        rp_worker_join(&store->writer);
    }
    rp_database_close(&store->reader);
    rp_database_close(&store->database);
    free(store);
}
