/* Exports windows in turn as a new service does, and prints what the last one took. */
#include "bench/programs/common.h"
#include "exporter/exporter.h"

static int64_t peak_bytes(void)
{
    return proc_bytes("/proc/self/status", "VmHWM:");
}

static void print_stacks(const struct rp_window *window)
{
    bool *seen = calloc(window->frames.count + 1, sizeof *seen);
    require(seen != NULL, "out of memory");
    size_t stacks = 0, frames = 0;
    for (size_t i = 0; i < window->running.count; i++) {
        uint64_t id = window->running.items[i].stack;
        if (seen[id])
            continue;
        seen[id] = true;
        stacks++;
        for (; id; id = window->frames.items[id - 1].caller)
            frames++;
    }
    printf("\"samples\":%zu,\"stacks\":%zu,\"mean_depth\":%zu", window->running.count, stacks,
           stacks ? frames / stacks : 0);
    free(seen);
}

static void forget_peak(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "w");
    require(file && fputs("5", file) >= 0 && fclose(file) == 0, "cannot reset the peak memory");
}

static void export_window(struct rp_exporter *exporter, const char *path, bool is_last)
{
    forget_peak();
    struct rp_error error;
    struct rp_window window = {0};
    int64_t start = now(CLOCK_MONOTONIC);
    require(rp_window_read(path, &window, &error) == 0, error.message);
    require(!window.damaged && window.seal != RP_SEAL_NONE, "the window is not whole");
    int64_t read_ns = now(CLOCK_MONOTONIC) - start, read_peak = peak_bytes();

    struct rp_export export = {0};
    rp_buffers parts = {0};
    require(rp_export_windows(exporter, &window, 1, &export, &error) == 0, error.message);
    require(rp_export_encode(&export.profile, RP_EXPORT_MAX_PART_SIZE, &parts, &error) == 0,
            error.message);
    int64_t export_ns = now(CLOCK_MONOTONIC) - start, export_peak = peak_bytes();
    require(export.unopened_modules == 0, "a module could not be opened, so it was not named");

    size_t bytes = 0;
    for (size_t i = 0; i < parts.count; i++)
        bytes += parts.items[i].size;
    if (is_last) {
        printf("{\"read_ns\":%ld,\"read_peak\":%ld,\"export_ns\":%ld,\"export_peak\":%ld,\"bytes\":"
               "%zu,",
               read_ns, read_peak, export_ns, export_peak, bytes);
        print_stacks(&window);
        puts("}");
    }
    rp_buffers_free(&parts);
    rp_export_free(&export);
    rp_window_free(&window);
}

int main(int argc, char **argv)
{
    require(argc >= 2, "usage: export WINDOW...");
    struct rp_exporter *exporter = rp_exporter_create(NULL);
    require(exporter != NULL, "out of memory");
    for (int i = 1; i < argc; i++)
        export_window(exporter, argv[i], i == argc - 1);
    rp_exporter_destroy(exporter);
    return 0;
}
