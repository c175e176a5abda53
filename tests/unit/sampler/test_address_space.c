#include "sampler/linux/remote/address_space.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/linux/mounts.h"
#include "sampler/linux/remote/module_file.h"
#include "tests/fuzz/subject/chain.h"
#include "tests/unit/cmocka.h"
#include "tests/unit/spool/temporary_spool.h"

#define SUBJECT(name) SUBJECT_FOLDER "/" name
#define BIAS 0x7000000
#define NOBODY 65534

static struct rp_remote remote;
static struct rp_observer *observer;
static pid_t child;
static int orders[2], answers[2];

static void open_space(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", child);
    remote = (struct rp_remote){.folder = open(path, O_RDONLY), .identity = rp_identity_current()};
    remote.memory_folder = remote.folder;
    remote.memory_file = openat(remote.folder, "mem", O_RDONLY);
    observer = calloc(1, sizeof *observer);
    assert_non_null(observer);
    observer->target = &remote.target;
    assert_non_null(rp_address_space_open(observer, NULL));
}

static void end_child(void)
{
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    child = 0;
}

static int clean_up(void **state)
{
    end_child();
    rp_address_space_close(remote.space);
    rp_module_files_expire(INT64_MAX);
    rp_mounts_forget();
    close(remote.folder);
    close(remote.memory_file);
    free(observer);
    return spool_remove(state);
}

static void wait_for_order(void)
{
    char byte = 0;
    if (write(answers[1], &byte, 1) != 1 || read(orders[0], &byte, 1) != 1)
        _exit(0);
}

static int no_context(ucontext_t *context)
{
    return !context;
}

static void wait_for_answer(void)
{
    char byte;
    assert_int_equal(read(answers[0], &byte, 1), 1);
}

/* The child waits outside any library at first, and after each order inside the next one. */
static void start_child(const char *const *libraries)
{
    assert_true(pipe(orders) == 0 && pipe(answers) == 0 && (child = fork()) >= 0);
    if (child == 0) {
        close(orders[1]);
        wait_for_order();
        for (void *library; *libraries && (library = dlopen(*libraries, RTLD_NOW)); libraries++) {
            void (*run)(const struct chain_calls *) = dlsym(library, "chain_run");
            run(&(struct chain_calls){no_context, NULL, wait_for_order});
            dlclose(library);
        }
        _exit(0);
    }
    close(answers[1]);
    wait_for_answer();
    open_space();
}

static void move_on(void)
{
    assert_int_equal(write(orders[1], "", 1), 1);
    wait_for_answer();
}

static int64_t begin_round(void)
{
    int64_t now_ns = rp_monotonic_ns();
    rp_modules_begin_round(observer->unwinder.modules, now_ns);
    return now_ns;
}

static const struct rp_module *module_at(uint64_t address, int64_t time_ns, uint64_t generation)
{
    bool is_doubtful;
    rp_modules_set_moment(observer->unwinder.modules, time_ns, generation);
    return rp_modules_find(observer->unwinder.modules, address, &is_doubtful);
}

/* Checks that the child's stack is whole. Returns the last frame that the library has in it. */
static struct rp_frame look_for(const char *library, size_t frame_count)
{
    struct rp_registers registers;
    int file = openat(remote.folder, "syscall", O_RDONLY);
    for (long call = -1;
         rp_procfs_read_registers(file, &registers, &call) != RP_TASK_BLOCKED || call != SYS_read;)
        usleep(1000);
    close(file);
    struct rp_stack_view stack = {.live = &observer->memory, .chunk = observer->chunk};
    rp_modules_set_moment(observer->unwinder.modules, begin_round(),
                          rp_address_space_generation(remote.space));
    rp_unwind(&observer->unwinder, &registers, &stack, &observer->trace);
    assert_int_equal(observer->trace.root, RP_MARKER_NONE);
    struct rp_frame last = {0};
    for (size_t i = 0; i < observer->trace.count; i++) {
        assert_non_null(observer->trace.frames[i].module);
        if (strstr(observer->trace.frames[i].module->record.path, library)) {
            last = observer->trace.frames[i];
            frame_count--;
        }
    }
    assert_int_equal(frame_count, 0);
    return last;
}

/* Returns the copy's path. */
static const char *copy_subject(const char *subject, const char *name)
{
    static char bytes[RP_MIB];
    int file = open(subject, O_RDONLY);
    ssize_t size = read(file, bytes, sizeof bytes);
    close(file);
    assert_true(size > 0);
    spool_write(name, bytes, (size_t)size);
    return spool_path(name);
}

