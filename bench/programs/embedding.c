/* embedding label | stamp MS [enabled]. Built with librumprof, and with -DBARE without it. */
#include <unistd.h>

#include "bench/programs/common.h"

#ifdef BARE
#define ENABLE() true
#define SET_LABEL(value) (void)(value)
#define WATCH() true
#define MARK(is_busy) (void)(is_busy)
#else
#include "rumprof.h"
#define ENABLE() (rumprof_enable(RUMPROF_CONSENT_GRANTED, NULL) == 0)
#define SET_LABEL(value) require(rumprof_set_label("route", value) == 0, "cannot set a label")
#define WATCH() (rumprof_watch_thread(250) == 0)
#define MARK(is_busy)                                                                              \
    require(((is_busy) ? rumprof_thread_busy() : rumprof_thread_idle()) == 0, "not watched")
#endif

#define CALLS 1000000

static void label(void)
{
    require(ENABLE() && WATCH(), "cannot enable the profiler");
    int64_t first = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        MARK(i % 2 == 0);
    int64_t start = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        SET_LABEL(i % 3 == 2 ? NULL : i % 3 ? "/checkout/payment" : "/cart");
    int64_t middle = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        now(CLOCK_MONOTONIC);
    printf("{\"mark_ns\":%ld,\"label_ns\":%ld,\"clock_ns\":%ld,\"calls\":%d}\n", start - first,
           middle - start, now(CLOCK_MONOTONIC) - middle, CALLS);
}

int main(int argc, char **argv)
{
    int64_t start = now(CLOCK_MONOTONIC);
    if (argc == 2 && strcmp(argv[1], "label") == 0) {
        label();
        return 0;
    }
    require(argc >= 3, "usage: embedding label | stamp MS [enabled]");
    require(argc == 3 || ENABLE(), "cannot enable the profiler");
    usleep((useconds_t)(1000 * strtol(argv[2], NULL, 10)));
    printf("{\"main_ns\":%ld,\"return_ns\":%ld}\n", start, now(CLOCK_MONOTONIC));
    return 0;
}
