#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/settings/size.h"
#include "spool/counters.h"
#include "spool/quota.h"
#include "tests/unit/spool/temporary_spool.h"

#define HOUR_NS (3600 * RP_SECOND)
#define DAY_NS (24 * HOUR_NS)
#define BLOCK (4 * RP_KIB)

static int64_t start_ns;

static const char *path_of(const char *folder, int64_t age_ns, const char *suffix)
{
    char relative[128];
    snprintf(relative, sizeof relative, "%s/%019" PRId64 "-x%s", folder, start_ns - age_ns, suffix);
    return spool_path(relative);
}

static int create(const char *path, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
    return fd;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Each call is as that of a new process, which knows only what the ledger says. */
static int enforce_once(uint64_t size_limit, uint64_t added_bytes, int steps)
{
    struct rp_quota quota = {.size_limit = size_limit, .added_bytes = added_bytes};
    int spool = open(spool_path("."), O_RDONLY);
    int result = rp_quota_enforce(&quota, spool, steps);
    close(spool);
    return result;
}

static void enforce(uint64_t size_limit)
{
    int result;
    while ((result = enforce_once(size_limit, 0, RP_QUOTA_FEW_STEPS)) > 0)
        continue;
    assert_int_equal(result, 0);
}

static uint64_t counted(enum rp_counter counter)
{
    struct rp_ledger ledger;
    int spool = open(spool_path("."), O_RDONLY);
    assert_int_equal(rp_ledger_peek(&ledger, spool), 0);
    close(spool);
    return ledger.page.counts.spool[counter];
}

static void pending_windows_count_and_their_holds_stay(void **state)
{
    (void)state;
    const char *hold = "pending/00000000-0000-4000-8000-000000000000.lock";
    assert_int_equal(mkdir(spool_path("pending"), 0700), 0);
    close(create(spool_path(hold), 0));
    for (int i = 0; i < 40; i++)
        close(create(path_of("pending", i, ".window"), 100));
    enforce(20 * BLOCK);
    assert_in_range(counted(RP_COUNTER_OVER_SIZE), 20, 24);
    assert_true(exists(path_of("pending", 0, ".window")));
    assert_false(exists(path_of("pending", 39, ".window")));
    assert_true(exists(spool_path(hold)));
}

static void the_oldest_go_first_from_every_folder(void **state)
{
    (void)state;
    static const char *const places[][2] = {
        {"windows", ".window"}, {"outbox", ".entry"}, {"aside", ".entry"}, {"windows", ".open"}};
    for (int i = 0; i < 24; i++)
        close(create(path_of(places[i % 4][0], i, places[i % 4][1]), 100));
    int live = create(path_of("windows", 100, ".open"), 100);
    assert_int_equal(flock(live, LOCK_EX), 0);
    enforce(25 * BLOCK);
    assert_int_equal(counted(RP_COUNTER_OVER_SIZE), 0);
    enforce(20 * BLOCK);
    for (int i = 0; i < 24; i++)
        assert_int_equal(exists(path_of(places[i % 4][0], i, places[i % 4][1])), i < 17);
    assert_true(exists(path_of("windows", 100, ".open")));
    assert_int_equal(counted(RP_COUNTER_OVER_SIZE), 5);
    assert_int_equal(counted(RP_COUNTER_ASIDE_REMOVED), 2);
    close(live);
}

static void old_files_expire_unless_they_are_in_use(void **state)
{
    (void)state;
    close(create(path_of("outbox", 29 * DAY_NS, ".entry"), 1));
    close(create(path_of("outbox", 31 * DAY_NS, ".entry"), 1));
    close(create(path_of("windows", 31 * DAY_NS, ".open"), 0));
    int live = create(path_of("windows", 32 * DAY_NS, ".open"), 1);
    assert_int_equal(flock(live, LOCK_EX), 0);
    const char *batch = path_of("windows", 31 * DAY_NS, ".batch");
    assert_int_equal(mkdir(batch, 0700), 0);
    int folder = open(batch, O_RDONLY);
    close(openat(folder, "1.window", O_CREAT, 0600));
    close(openat(folder, "2.window", O_CREAT, 0600));
    close(folder);
    enforce(0);
    assert_int_equal(counted(RP_COUNTER_OVER_AGE), 3);
    assert_true(exists(path_of("outbox", 29 * DAY_NS, ".entry")));
    assert_false(exists(batch));
    assert_true(exists(path_of("windows", 31 * DAY_NS, ".open")));
    assert_true(exists(path_of("windows", 32 * DAY_NS, ".open")));
    close(live);
}

static void short_lived_processes_share_the_work_on_a_backlog(void **state)
{
    (void)state;
    enum { FILES = 5000, LIMIT = 4000 };
    for (int i = 0; i < FILES; i++)
        close(create(path_of("outbox", i, ".entry"), 1));
    int calls = 0;
    for (uint64_t before = 0; enforce_once(LIMIT * BLOCK, 0, RP_QUOTA_FEW_STEPS) > 0; calls++) {
        assert_in_range(counted(RP_COUNTER_OVER_SIZE), before, before + RP_QUOTA_FEW_STEPS / 8);
        before = counted(RP_COUNTER_OVER_SIZE);
    }
    assert_true(calls >= 2 * FILES / RP_QUOTA_FEW_STEPS);
    size_t kept = spool_count("outbox");
    assert_in_range(kept, LIMIT * 85 / 100, LIMIT);
    assert_int_equal(counted(RP_COUNTER_OVER_SIZE), FILES - kept);
    for (int i = 0; i < FILES; i++)
        assert_int_equal(exists(path_of("outbox", i, ".entry")), (size_t)i < kept);
    /* With room again, no sweep begins: a single step would not have been enough for one. */
    for (int i = 0; i < 900; i++)
        assert_int_equal(enforce_once(2 * BLOCK * LIMIT, BLOCK, 1), 0);
    assert_int_equal(enforce_once(0, 200 * BLOCK, 1), 1);
}

static int64_t advance(struct rp_age_clock *clock, int64_t monotonic_ns, int64_t epoch_ns)
{
    return rp_age_advance(clock, monotonic_ns, epoch_ns, 18 * HOUR_NS);
}

static void a_step_of_the_clock_expires_nothing_early(void **state)
{
    (void)state;
    const int64_t year_ns = 8760 * HOUR_NS, born_ns = 50 * year_ns;
    struct rp_age_clock clock = {0};
    assert_int_equal(advance(&clock, HOUR_NS, born_ns), born_ns - 18 * HOUR_NS);
    for (int64_t hour = 1; hour <= 18; hour++)
        assert_int_equal(advance(&clock, (1 + hour) * HOUR_NS, born_ns + year_ns + hour * HOUR_NS),
                         born_ns + (hour - 18) * HOUR_NS);
    assert_int_equal(advance(&clock, 20 * HOUR_NS, born_ns + year_ns + 19 * HOUR_NS),
                     born_ns + year_ns + HOUR_NS);

    /* A reboot into 1970, and its correction: what was recorded in between stays. */
    assert_true(advance(&clock, RP_SECOND, RP_SECOND) < 0);
    assert_true(advance(&clock, HOUR_NS, born_ns + 2 * year_ns) < 0);
    for (int64_t step = 1; step < 3 * RP_AGE_STEPS; step++)
        assert_true(advance(&clock, HOUR_NS + step, born_ns + (2 + step) * year_ns) < 0);
    assert_int_equal(advance(&clock, 20 * HOUR_NS, born_ns), born_ns - 18 * HOUR_NS);
}

static void add_one(void)
{
    struct rp_counts counts = {.spool[RP_COUNTER_REFUSED] = 1};
    int result;
    while ((result = rp_counters_add(spool_path("."), &counts, NULL)) == -EWOULDBLOCK)
        continue;
    assert_int_equal(result, 0);
}

static void many_processes_add_to_the_counters(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        if (fork() != 0)
            continue;
        for (int round = 0; round < 250; round++)
            add_one();
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    assert_int_equal(counted(RP_COUNTER_REFUSED), 1000);
}

static void a_torn_write_loses_only_itself(void **state)
{
    (void)state;
    add_one();
    add_one();
    int fd = open(spool_path(RP_LEDGER_FILE), O_RDWR);
    assert_int_equal(pwrite(fd, "torn", 4, 2000), 4);
    assert_int_equal(counted(RP_COUNTER_REFUSED), 1);
    add_one();
    assert_int_equal(counted(RP_COUNTER_REFUSED), 2);

    assert_int_equal(flock(fd, LOCK_EX), 0);
    assert_int_equal(enforce_once(0, 0, 1), -EWOULDBLOCK);
    assert_int_equal(ftruncate(fd, 100), 0);
    close(fd);
    add_one();
    assert_int_equal(counted(RP_COUNTER_REFUSED), 1);
    assert_int_equal(counted(RP_COUNTER_LEDGER_RESETS), 1);
}

static void sizes_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"70000", 70000},  {"512M", 512 << 20},       {" 512 MiB\r", 512 << 20},
                 {"64k", 64 << 10}, {"1.5Gi", 3U << 29},       {".5g", 1 << 29},
                 {"2 MB", 2000000}, {"1T", UINT64_C(1) << 40}, {"100B", 100}};
    uint64_t bytes;
    for (size_t i = 0; i < RP_COUNT(sizes); i++) {
        assert_true(rp_size_parse(sizes[i].text, &bytes));
        assert_int_equal(bytes, sizes[i].bytes);
    }
    static const char *const wrong[] = {"",    "M",      "-1G",         "1,5G",
                                        "1e9", "5 Mbit", "9999999999T", "."};
    for (size_t i = 0; i < RP_COUNT(wrong); i++)
        assert_false(rp_size_parse(wrong[i], &bytes));
}

int main(void)
{
    start_ns = rp_epoch_ns();
    const struct CMUnitTest tests[] = {
        spool_test(the_oldest_go_first_from_every_folder),
        spool_test(pending_windows_count_and_their_holds_stay),
        spool_test(old_files_expire_unless_they_are_in_use),
        spool_test(short_lived_processes_share_the_work_on_a_backlog),
        cmocka_unit_test(a_step_of_the_clock_expires_nothing_early),
        spool_test(many_processes_add_to_the_counters),
        spool_test(a_torn_write_loses_only_itself),
        cmocka_unit_test(sizes_are_read_as_people_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
