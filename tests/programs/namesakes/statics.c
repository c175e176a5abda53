/* Three static functions called tally, and functions that are one in spite of appearances. */
#include "work.h"

void from_net(void), from_disk(void);

#ifdef LATER_VERSION
#line 100
#endif
APART static void tally(void)
{
    after_wait = WAIT();
}

APART static void in_two_files(void)
{
    after_wait = WAIT();
#include "steps.inc"
}

static inline __attribute__((always_inline)) void also_inlined(void)
{
    after_wait = WAIT();
}

APART __attribute__((cold)) static void seldom(void)
{
    after_wait++;
}

APART static void in_two_pieces(int is_cold)
{
    after_wait = WAIT();
    if (is_cold) {
        seldom();
        after_wait = WAIT();
    }
}

int main(void)
{
    void (*volatile out_of_line)(void) = also_inlined;
    tally();
    from_net();
    from_disk();
    in_two_files();
    also_inlined();
    out_of_line();
    in_two_pieces(1);
    return 0;
}
