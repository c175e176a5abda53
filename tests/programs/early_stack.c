/* A library whose constructor, which runs before rumprof's, sets up a small alternate stack. */
#include <signal.h>

#include "tests/programs/accuracy/work.h"

static void expect_no_samples(int number)
{
    sigset_t mask;
    REQUIRE(number == SIGUSR1 && sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    REQUIRE(sigismember(&mask, SIGURG));
}

__attribute__((constructor)) static void set_up(void)
{
    static char stack[16384];
    REQUIRE(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = expect_no_samples, .sa_flags = SA_ONSTACK},
              NULL);
}