/* As the stub would, for a library that has the first bytes of `subject`. Returns some code. */
static uint64_t announce(const char *subject, const char *path, uint64_t generation)
{
    struct rp_module_event event = {.bias = BIAS, .hash = generation, .generation = generation};
    int file = open(subject, O_RDONLY);
    assert_int_equal(read(file, event.header, sizeof event.header), sizeof event.header);
    close(file);
    snprintf(event.path, sizeof event.path, "%s", path);
    begin_round();
    rp_address_space_announce(remote.space, &event, true);
    return BIAS + 1;
}

static void each_kind_of_table_serves_as_soon_as_its_library_is_loaded(void **state)
{
    (void)state;
    static const char *const libraries[] = {SUBJECT("chain.so"), SUBJECT("chain-bare.so"),
                                            SUBJECT("chain-debug.so"), SUBJECT("chain.so"), NULL};
    start_child(libraries);
    look_for(libraries[0], 0);
    for (size_t i = 0; libraries[i]; i++) {
        move_on();
        look_for(libraries[i], CHAIN_DEPTH);
    }
}

static void an_earlier_sample_never_gets_the_name_of_a_later_library(void **state)
{
    (void)state;
    start_child((const char *[]){SUBJECT("chain.so"), SUBJECT("chain-fp.so"), NULL});
    move_on();
    uint64_t address = look_for(SUBJECT("chain.so"), CHAIN_DEPTH).address;
    uint64_t generation = rp_address_space_generation(remote.space);
    int64_t sampled_ns = rp_monotonic_ns();
    move_on();
    begin_round();
    assert_null(module_at(address, sampled_ns, generation));
}

static void the_last_samples_of_a_dead_process_keep_their_library(void **state)
{
    (void)state;
    start_child((const char *[]){SUBJECT("chain.so"), NULL});
    move_on();
    struct rp_frame frame = look_for(SUBJECT("chain.so"), CHAIN_DEPTH);
    int64_t sampled_ns = rp_monotonic_ns();
    end_child();
    begin_round();
    assert_ptr_equal(
        module_at(frame.address, sampled_ns, rp_address_space_generation(remote.space)),
        frame.module);
}

static void a_library_that_is_deleted_still_unwinds(void **state)
{
    (void)state;
    const char *path = copy_subject(SUBJECT("chain.so"), "gone.so");
    start_child((const char *[]){path, NULL});
    move_on();
    assert_int_equal(unlink(path), 0);
    look_for("gone.so", CHAIN_DEPTH);
}

static void announcements_alone_name_a_sample_of_any_recent_generation(void **state)
{
    (void)state;
    open_space();
    uint64_t address = announce(SUBJECT("chain.so"), SUBJECT("chain.so"), 3);
    rp_address_space_announce(
        remote.space, &(struct rp_module_event){.bias = BIAS, .hash = 3, .generation = 5}, false);
    announce(SUBJECT("chain-bare.so"), SUBJECT("chain-bare.so"), 7);
    const char *expected[] = {[3] = SUBJECT("chain.so"),
                              [5] = SUBJECT("chain.so"),
                              [7] = SUBJECT("chain-bare.so"),
                              [9] = NULL};
    for (size_t generation = 0; generation < RP_COUNT(expected); generation++) {
        const struct rp_module *module = module_at(address, begin_round(), generation);
        assert_string_equal(module ? module->record.path : "",
                            expected[generation] ? expected[generation] : "");
        char magic[4];
        assert_int_equal(rp_memory_read(&observer->memory, BIAS, magic, sizeof magic),
                         module ? sizeof magic : 0);
    }
}

static void assert_only_named(const char *path, const char *name)
{
    uint64_t address = announce(SUBJECT("chain.so"), path, 1);
    const struct rp_module *module = module_at(address, 1, 1);
    assert_non_null(module);
    assert_string_equal(module->record.path, name);
    assert_string_equal(module->record.held_path, "");
}

static void a_pipe_is_not_opened(void **state)
{
    (void)state;
    open_space();
    assert_int_equal(mkfifo(spool_path("pipe"), 0666), 0);
    assert_only_named(spool_path("pipe"), "pipe");
}

static void a_file_with_other_bytes_is_not_used(void **state)
{
    (void)state;
    open_space();
    assert_only_named(SUBJECT("chain-fp.so"), "chain-fp.so");
}

static void a_file_that_its_host_may_not_read_is_not_used(void **state)
{
    (void)state;
    open_space();
    const char *path = copy_subject(SUBJECT("chain.so"), "secret.so");
    assert_true(chmod(spool_root(), 0755) == 0 && chmod(path, 0600) == 0);
    remote.identity = (struct rp_identity){.user = geteuid() == NOBODY ? 1 : NOBODY};
    uid_t user = geteuid();
    assert_only_named(path, "secret.so");
    assert_int_equal(geteuid(), user);
}

