#include "../work.h"

void from_disk(void);

APART static void tally(void)
{
    after_wait = WAIT();
}

void from_disk(void)
{
    tally();
    after_wait++;
}
