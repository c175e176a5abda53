/* Linked into a host, this computes and then sleeps before any library's constructor runs. */
#include "host.h"

static void work_early(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    (void)environment;
    for (int64_t end_ns = thread_cpu_ns() + 150 * MS; thread_cpu_ns() < end_ns;)
        count_to(100000);
    rest(150 * MS);
}

BEFORE_LIBRARIES(work_early);
