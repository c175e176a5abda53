/* A library, or a part of a program: work > crunch. Only `work` is exported. */
#include "spin.h"

#ifdef FAR /* the linker gives this section a segment of its own */
__attribute__((section("far")))
#endif
__attribute__((noinline)) static void
crunch(void)
{
    for (long end = ticked_ms() + 50; ticked_ms() < end;)
        for (unsigned i = 0, sum = 1; i < 500000; i++)
            __asm__ volatile("" : "+r"(sum));
}

void work(void);
void work(void)
{
    crunch();
    KEEP_FRAME();
}
