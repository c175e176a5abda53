#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"
#include "rumprof_service.h"
#include "service/service.h"
#include "spool/batch.h"
#include "spool/format/window_writer.h"
#include "spool/run_lock.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/intake/intake.h"
#include "transport/destination_options.h"

#define PATIENCE_NS (30 * RP_SECOND)
#define DURATION_NS (10 * RP_MS)

/* By default, the sealed and only window of a short-lived process in the run "own". */
struct recipe {
    int process;
    uint64_t sequence, pid;
    const char *run_id, *tag;
    int64_t length_ns;
    bool open, no_checkpoint;
};

static int64_t test_epoch_ns;
static struct {
    _Atomic size_t calls, windows;
    int64_t wall_ns;
} seen;

/* Returns the descriptor that holds the lock of an open window. */
static int write_window(struct recipe recipe)
{
    char runtime_id[40];
    snprintf(runtime_id, sizeof runtime_id, "00000000-0000-4000-8000-%012d", recipe.process);
    struct rp_begin_record begin = {
        .start_epoch_ns = (uint64_t)(test_epoch_ns + recipe.process),
        .period_ns = RP_MS,
        .length_ns = (uint64_t)(recipe.length_ns ? recipe.length_ns : 600 * RP_SECOND),
        .process_id = recipe.pid ? recipe.pid : (uint64_t)getpid(),
        .sequence = recipe.sequence,
        .runtime_id = runtime_id,
        .run_id = recipe.run_id ? recipe.run_id : "own",
    };
    int folder = open(spool_path("windows"), O_RDONLY | O_DIRECTORY);
    struct rp_window_file file;
    assert_int_equal(rp_window_file_create(&file, folder, &begin), 0);
    static struct rp_window_writer writer;
    rp_window_writer_start(&writer, file.fd, &begin);
    rp_window_write(&writer, tag, .tag = recipe.tag ? recipe.tag : "service:shop");
    rp_window_write(&writer, thread, .system_id = 1, .name = "main");
    if (!recipe.no_checkpoint)
        rp_window_write(&writer, checkpoint, .time_ns = DURATION_NS,
                        .seal = recipe.open ? RP_SEAL_NONE : RP_SEAL_LAST);
    assert_int_equal(rp_window_writer_flush(&writer), 0);
    if (!recipe.open)
        assert_int_equal(rp_window_file_seal(&file, folder), 0);
    close(folder);
    return file.fd;
}

static void count_profile(void *context, const struct rp_service_profile *profile)
{
    (void)context;
    seen.wall_ns += rp_profile_sum(profile->profile, 0);
    seen.calls++;
    seen.windows += profile->window_count;
}

static struct rp_service *start(struct rp_service_options options)
{
    seen.calls = seen.windows = 0;
    seen.wall_ns = 0;
    options.spool = spool_path(".");
    options.run_id = "own";
    options.on_profile = count_profile;
    struct rp_service *service;
    assert_int_equal(rp_service_start(&options, &service, NULL), 0);
    return service;
}

static struct rp_service_report finish(struct rp_service *service)
{
    struct rp_service_report report;
    rp_service_finish(service, rp_monotonic_ns() + PATIENCE_NS, &report);
    return report;
}

#define START(...) start((struct rp_service_options){.context = NULL, __VA_ARGS__})

static void await_windows(size_t count)
{
    int64_t deadline_ns = rp_monotonic_ns() + PATIENCE_NS;
    while (seen.windows < count && rp_monotonic_ns() < deadline_ns)
        usleep(1000);
    assert_int_equal(seen.windows, count);
}

static void young_windows_wait_for_their_like(void **state)
{
    (void)state;
    struct rp_service *service = START();
    for (int i = 0; i < 1000; i++)
        write_window((struct recipe){.process = i, .tag = i % 10 ? NULL : "service:other"});
    write_window((struct recipe){.process = 1000, .sequence = 1});
    await_windows(1);
    assert_int_equal(finish(service).entries_written, 3);
    assert_int_equal(seen.wall_ns, 1001 * DURATION_NS);
    assert_int_equal(spool_count("outbox"), 3);
    assert_int_equal(spool_count("windows"), 0);
}

