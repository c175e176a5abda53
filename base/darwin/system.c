#include "base/system.h"

#include <crt_externs.h>
#include <mach-o/dyld.h>
#include <stdlib.h>
#include <unistd.h>

/* Darwin's CLOCK_MONOTONIC counts sleep too, and only in microseconds. */
const clockid_t rp_system_monotonic_clock = CLOCK_UPTIME_RAW;

/* A sandboxed app's HOME is its container. Caches keeps profiles out of the user's backups. */
const struct rp_system_folders rp_system_folders = {
    "/Library/Application Support", "/Library/Caches", "/Library/Application Support"};

const char *rp_system_program_name(void)
{
    const char *name = getprogname();
    return name ? name : "";
}

void rp_system_executable(char path[PATH_MAX])
{
    char started[PATH_MAX];
    uint32_t size = sizeof started;
    if (_NSGetExecutablePath(started, &size) != 0 || !realpath(started, path))
        path[0] = '\0';
}

const char *rp_system_variable(const char *name)
{
    return issetugid() ? NULL : getenv(name);
}

char ***rp_system_environment(void)
{
    return _NSGetEnviron();
}
