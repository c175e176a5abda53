/*
 * The greeter takes the stubs' hellos, for the observer's process and on its one thread. Any local
 * user can connect, so it believes only the kernel about who has, and only a hello with the token.
 */
#ifndef RP_TOOLS_OBSERVER_GREETER_H
#define RP_TOOLS_OBSERVER_GREETER_H

#include "sampler/linux/remote/identity.h"
#include "sdk/stub/hello.h"

#define RP_MAX_UNHEARD 256

struct rp_greeting {
    pid_t process;
    int64_t accepted_ns; /* the process that connected is older than this */
    struct rp_identity identity;
    int memory; /* may be negative. It is closed afterwards */
    size_t settings_size;
    struct rp_hello hello; /* its texts are ended, and its numbers are plausible */
};

typedef void rp_greeting_taker(void *context, const struct rp_greeting *greeting);

struct rp_connection {
    int socket;
    int64_t accepted_ns;
};

struct rp_greeter {
    int socket;
    const struct rp_observer_address *address;
    size_t unheard_count;
    struct rp_connection unheard[RP_MAX_UNHEARD]; /* whose hello has not come yet, oldest first */
    bool has_failed;                              /* to accept, so the socket may stay readable */
    struct rp_greeting greeting;
};

/* A listening socket that never blocks, or a negative errno value. */
int rp_greeter_listen(const struct sockaddr_un *name, unsigned name_size);

int rp_greeter_open(struct rp_greeter *greeter, const struct rp_observer_address *address);
/* Gives `take` the hellos that have come, oldest first. False if it had to leave some. */
bool rp_greeter_take(struct rp_greeter *greeter, rp_greeting_taker *take, void *context);
/* Whether someone has just connected, and is likely to speak at any moment. */
bool rp_greeter_expects_hello(const struct rp_greeter *greeter, int64_t now_ns);
/* A stub then arms nothing. */
void rp_greeter_close(struct rp_greeter *greeter);

/* Checks a hello of `size` bytes in greeting->hello, and completes it. */
bool rp_greeting_check(struct rp_greeting *greeting, size_t size,
                       const struct rp_observer_address *address, int64_t now_ns);

#endif
