/*
 * The build puts this before each of the stub's sources. It lists the imports that glibc or musl
 * lacks, since a missing one would stop a program from starting.
 */
#ifndef RP_SDK_STUB_WEAK_H
#define RP_SDK_STUB_WEAK_H

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#pragma weak dlvsym
#pragma weak dladdr1
#pragma weak _r_debug
#pragma weak pthread_atfork
/* Before 2.34, glibc has these in libpthread, which a program with one thread need not load. */
#pragma weak pthread_attr_getstacksize
#pragma weak pthread_key_create
#pragma weak pthread_getspecific
#pragma weak pthread_setspecific

#define RP_HAS_THREAD_LIBRARY (pthread_key_create != NULL)

/* glibc/libc.c gives these two their real names, which the pragma would not follow. */
struct sigaction;
__attribute__((weak)) int unwrapped_sigaction(int, const struct sigaction *, struct sigaction *);
__attribute__((weak)) int register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

#endif
