/*
 * Writes the window of a long run on many cores, from the stacks of a short one. A real program
 * keeps meeting new stacks, so every fourth sample gets one: the top of a recorded stack, at a new
 * address in its function, on top of another's callers.
 */
#include <fcntl.h>
#include <unistd.h>

#include "bench/programs/common.h"
#include "spool/format/window.h"
#include "spool/format/window_writer.h"

#define NEW_STACK_EVERY 4
#define MAX_NEW_FRAMES 6
#define CHECKPOINTS_A_SECOND 4

static struct rp_window source;
static struct rp_window_writer writer;
static RP_ARRAY(uint64_t) stacks;
static uint64_t frame_count;

static uint64_t below(uint64_t limit)
{
    static unsigned seed = 1;
    return (uint64_t)rand_r(&seed) % limit;
}

static uint64_t recorded_stack(void)
{
    return source.running.items[below(source.running.count)].stack;
}

static uint64_t new_stack(void)
{
    struct rp_frame_record top[MAX_NEW_FRAMES];
    size_t count = 0, wanted = 1 + below(MAX_NEW_FRAMES);
    uint64_t caller = recorded_stack();
    for (uint64_t id = recorded_stack(); id && count < wanted; count++) {
        top[count] = source.frames.items[id - 1];
        id = top[count].caller;
        caller = caller ? source.frames.items[caller - 1].caller : 0;
    }
    if (count > 0 && top[0].function_offset > 0) {
        uint64_t shift = below(top[0].function_offset);
        top[0].address -= shift;
        top[0].function_offset -= shift;
    }
    while (count-- > 0) {
        top[count].caller = caller;
        rp_window_writer_add(&writer, RP_RECORD_frame, &top[count]);
        caller = ++frame_count;
    }
    return caller;
}

static uint64_t next_stack(void)
{
    if (stacks.count > 0 && below(NEW_STACK_EVERY) != 0)
        return stacks.items[below(stacks.count)];
    uint64_t stack = new_stack();
    require(rp_array_push(&stacks, stack), "out of memory");
    return stack;
}

static void write_tables(uint64_t threads)
{
    for (size_t i = 0; i < source.tags.count; i++)
        rp_window_write(&writer, tag, .tag = source.tags.items[i]);
    for (size_t i = 0; i < source.modules.count; i++)
        rp_window_writer_add(&writer, RP_RECORD_module, &source.modules.items[i]);
    for (; frame_count < source.frames.count; frame_count++)
        rp_window_writer_add(&writer, RP_RECORD_frame, &source.frames.items[frame_count]);
    for (uint64_t thread = 1; thread <= threads; thread++) {
        rp_window_write(&writer, thread, .system_id = source.begin.process_id + thread,
                        .name = "worker");
        rp_window_write(&writer, state, .thread = thread, .state = RP_THREAD_RUNNING, 0);
    }
}

static void write_samples(uint64_t threads, uint64_t hz, uint64_t ticks)
{
    for (uint64_t tick = 1; tick <= ticks; tick++) {
        uint64_t time_ns = tick * source.begin.period_ns;
        for (uint64_t thread = 1; thread <= threads; thread++) {
            uint64_t stack = next_stack();
            rp_window_write(&writer, running, .thread = thread, .time_ns = time_ns, .stack = stack,
                            .weight_ns = source.begin.period_ns, 0);
        }
        if (tick < ticks && tick % (hz / CHECKPOINTS_A_SECOND) != 0)
            continue;
        for (uint64_t thread = 1; thread <= threads; thread++)
            rp_window_write(&writer, clock, .thread = thread, .cpu_ns = time_ns);
        rp_window_write(&writer, checkpoint, .time_ns = time_ns,
                        .process_cpu_ns = time_ns * threads,
                        .seal = tick < ticks ? RP_SEAL_NONE : RP_SEAL_LAST);
    }
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage: stretch WINDOW NEW_WINDOW THREADS HZ SECONDS");
    uint64_t threads = strtoull(argv[3], NULL, 10), hz = strtoull(argv[4], NULL, 10);
    uint64_t seconds = strtoull(argv[5], NULL, 10);
    require(hz >= CHECKPOINTS_A_SECOND, "the rate is too low");
    struct rp_error error;
    require(rp_window_read(argv[1], &source, &error) == 0, error.message);
    require(source.running.count > 0, "the window has no running samples");
    int fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0, "cannot create the new window");
    source.begin.period_ns = SECOND / hz;
    source.begin.length_ns = seconds * SECOND;
    rp_window_writer_start(&writer, fd, &source.begin);
    write_tables(threads);
    write_samples(threads, hz, seconds * hz);
    require(rp_window_writer_flush(&writer) == 0 && close(fd) == 0, "cannot write the new window");
    puts("{}");
    return 0;
}
