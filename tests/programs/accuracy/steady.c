/*
 * Computes and then waits, in its first thread and in a new one. It needs no header of Linux's, so
 * musl-gcc can build it. With -DLIBRARY, it is a library whose constructor does the same.
 */
#include "work.h"

static FRAME void *work(void *name)
{
    int64_t start_ns = wall_ns();
    spin(200 * MS);
    nap(400 * MS);
    report(name, cpu_ns(), wall_ns() - start_ns);
    return NULL;
}

#ifdef LIBRARY
__attribute__((constructor)) static void construct(void)
{
    work("constructor");
    NO_TAIL_CALL();
}
#else
int main(void)
{
    pthread_t thread = start_thread_at(work, "new");
    work("first");
    return pthread_join(thread, NULL);
}
#endif
