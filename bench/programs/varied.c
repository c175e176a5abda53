/* Busy threads with a real program's stacks: SQLite at work, under call paths that keep changing.
 */
#include <sqlite3.h>

#include "bench/programs/common.h"

#define MAX_THREADS 64
#define MIN_DEPTH 3
#define MAX_DEPTH 16

struct worker {
    pthread_t handle;
    sqlite3 *database;
    int64_t end_ns;
    unsigned seed;
    volatile int last_step;
};

static const char *const statements[] = {
    "INSERT OR REPLACE INTO t VALUES (abs(random()) % 300, hex(randomblob(20)), random() % 99)",
    "SELECT c % 7, count(*), avg(c), group_concat(b) FROM t GROUP BY 1 ORDER BY 2",
    "SELECT x.a, y.b FROM t x JOIN t y ON x.c = y.a WHERE y.b LIKE '%A1%' LIMIT 20",
    "SELECT a, rank() OVER (PARTITION BY c % 3 ORDER BY b) FROM t WHERE a < 60",
    "UPDATE t SET b = lower(replace(b, 'A', 'e')), c = c + 1 WHERE a % 17 = 3",
    "SELECT json_extract(json_object('b', b), '$.b'), printf('%.3f', c / 7.0) FROM t LIMIT 50",
    "CREATE TABLE u AS SELECT DISTINCT c FROM t; CREATE INDEX v ON u(c); DROP TABLE u",
};

static void execute(struct worker *worker, const char *sql)
{
    require(sqlite3_exec(worker->database, sql, NULL, NULL, NULL) == SQLITE_OK, sql);
}

static void descend(struct worker *worker, int depth);

/* The store keeps the compiler from merging these functions, or leaving them by a jump. */
#define DEFINE_STEP(number)                                                                        \
    static void step_##number(struct worker *worker, int depth)                                    \
    {                                                                                              \
        descend(worker, depth);                                                                    \
        worker->last_step = number;                                                                \
    }
#define NAME_STEP(number) step_##number,
#define FOUR(X, prefix) X(prefix##0) X(prefix##1) X(prefix##2) X(prefix##3)
#define SIXTEEN(X, p) FOUR(X, p##0) FOUR(X, p##1) FOUR(X, p##2) FOUR(X, p##3)
#define STEPS(X) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) SIXTEEN(X, 4) SIXTEEN(X, 5) SIXTEEN(X, 6)

STEPS(DEFINE_STEP)

static void descend(struct worker *worker, int depth)
{
    static void (*const steps[])(struct worker *, int) = {STEPS(NAME_STEP)};
    size_t choice = (size_t)rand_r(&worker->seed);
    if (depth > 0)
        steps[choice % (sizeof steps / sizeof *steps)](worker, depth - 1);
    else
        execute(worker, statements[choice % (sizeof statements / sizeof *statements)]);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    require(sqlite3_open(":memory:", &worker->database) == SQLITE_OK, "cannot open a database");
    execute(worker, "PRAGMA temp_store = MEMORY; CREATE TABLE t (a INTEGER PRIMARY KEY, b, c)");
    while (now(CLOCK_MONOTONIC) < worker->end_ns)
        descend(worker, MIN_DEPTH + rand_r(&worker->seed) % (MAX_DEPTH - MIN_DEPTH));
    sqlite3_close(worker->database);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[MAX_THREADS];
    require(argc == 3, "usage: varied THREADS MS");
    long count = strtol(argv[1], NULL, 10);
    require(count <= MAX_THREADS, "too many threads");
    /* Its statistics take a lock, on which the threads would wait. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    for (long i = 0; i < count; i++) {
        workers[i].seed = (unsigned)i;
        workers[i].end_ns = now(CLOCK_MONOTONIC) + strtol(argv[2], NULL, 10) * MS;
        workers[i].handle = start_thread(work, &workers[i]);
    }
    for (long i = 0; i < count; i++)
        pthread_join(workers[i].handle, NULL);
    puts("{}");
    return 0;
}
