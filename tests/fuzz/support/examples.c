#include "tests/fuzz/support/examples.h"

#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "spool/format/window_writer.h"
#include "tools/fixtures/fixture.h"
#include "transport/sha256.h"

#define EPOCH_NS (1700000000 * RP_SECOND)
#define NOWHERE "/dev/null/"

static void write_context(struct rp_window_writer *writer)
{
    rp_window_write(writer, tag, "service:shop");
    rp_window_write(writer, tag, "env:test");
    rp_window_write(writer, note, "No timers.");
    rp_window_write(writer, session, .application_id = "0b0e7a3c-6f0d-4a51-9d0c-2f4f3c1b7e11",
                    .session_id = "c5b3c4ab-fa4a-4de9-8199-a522131ec48a");
    rp_window_write(writer, view, 0, 0, "view-1", "Cart");
    rp_window_write(writer, view, 55 * RP_MS, 60 * RP_MS, "view-2", "Checkout");
    rp_window_write(writer, event, RP_EVENT_HANG, "hang-1", "", EPOCH_NS, RP_MS, 1, .thread = 0);
    rp_window_write(writer, event, RP_EVENT_VITAL, "vital-1", "pay", EPOCH_NS, 0, 0, .thread = 0);
    rp_window_write(writer, offset, RP_SECOND);
    rp_window_write(writer, cpu_flag, 1);
    rp_window_write(writer, source, "timer", 4 * RP_MS);
    rp_window_write(writer, loss, RP_LOSS_QUEUE_FULL, 3);
    rp_window_write(writer, stop, "switched off");
}

static void write_threads(struct rp_window_writer *writer)
{
    rp_window_write(writer, module, 0x1000, 0x9000, 0, 0x1000, NOWHERE "shop", "ab12",
                    .held_path = "");
    rp_window_write(writer, frame, 0, 0, 0, 0, RP_MARKER_TRUNCATED);
    rp_window_write(writer, frame, 1, 1, 0x1234, 5, 0);
    rp_window_write(writer, frame, 2, 0, 0x77000, 0, 0);
    rp_window_write(writer, label, 0, "queue", "images");
    rp_window_write(writer, label, 1, "user", "7");
    rp_window_write(writer, thread, 77, 0, 0, "shop");
    rp_window_write(writer, rename, 1, "ui", 0);
    rp_window_write(writer, state, 1, 0, RP_THREAD_RUNNING, 0, 0, 0, .is_preempted = true);
    rp_window_write(writer, running, 1, 10 * RP_MS, 2, 20 * RP_MS, 1, RP_SAMPLE_ON_TICK);
    rp_window_write(writer, running, 1, 30 * RP_MS, 3, 20 * RP_MS, 2, RP_SAMPLE_ON_TICK);
    rp_window_write(writer, state, 1, 40 * RP_MS, RP_THREAD_BLOCKED, 2, 0, 0,
                    RP_WAIT_CONTENDED_FUTEX, 78, 0, 0);
    rp_window_write(writer, clock, 1, 40 * RP_MS, 0, 5 * RP_MS);
    rp_window_write(writer, checkpoint, 50 * RP_MS, 41 * RP_MS, RP_MS, RP_SEAL_NONE, 0);
    /* Brief siblings, of which the second borrows the stack of the first. */
    for (uint64_t id = 2; id <= 3; id++) {
        rp_window_write(writer, thread, 76 + id, 60 * RP_MS, 0x2000, "job");
        rp_window_write(writer, clock, id, 8 * RP_MS, 80 * RP_MS, .queued_ns = 0);
    }
    rp_window_write(writer, running, 2, 70 * RP_MS, 3, 10 * RP_MS, 0, RP_SAMPLE_ON_TICK);
}

struct rp_bytes example_window(void)
{
    static struct rp_window_writer writer;
    rp_window_writer_start(&writer, -1,
                           &(struct rp_begin_record){
                               .records_states = true,
                               .start_epoch_ns = EPOCH_NS,
                               .period_ns = 10 * RP_MS,
                               .length_ns = 60 * RP_SECOND,
                               .process_id = 77,
                               .runtime_id = "00000000-0000-4000-8000-000000000000",
                               .process_name = "shop",
                           });
    write_context(&writer);
    write_threads(&writer);
    rp_window_write(&writer, checkpoint, 100 * RP_MS, 60 * RP_MS, RP_MS, RP_SEAL_LAST, 0);
    return (struct rp_bytes){(const char *)writer.buffer, writer.waiting};
}

void export_without_files(struct rp_window *windows, size_t count, struct rp_export *export)
{
    for (struct rp_window *window = windows; window < windows + count; window++) {
        window->begin.process_id = INT32_MAX;
        for (size_t i = 0; i < window->modules.count; i++) {
            const char **path = &window->modules.items[i].path;
            *path = **path == '/' ? NOWHERE "shop" : NOWHERE "library.so";
        }
    }
    struct rp_exporter *exporter =
        rp_exporter_create(&(struct rp_exporter_options){.debug_root = NOWHERE "debug"});
    REQUIRE(exporter && rp_export_windows(exporter, windows, count, export, NULL) == 0);
    rp_exporter_destroy(exporter);
}

void example_export(struct rp_export *export)
{
    struct rp_bytes file = example_window();
    struct rp_window window = {0};
    rp_buffer_append(&window.file, file.data, file.size);
    REQUIRE(rp_window_parse(&window, "the example", NULL) == 0 && !window.damaged);
    export_without_files(&window, 1, export);
    rp_window_free(&window);
}

struct rp_bytes example_entry_file(void)
{
    static struct rp_buffer file;
    if (file.size == 0) {
        struct rp_export export = {0};
        struct rp_buffer pprof = {0};
        example_export(&export);
        REQUIRE(rp_profile_write(&export.profile, &pprof, NULL) == 0);
        struct rp_entry entry = {.event = bytes_of(&export.event), .pprof = bytes_of(&pprof)};
        rp_entry_encode(&entry, rp_sha256, &file);
        rp_buffer_free(&pprof);
        rp_export_free(&export);
    }
    return bytes_of(&file);
}

void for_fixture_files(const char *name, void (*take)(struct rp_bytes))
{
    static size_t written;
    for (; written < rp_scenario_count; written++)
        REQUIRE(rp_fixture_write(&rp_scenarios[written], fuzz_folder(), NULL) == 0);
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*/%s", fuzz_folder(), name);
    REQUIRE(fuzz_for_files(pattern, take) > 0);
}
