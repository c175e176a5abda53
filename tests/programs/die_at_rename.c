/* A preloaded library that kills its process just before rename number DIE_AT_RENAME, from 1. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

int rename(const char *from, const char *to)
{
    static _Atomic long count;
    const char *fatal = getenv("DIE_AT_RENAME");
    if (fatal && ++count == strtol(fatal, NULL, 10))
        raise(SIGKILL);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
