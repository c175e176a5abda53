#include "../work.h"

void from_net(void);

APART static void tally(void)
{
    after_wait = WAIT();
}

void from_net(void)
{
    tally();
    after_wait++;
}
