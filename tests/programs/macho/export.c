/*
 * export DEBUG_ROOT PATH UUID LOAD_ADDRESS SIZE SLIDE ADDRESS...
 * Prints the profile of a window, as Darwin records it, with one stack through those addresses.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "exporter/exporter.h"
#include "spool/format/window_writer.h"

#define FIRST_ADDRESS 7
#define PERIOD_NS (10 * RP_MS)

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 0);
}

static int write_window(int fd, int count, char **words)
{
    static struct rp_window_writer writer;
    rp_window_writer_start(&writer, fd,
                           &(struct rp_begin_record){RP_SECOND, PERIOD_NS, PERIOD_NS, true, 0, 0,
                                                     "R", "app", "", "", "",
                                                     .records_states = true});
    rp_window_write(&writer, module, number(words[4]), number(words[4]) + number(words[5]), 0,
                    number(words[6]), words[2], words[3], 0, 0, .held_path = "");
    rp_window_write(&writer, thread, 1, 0, 0, "main");
    rp_window_write(&writer, state, 1, 0, RP_THREAD_RUNNING, 0, 0, 0, .wait = RP_WAIT_UNKNOWN);
    uint64_t stack = 0;
    for (int i = count - 1; i >= FIRST_ADDRESS; i--, stack++)
        rp_window_write(&writer, frame, stack, 1, number(words[i]), 0, 0);
    rp_window_write(&writer, running, 1, PERIOD_NS, stack, PERIOD_NS, 0, 0);
    rp_window_write(&writer, clock, 1, PERIOD_NS, 0, .queued_ns = 0);
    rp_window_write(&writer, checkpoint, PERIOD_NS, PERIOD_NS, 0, RP_SEAL_LAST, 0);
    return rp_window_writer_flush(&writer);
}

int main(int count, char **words)
{
    static struct rp_window window;
    static struct rp_export export;
    static rp_buffers parts;
    char path[64];
    int fd = memfd_create("window", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (count <= FIRST_ADDRESS || write_window(fd, count, words) != 0 ||
        rp_window_read(path, &window, NULL) != 0)
        return 1;
    struct rp_exporter_options options = {.debug_root = words[1]};
    return rp_export_windows(rp_exporter_create(&options), &window, 1, &export, NULL) != 0 ||
           rp_export_encode(&export.profile, RP_EXPORT_MAX_PART_SIZE, &parts, NULL) != 0 ||
           fwrite(parts.items[0].data, parts.items[0].size, 1, stdout) != 1;
}
