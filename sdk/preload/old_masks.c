/* BSD's and System V's calls for the signal mask, which inside libc would pass the wrappers by. */
#include "sampler/linux/signals.h"
#include "sdk/preload/wrappers.h"

/* musl declares none of these. */
int sigblock(int signals);
int sigsetmask(int signals);
int siggetmask(void);

static int change_first_signals(int how, int signals)
{
    sigset_t set, old;
    sigemptyset(&set);
    *(uint64_t *)&set = (unsigned)signals;
    return sigprocmask(how, &set, &old) == 0 ? (int)rp_signal_bits(&old) : -1;
}

RP_EXPORT int sigblock(int signals)
{
    return change_first_signals(SIG_BLOCK, signals);
}

RP_EXPORT int sigsetmask(int signals)
{
    return change_first_signals(SIG_SETMASK, signals);
}

RP_EXPORT int siggetmask(void)
{
    return change_first_signals(SIG_BLOCK, 0);
}

static int change_one(int how, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    return sigaddset(&set, signal) == 0 ? sigprocmask(how, &set, NULL) : -1;
}

RP_EXPORT int sighold(int signal)
{
    return change_one(SIG_BLOCK, signal);
}

RP_EXPORT int sigrelse(int signal)
{
    return change_one(SIG_UNBLOCK, signal);
}
