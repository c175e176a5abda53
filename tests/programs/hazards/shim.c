/*
 * A library that wraps libc's function WRAPPED, with a wrapper that needs its constructor. Without
 * that macro, this is a program to link it to.
 */
#ifdef WRAPPED
#include <dlfcn.h>

static long (*real)(long, long, long);

long wrapper(long a, long b, long c) __asm__(WRAPPED);
long wrapper(long a, long b, long c)
{
    return real(a, b, c);
}

__attribute__((constructor)) static void find_real(void)
{
    real = dlsym(RTLD_NEXT, WRAPPED);
}
#else
#include "host.h"

SCENARIOS(SCENARIO(work))
#endif