static void they_wait_no_longer_than_a_window(void **state)
{
    (void)state;
    struct rp_service *service = START();
    test_epoch_ns = rp_epoch_ns();
    write_window((struct recipe){.length_ns = 300 * RP_MS});
    await_windows(1);
    finish(service);
}

static void move_into(const char *folder)
{
    rp_names names = {0};
    rp_spool_list(spool_path("windows"), &names, NULL);
    assert_int_equal(mkdir(spool_path(folder), 0700), 0);
    for (size_t i = 0; i < names.count; i++)
        rp_batch_add(spool_path(folder), spool_path("windows"), names.items[i], NULL);
    rp_names_free(&names);
}

static void a_crash_at_any_step_gives_no_second_key(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        write_window((struct recipe){.process = 1});
        write_window((struct recipe){.process = 2});
        if (round == 1) {
            /* The entry was stored and the batch not yet deleted; a newcomer must not join it. */
            move_into("windows/1.batch");
            write_window((struct recipe){.process = 3});
        }
        write_window((struct recipe){.process = 4, .sequence = 1});
        finish(START());
        assert_int_equal(spool_count("outbox"), 2 + round);
    }
    write_window((struct recipe){.process = 2});
    move_into("windows/1.done");
    assert_int_equal(finish(START()).windows_exported, 0);
    assert_int_equal(spool_count("windows"), 0);
}

/* The entry was synced, and neither the windows nor their removal. */
static void a_power_cut_that_empties_a_window_of_a_batch_gives_no_second_key(void **state)
{
    (void)state;
    for (size_t round = 0; round < 3; round++) {
        for (int process = 1; process <= 3; process++)
            write_window((struct recipe){.process = process});
        move_into("windows/1.batch");
        rp_names names = {0};
        char path[PATH_MAX];
        rp_spool_list(spool_path("windows/1.batch"), &names, NULL);
        if (round > 0) {
            rp_spool_join(path, spool_path("windows/1.batch"), names.items[round - 1]);
            assert_int_equal(truncate(path, 0), 0);
        }
        rp_names_free(&names);
        finish(START());
        assert_int_equal(spool_count("outbox"), 1);
        assert_int_equal(spool_count("aside"), round);
        assert_int_equal(spool_count("windows"), 0);
    }
}

static void a_full_disk_keeps_windows_and_shows_them_once(void **state)
{
    (void)state;
    write_window((struct recipe){.process = 1});
    write_window((struct recipe){.process = 2, .sequence = 1});
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, before.rlim_max});
    struct rp_service *service = START();
    int flushed = rp_service_flush(service, rp_monotonic_ns() + PATIENCE_NS);
    struct rp_service_report report = finish(service);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(flushed, -EAGAIN);
    assert_int_equal(report.windows_failed, 2);
    assert_non_null(strstr(report.last_error.message, "cannot write"));
    assert_int_equal(seen.windows, 2);
    assert_int_equal(finish(START()).entries_written, 2);
}

static void a_live_window_is_shown_and_never_taken(void **state)
{
    (void)state;
    int daemon = write_window((struct recipe){.process = 1, .open = true});
    int stranger = write_window((struct recipe){.process = 2, .open = true, .run_id = ""});
    rp_sys_close(write_window((struct recipe){.process = 3, .open = true, .no_checkpoint = true}));
    struct rp_service_report report = finish(START());
    assert_int_equal(report.windows_unfinished, 1);
    assert_int_equal(report.files_set_aside + spool_count("outbox"), 0);
    assert_int_equal(seen.wall_ns, DURATION_NS);
    assert_int_equal(spool_count("windows"), 2);
    rp_sys_close(daemon);
    rp_sys_close(stranger);
    assert_int_equal(finish(START()).windows_exported, 2);
}

static void *close_late(void *fd)
{
    usleep(30 * 1000);
    rp_sys_close(*(int *)fd);
    return NULL;
}

static void a_lock_may_outlive_its_process(void **state)
{
    (void)state;
    int fd = write_window((struct recipe){.open = true, .pid = INT32_MAX});
    struct rp_service *service = START();
    pthread_t thread;
    pthread_create(&thread, NULL, close_late, &fd);
    assert_int_equal(finish(service).entries_written, 1);
    pthread_join(thread, NULL);
}

