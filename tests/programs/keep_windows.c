/* Preloaded into rumprof, it links each window into KEPT_WINDOWS before the service deletes it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* Takes itself, the first in LD_PRELOAD, out of the environment that the host will get. */
__attribute__((constructor)) static void hide_from_the_host(void)
{
    const char *kept = getenv("KEPT_WINDOWS"), *libraries = getenv("LD_PRELOAD");
    if (!kept || !libraries || strcmp(program_invocation_short_name, "rumprof") != 0)
        return;
    snprintf(folder, sizeof folder, "%s", kept);
    unsetenv("KEPT_WINDOWS");
    const char *others = strchr(libraries, ':');
    if (others)
        setenv("LD_PRELOAD", others + 1, 1);
    else
        unsetenv("LD_PRELOAD");
}

int unlink(const char *path)
{
    const char *name = strrchr(path, '/'), *suffix = strrchr(path, '.');
    char copy[2 * PATH_MAX];
    if (folder[0] && name && suffix &&
        (strcmp(suffix, ".window") == 0 || strcmp(suffix, ".open") == 0)) {
        snprintf(copy, sizeof copy, "%s%s", folder, name);
        linkat(AT_FDCWD, path, AT_FDCWD, copy, 0);
    }
    return unlinkat(AT_FDCWD, path, 0);
}
