#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

const clockid_t rp_system_monotonic_clock = CLOCK_MONOTONIC;

const struct rp_system_folders rp_system_folders = {"/.config", "/.local/state", "/etc"};

const char *rp_system_program_name(void)
{
    return program_invocation_short_name;
}

void rp_system_executable(char path[PATH_MAX])
{
    static const char replaced[] = " (deleted)";
    ssize_t length = readlink("/proc/thread-self/exe", path, PATH_MAX - 1);
    ssize_t stem = length - (ssize_t)strlen(replaced);
    if (stem > 0 && memcmp(path + stem, replaced, strlen(replaced)) == 0)
        length = stem;
    const char *started = (const char *)getauxval(AT_EXECFN);
    if (length > 0 || !started || !realpath(started, path))
        path[length > 0 ? length : 0] = '\0';
}

const char *rp_system_variable(const char *name)
{
    return secure_getenv(name);
}

char ***rp_system_environment(void)
{
    return &environ;
}