static void another_runs_windows_are_left_to_it(void **state)
{
    (void)state;
    int run_lock = rp_run_lock_take(spool_path("."), "other", NULL);
    write_window((struct recipe){.run_id = "other"});
    assert_int_equal(finish(START()).windows_exported, 0);
    close(run_lock);
    assert_int_equal(finish(START()).windows_exported, 1);
}

static void a_temporary_spool_feeds_the_callback_alone(void **state)
{
    (void)state;
    struct rp_service *service = START(.temporary = true);
    write_window((struct recipe){.process = 1});
    rp_service_finish(service, 0, NULL);
    assert_int_equal(seen.windows, 1);
    assert_int_equal(spool_count("outbox") + spool_count("windows"), 0);
}

static void strange_files_go_aside_and_the_rest_arrives(void **state)
{
    (void)state;
    static const char *const names[] = {"windows/0.window", "windows/0.batch", "windows/notes",
                                        "outbox/0.entry", "outbox/notes"};
    for (size_t i = 0; i < RP_COUNT(names); i++)
        spool_write(names[i], "text", 4);
    spool_write("windows/1.window", "", 0);
    assert_int_equal(mkfifo(spool_path("windows/2.open"), 0600), 0);
    assert_int_equal(mkdir(spool_path("outbox/1.entry"), 0700), 0);
    int fd = write_window((struct recipe){.open = true});
    static const char zeros[64];
    assert_int_equal(rp_sys_write_all(fd, zeros, sizeof zeros), 0);
    rp_sys_close(fd);

    struct rp_intake *intake;
    struct rp_intake_options local = {.listen = "127.0.0.1:0", .data_folder = spool_path("data")};
    assert_int_equal(rp_intake_start(&local, &intake, NULL), 0);
    char url[128];
    snprintf(url, sizeof url, "%s" RP_INTAKE_UPLOAD_PATH, rp_intake_url(intake));
    struct rp_destination destination;
    rp_destination_resolve(&(struct rp_destination_options){.endpoint = url}, &destination, NULL);
    struct rp_service_report report = finish(START(.destination = &destination));
    struct rp_buffer pprof = {0};
    assert_int_equal(rp_intake_read_profile(intake, 1, &pprof, NULL), 0);
    rp_buffer_free(&pprof);
    rp_intake_stop(intake);
    assert_int_equal(report.entries_uploaded, 1);
    assert_int_equal(report.files_set_aside, 9);
    assert_int_equal(spool_count("aside"), 9);
}

static void options_of_other_releases_are_told_apart_by_size(void **state)
{
    (void)state;
    struct {
        struct rumprof_service_options known;
        size_t future;
    } options = {{.spool = spool_path("."), .protocol = "unread"}, 1};
    struct rumprof_service *service;
    assert_int_equal(rumprof_service_start(&options.known, &service), -EINVAL);
    options.known.size = sizeof options;
    assert_int_equal(rumprof_service_start(&options.known, &service), -ENOTSUP);
    assert_int_equal(rumprof_service_flush(service, 0), -EINVAL);
    options.known.size = offsetof(struct rumprof_service_options, protocol);
    assert_int_equal(rumprof_service_start(&options.known, &service), 0);
    write_window((struct recipe){.process = 1});
    assert_int_equal(rumprof_service_flush(service, 30000), 0);
    assert_int_equal(spool_count("outbox"), 1);
    assert_int_equal(rumprof_service_stop(service, 30000), 0);
}

int main(void)
{
    clearenv();
    test_epoch_ns = rp_epoch_ns();
    const struct CMUnitTest tests[] = {
        spool_test(young_windows_wait_for_their_like),
        spool_test(they_wait_no_longer_than_a_window),
        spool_test(a_crash_at_any_step_gives_no_second_key),
        spool_test(a_power_cut_that_empties_a_window_of_a_batch_gives_no_second_key),
        spool_test(a_full_disk_keeps_windows_and_shows_them_once),
        spool_test(a_live_window_is_shown_and_never_taken),
        spool_test(a_lock_may_outlive_its_process),
        spool_test(another_runs_windows_are_left_to_it),
        spool_test(a_temporary_spool_feeds_the_callback_alone),
        spool_test(strange_files_go_aside_and_the_rest_arrives),
        spool_test(options_of_other_releases_are_told_apart_by_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