static void a_file_that_shrinks_only_fails_to_read(void **state)
{
    (void)state;
    open_space();
    const char *path = copy_subject(SUBJECT("chain.so"), "short.so");
    const struct rp_module *module = module_at(announce(path, path, 1), 1, 1);
    assert_string_equal(module->record.path, path);
    assert_int_equal(truncate(path, 0), 0);
    for (uint64_t address = module->record.start; address < module->record.limit; address += 64)
        rp_sites_find(&observer->unwinder.sites, module, address, true);
}

/* It would keep a host from unmounting the file system. */
static void no_descriptor_is_kept_on_a_mount_that_is_not_busy_anyway(void **state)
{
    (void)state;
    open_space();
    size_t count = folder_count("/proc/self/fd");
    announce(SUBJECT("chain.so"), SUBJECT("chain.so"), 1);
    assert_int_equal(folder_count("/proc/self/fd"), count);
}

static void a_file_in_another_root_is_held_for_a_while_after_its_process(void **state)
{
    (void)state;
    open_space();
    rp_mounts_note_busy(spool_root());
    /* The spool stands in for /proc/PID. */
    assert_int_equal(mkdir(spool_path("root"), 0700), 0);
    copy_subject(SUBJECT("chain.so"), "root/inner.so");
    assert_int_equal(symlink("/../inner.so", spool_path("root/link.so")), 0);
    remote.memory_folder = remote.folder = open(spool_root(), O_RDONLY);
    const struct rp_module *module = module_at(announce(SUBJECT("chain.so"), "/link.so", 1), 1, 1);
    assert_string_equal(module->record.path, "/link.so");
    char held[PATH_MAX];
    snprintf(held, sizeof held, "%s", module->record.held_path);
    rp_address_space_close(remote.space);
    remote.space = NULL;
    assert_int_equal(access(held, R_OK), 0);
    rp_module_files_expire(rp_monotonic_ns() + RP_MODULE_FILE_KEPT_NS);
    assert_int_equal(access(held, R_OK), -1);
}

static void an_unloaded_library_is_let_go_after_a_whole_window(void **state)
{
    (void)state;
    open_space();
    rp_mounts_note_busy(spool_root());
    const char *path = copy_subject(SUBJECT("chain.so"), "plugin.so");
    char held[PATH_MAX];
    snprintf(held, sizeof held, "%s", module_at(announce(path, path, 1), 1, 1)->record.held_path);
    for (uint64_t window = 1; window <= 5; window++) {
        if (window == 4)
            announce(SUBJECT("chain-fp.so"), SUBJECT("chain-fp.so"), 3);
        rp_module_files_expire(INT64_MAX);
        assert_int_equal(access(held, R_OK), 0);
        rp_modules_end_window(observer->unwinder.modules, window, true);
    }
    rp_module_files_expire(INT64_MAX);
    assert_int_equal(access(held, R_OK), -1);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void libraries_that_were_loaded_from_memory_do_not_pile_up(void **state)
{
    (void)state;
    open_space();
    size_t before = count_descriptors();
    int library = open(SUBJECT("chain.so"), O_RDONLY);
    for (int i = 0; i < 10; i++) {
        int unpacked = memfd_create("unpacked", 0);
        assert_true(sendfile(unpacked, library, &(off_t){0}, RP_MIB) > 0);
        assert_int_equal(ftruncate(unpacked, 100 * RP_MIB), 0);
        rp_module_file_take_offer(unpacked, &remote.identity);
        close(unpacked);
    }
    close(library);
    assert_int_equal(count_descriptors(), before + 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, spool_create, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_kind_of_table_serves_as_soon_as_its_library_is_loaded),
        TEST(an_earlier_sample_never_gets_the_name_of_a_later_library),
        TEST(the_last_samples_of_a_dead_process_keep_their_library),
        TEST(a_library_that_is_deleted_still_unwinds),
        TEST(announcements_alone_name_a_sample_of_any_recent_generation),
        TEST(a_pipe_is_not_opened),
        TEST(a_file_with_other_bytes_is_not_used),
        TEST(a_file_that_its_host_may_not_read_is_not_used),
        TEST(a_file_that_shrinks_only_fails_to_read),
        TEST(no_descriptor_is_kept_on_a_mount_that_is_not_busy_anyway),
        TEST(a_file_in_another_root_is_held_for_a_while_after_its_process),
        TEST(an_unloaded_library_is_let_go_after_a_whole_window),
        TEST(libraries_that_were_loaded_from_memory_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
