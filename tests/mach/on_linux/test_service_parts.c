/* What base/darwin/ has for the service. A lost wake-up shows as the test's timeout. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/copies.h"
#include "base/darwin/images.h"
#include "base/file.h"
#include "base/folder_watch.h"
#include "base/posix.h"
#include "base/worker.h"
#include "tests/mach/double/include/mach-o/loader.h"
#include "tests/mach/on_linux/mach-o/dyld.h"
#include "tests/unit/spool/temporary_spool.h"

#define SLIDE 0x4000

/* An image that was loaded before ours, with a copy of librumprof that has only one function. */
static struct {
    void *next;
    uintptr_t count, function;
} earlier_copy = {NULL, 1, 1};
static void *earlier_word = &earlier_copy;

const void *only_image(void)
{
    static struct {
        struct mach_header_64 header;
        struct segment_command_64 text, data;
        struct section_64 sections[2];
    } image = {
        {.magic = MH_MAGIC_64, .ncmds = 2},
        {.cmd = LC_SEGMENT_64, .cmdsize = sizeof image.text, .segname = SEG_TEXT},
        {.cmd = LC_SEGMENT_64, .cmdsize = sizeof image.data + sizeof image.sections, .nsects = 2},
        {{.sectname = "__rumprof", .size = 8}, {.sectname = "__rumprof_list", .size = 8}},
    };
    image.text.vmaddr = (uintptr_t)&image - SLIDE;
    image.sections[1].addr = (uintptr_t)&earlier_word - SLIDE;
    return &image;
}

static void append_digit(void *number, uintptr_t digit)
{
    *(uintptr_t *)number = *(uintptr_t *)number * 10 + digit;
}

static void copies_meet_in_the_first_image(void **state)
{
    (void)state;
    uintptr_t visited = 0;
    rp_copies_join((const uintptr_t[]){2, 3});
    rp_copies_visit(RP_COPY_APP_IDENTITY, append_digit, &visited);
    rp_copies_visit(RP_COPY_APP_OPTIONS, append_digit, &visited);
    assert_int_equal(visited, 123);
    assert_non_null(earlier_copy.next);
    assert_ptr_equal(rp_images_find_word("__other", &visited), &visited);
}

static void add_file(const char *name)
{
    assert_int_equal(rp_file_replace(spool_path(name), "text", 4, 0600, NULL), 0);
}

static void a_watch_tells_a_new_name_from_a_wake_up(void **state)
{
    (void)state;
    struct rp_folder_watch watch;
    assert_int_equal(rp_folder_watch_open(&watch, NULL), 0);
    assert_false(rp_folder_watch_arm(&watch, spool_path("missing")));
    assert_true(rp_folder_watch_arm(&watch, spool_path("windows")));
    add_file("windows/seen");
    assert_true(rp_folder_watch_wait(&watch, INT64_MAX));

    add_file("windows/forgotten");
    assert_true(rp_folder_watch_arm(&watch, spool_path("windows")));
    assert_false(rp_folder_watch_wait(&watch, 0));
    add_file("windows/overruled");
    rp_folder_watch_wake(&watch);
    assert_false(rp_folder_watch_wait(&watch, INT64_MAX));

    add_file("windows/unheard");
    int64_t deadline_ns = rp_monotonic_ns() + 20 * RP_MS;
    rp_folder_watch_pause(&watch, deadline_ns);
    assert_true(rp_monotonic_ns() >= deadline_ns);
    rp_folder_watch_close(&watch);
}

static void *read_own_name(void *name)
{
    pthread_getname_np(pthread_self(), name, 16);
    return NULL;
}

static void a_worker_has_its_name_and_sleeps_until_a_deadline(void **state)
{
    (void)state;
    struct rp_worker worker;
    char name[16] = "";
    assert_int_equal(rp_worker_start(&worker, RP_EXPORT_THREAD_NAME, read_own_name, name), 0);
    pthread_mutex_lock(&worker.lock);
    int returns = 0;
    for (int64_t end_ns = rp_monotonic_ns() + 20 * RP_MS; rp_worker_wait(&worker, end_ns);)
        returns++;
    pthread_mutex_unlock(&worker.lock);
    rp_worker_join(&worker);
    assert_in_range(returns, 0, 10);
    assert_string_equal(name, RP_EXPORT_THREAD_NAME);
}

/* SIGXFSZ would end this program. */
static void a_file_that_is_too_large_raises_no_signal(void **state)
{
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, before.rlim_max});
    int result = rp_file_replace(spool_path("large"), "text", 4, 0600, NULL);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -EFBIG);
}

static void opens_only_regular_files_and_leaks_none_to_a_program(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(mkfifo(spool_path("fifo"), 0600), 0);
    assert_int_equal(rp_posix_open_regular(spool_path("fifo"), &status), -1);
    add_file("plain");
    int fds[4] = {0, 0, rp_posix_open_regular(spool_path("plain"), &status),
                  rp_posix_socket(AF_UNIX, SOCK_STREAM, 0)};
    assert_int_equal(status.st_size, 4);
    assert_int_equal(rp_posix_pipe(fds), 0);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(fcntl(fds[i], F_GETFD), FD_CLOEXEC);
        close(fds[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_meet_in_the_first_image),
        cmocka_unit_test(a_watch_tells_a_new_name_from_a_wake_up),
        cmocka_unit_test(a_worker_has_its_name_and_sleeps_until_a_deadline),
        cmocka_unit_test(a_file_that_is_too_large_raises_no_signal),
        cmocka_unit_test(opens_only_regular_files_and_leaks_none_to_a_program),
    };
    return cmocka_run_group_tests(tests, spool_create, spool_remove);
}
