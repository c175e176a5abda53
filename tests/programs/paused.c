/*
 * Says that it is ready, and waits for good. It needs no header of Linux's, so musl-gcc builds it.
 */
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static FRAME void inner(void)
{
    pause();
    NO_TAIL_CALL();
}

static FRAME void outer(void)
{
    inner();
    NO_TAIL_CALL();
}

int main(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) == 6)
        outer();
    return 1;
}
