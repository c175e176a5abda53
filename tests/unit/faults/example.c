#include "tests/unit/faults/example.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "exporter/exporter.h"
#include "spool/files.h"
#include "spool/format/window_writer.h"
#include "tests/unit/cmocka.h"
#include "tests/unit/spool/temporary_spool.h"

#define BIAS 0x500000

static int64_t start_epoch_ns(void)
{
    static int64_t epoch_ns;
    return epoch_ns ? epoch_ns : (epoch_ns = rp_epoch_ns() - RP_SECOND);
}

/* Returns the address of a function in it. */
static uint64_t write_named_module(struct rp_window_writer *writer)
{
    static char path[PATH_MAX];
    static uint64_t offset;
    if (!offset) {
        char folder[PATH_MAX];
        assert_non_null(realpath("/proc/self/exe", folder));
        *strrchr(folder, '/') = '\0';
        rp_spool_join(path, folder, "named.so");
        void *library = dlopen(path, RTLD_NOW);
        assert_non_null(library);
        Dl_info info;
        assert_true(dladdr(dlsym(library, "named"), &info));
        offset = (uintptr_t)info.dli_saddr - (uintptr_t)info.dli_fbase;
    }
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    rp_window_write(
        writer, module, BIAS, BIAS + 0x10000, 0, BIAS, path, "", (uint64_t)status.st_size,
        (uint64_t)(status.st_mtim.tv_sec * RP_SECOND + status.st_mtim.tv_nsec), .held_path = "");
    return BIAS + offset;
}

static void write_records(struct rp_window_writer *writer, struct example example)
{
    rp_window_write(writer, tag, "service:shop");
    rp_window_write(writer, note, "No timers.");
    rp_window_write(writer, session, .application_id = "0b0e7a3c-6f0d-4a51-9d0c-2f4f3c1b7e11",
                    .session_id = "c5b3c4ab-fa4a-4de9-8199-a522131ec48a");
    uint64_t address = example.has_names ? write_named_module(writer) : BIAS;
    if (!example.has_names)
        rp_window_write(writer, module, BIAS, BIAS + 0x10000, 0, BIAS, "/gone/app", "ab", 0, 0,
                        .held_path = "");
    rp_window_write(writer, frame, 0, 0, 0, 0, RP_MARKER_TRUNCATED);
    rp_window_write(writer, frame, 1, 1, address, 1, 0);
    rp_window_write(writer, thread, 77, 0, 0, "ui");
    rp_window_write(writer, label, 0, "queue", "images");
    if (!example.is_young) {
        rp_window_write(writer, view, 0, 0, "view-1", "Checkout");
        rp_window_write(writer, event, RP_EVENT_HANG, "hang-1", "", (uint64_t)start_epoch_ns(),
                        RP_MS, 1, .thread = 0);
    }
    rp_window_write(writer, state, 1, 0, RP_THREAD_RUNNING, 0, 0, 0, .wait = RP_WAIT_UNKNOWN);
    rp_window_write(writer, running, 1, 20 * RP_MS, 2, EXAMPLE_CPU_NS, 1, 0);
    rp_window_write(writer, state, 1, EXAMPLE_CPU_NS, RP_THREAD_BLOCKED, 2, 0, 0,
                    .wait = RP_WAIT_UNKNOWN);
    rp_window_write(writer, clock, 1, EXAMPLE_CPU_NS, 0, .queued_ns = 0);
    rp_window_write(writer, loss, RP_LOSS_QUEUE_FULL, 3);
    rp_window_write(writer, checkpoint, EXAMPLE_DURATION_NS, EXAMPLE_CPU_NS, 0, RP_SEAL_LAST, 0);
}

static struct rp_begin_record describe(struct example example)
{
    static const char *const runtime_ids[] = {"00000000-0000-4000-8000-000000000000",
                                              "00000000-0000-4000-8000-000000000001"};
    return (struct rp_begin_record){
        .start_epoch_ns = (uint64_t)(start_epoch_ns() + example.process),
        .period_ns = 10 * RP_MS,
        .length_ns = 600 * RP_SECOND,
        .records_cpu_time = true,
        .process_id = (uint64_t)(INT32_MAX - example.process),
        .sequence = !example.is_young,
        .runtime_id = runtime_ids[example.process],
        .process_name = "shop",
    };
}

static struct rp_window_writer writer;

void example_write_window(struct example example)
{
    struct rp_begin_record begin = describe(example);
    int folder = open(spool_path(RP_WINDOWS_FOLDER), O_RDONLY | O_DIRECTORY);
    struct rp_window_file file;
    assert_int_equal(rp_window_file_create(&file, folder, &begin), 0);
    rp_window_writer_start(&writer, file.fd, &begin);
    write_records(&writer, example);
    assert_int_equal(rp_window_writer_flush(&writer), 0);
    assert_int_equal(rp_window_file_seal(&file, folder), 0);
    close(folder);
}

const struct rp_entry *example_entry(void)
{
    static struct rp_export export;
    static struct rp_buffer pprof;
    static struct rp_entry entry = {.key = {1, 2, 3}};
    if (pprof.size > 0)
        return &entry;
    struct rp_begin_record begin = describe((struct example){0});
    rp_window_writer_start(&writer, -1, &begin);
    write_records(&writer, (struct example){0});
    struct rp_window window = {0};
    rp_buffer_append(&window.file, writer.buffer, writer.waiting);
    assert_int_equal(rp_window_parse(&window, "the example", NULL), 0);
    struct rp_exporter *exporter = rp_exporter_create(NULL);
    assert_int_equal(rp_export_windows(exporter, &window, 1, &export, NULL), 0);
    assert_int_equal(rp_profile_write(&export.profile, &pprof, NULL), 0);
    rp_exporter_destroy(exporter);
    rp_window_free(&window);
    entry.event = (struct rp_bytes){export.event.data, export.event.size};
    entry.pprof = (struct rp_bytes){pprof.data, pprof.size};
    return &entry;
}

void example_read_folder(const char *folder, struct rp_buffer *contents)
{
    rp_names names = {0};
    assert_int_equal(rp_spool_list(spool_path(folder), &names, NULL), 0);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        rp_spool_join(path, spool_path(folder), names.items[i]);
        rp_buffer_printf(contents, "%s\n", names.items[i]);
        assert_int_equal(rp_file_read(path, RP_MIB, contents, NULL), 0);
    }
    rp_names_free(&names);
}

void assert_as_at_first(bool is_first, struct rp_buffer *found)
{
    static struct rp_buffer first;
    assert_true(found->size > 0);
    if (is_first) {
        rp_buffer_free(&first);
        first = *found;
        return;
    }
    assert_string_equal(found->data, first.data);
    assert_int_equal(found->size, first.size);
    assert_true(memcmp(found->data, first.data, first.size) == 0);
    rp_buffer_free(found);
}
