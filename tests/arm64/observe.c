/*
 * As much of `rumprof run` as the observer needs, since the whole command is not cross-built. The
 * settings are in the environment.
 *
 *   observe STUB|perf COMMAND...
 */
#include <err.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tools/observer/outside.h"

int main(int count, char **arguments)
{
    const char *hz = getenv("RUMPROF_HZ");
    if (count < 3 || !hz)
        errx(2, "usage: RUMPROF_HZ=N observe STUB|perf COMMAND...");
    bool uses_perf = strcmp(arguments[1], "perf") == 0;
    struct rp_outside outside;
    rp_outside_init(&outside, RP_SECOND / strtol(hz, NULL, 10));
    setenv(RP_OBSERVER_VARIABLE, outside.variable, true);
    if (!uses_perf)
        setenv("LD_PRELOAD", arguments[1], true);

    struct rp_error error;
    struct rp_outside_options options = {.environment = environ,
                                         .choice = uses_perf ? RP_SAMPLER_PERF : RP_SAMPLER_TIMER};
    if (rp_outside_start(&outside, &options, &error) != 0 ||
        rp_outside_prepare(&outside, &error) != 0)
        errx(2, "%s", error.message);
    pid_t child;
    if (posix_spawn(&child, arguments[2], NULL, NULL, arguments + 2, environ) != 0)
        errx(2, "cannot run %s", arguments[2]);
    rp_outside_follow(&outside, child);

    siginfo_t end;
    waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT);
    if (!rp_outside_stop(&outside))
        errx(2, "the observer has died");
    rp_outside_release(&outside);
    return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}
