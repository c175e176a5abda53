/* The work of the namesakes: a wait, so that every function is seen however busy the machine is. */
#include <poll.h>

#define WAIT() poll(0, 0, 40)
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile int after_wait; /* keeps a call from being a tail call */
