/* From sealed windows to the outbox. What a fault leaves undone, the next service does. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "service/scanner.h"
#include "tests/unit/faults/example.h"
#include "tests/unit/faults/injector/injector.h"
#include "tests/unit/spool/temporary_spool.h"
#include "transport/sha256.h"

static void export_all(void)
{
    static struct rp_scanner scanner;
    struct rp_service_options options = {.spool = spool_root()};
    scanner = (struct rp_scanner){.publisher.options = &options, .deadline_ns = INT64_MAX};
    rp_spool_join(scanner.folder, options.spool, RP_WINDOWS_FOLDER);
    rp_spool_stats_open(&scanner.publisher.stats, &options);
    scanner.publisher.exporter = rp_exporter_create(NULL);
    if (scanner.publisher.exporter)
        rp_scanner_flush(&scanner);
    rp_spool_stats_flush(&scanner.publisher.stats, &scanner.deadline_ns);
    rp_exporter_destroy(scanner.publisher.exporter);
    rp_inventory_free(&scanner.inventory);
}

static void export_the_rest(void)
{
    if (spool_count(RP_WINDOWS_FOLDER) > 0)
        export_all();
    assert_int_equal(spool_count(RP_WINDOWS_FOLDER), 0);
    assert_int_equal(spool_count(RP_ASIDE_FOLDER), 0);
}

static void write_one(void)
{
    example_write_window((struct example){.has_names = true});
}

static void check_bytes(enum fault fault)
{
    export_the_rest();
    struct rp_buffer outbox = {0};
    example_read_folder(RP_OUTBOX_FOLDER, &outbox);
    assert_as_at_first(fault == FAULT_NONE, &outbox);
}

static void a_window_gives_the_same_entry(void **state)
{
    (void)state;
    sweep_run(&(struct sweep){.prepare = write_one, .work = export_all, .check = check_bytes});
}

static void write_two_young(void)
{
    for (int process = 0; process < 2; process++)
        example_write_window((struct example){.process = process, .is_young = true});
}

static void merge_entry(struct rp_profile *all, const char *name)
{
    char path[PATH_MAX];
    struct rp_buffer file = {0};
    struct rp_entry entry;
    struct rp_profile profile = {0};
    rp_spool_join(path, spool_path(RP_OUTBOX_FOLDER), name);
    assert_int_equal(rp_entry_read(path, rp_sha256, &file, &entry, NULL), 0);
    assert_int_equal(rp_profile_parse(&profile, entry.pprof.data, entry.pprof.size, NULL), 0);
    assert_int_equal(rp_profile_merge(all, &profile, NULL, NULL), 0);
    rp_profile_free(&profile);
    rp_buffer_free(&file);
}

/* A fault may part the two. */
static void check_totals(enum fault fault)
{
    export_the_rest();
    rp_names names = {0};
    struct rp_profile all = {0};
    assert_int_equal(rp_spool_list(spool_path(RP_OUTBOX_FOLDER), &names, NULL), 0);
    assert_in_range(names.count, 1, fault == FAULT_NONE ? 1 : 2);
    for (size_t i = 0; i < names.count; i++)
        merge_entry(&all, names.items[i]);
    assert_int_equal(rp_export_totals(&all).windows, 2);
    assert_int_equal(rp_profile_sum(&all, 0), 2 * EXAMPLE_DURATION_NS);
    assert_int_equal(rp_profile_sum(&all, 1), 2 * EXAMPLE_CPU_NS);
    rp_profile_free(&all);
    rp_names_free(&names);
}

static void a_batch_counts_each_window_once(void **state)
{
    (void)state;
    sweep_run(&(struct sweep){.prepare = write_two_young,
                              .work = export_all,
                              .check = check_totals,
                              .library = "libjansson",
                              .step = 8});
}

static bool is_nfs;

REPLACE(int, flock, int fd, int operation)
{
    if (!is_nfs || !(operation & LOCK_EX) || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return (int)syscall(SYS_flock, fd, operation);
    errno = EBADF;
    return -1;
}

static void files_are_claimed_where_a_lock_needs_write_access(void **state)
{
    (void)state;
    write_one();
    is_nfs = true;
    export_the_rest();
    is_nfs = false;
    assert_int_equal(spool_count(RP_OUTBOX_FOLDER), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sweep_test(a_window_gives_the_same_entry),
        sweep_test(a_batch_counts_each_window_once),
        spool_test(files_are_claimed_where_a_lock_needs_write_access),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
