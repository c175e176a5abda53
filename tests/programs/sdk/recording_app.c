/* An app that only records, and leaves the rest to `rumprof service`. */
#include <rumprof.h>
#include <unistd.h>

static __attribute__((noinline)) int rest(void)
{
    return usleep(200000) != 0;
}

int main(void)
{
    return rumprof_enable(RUMPROF_CONSENT_GRANTED, NULL) || rumprof_set_view("home", "Home") ||
           rest() || rumprof_disable();
}
