/*
 * This is how a stub finds the observer, and what it tells it. `rumprof run` names the observer in
 * a variable. At load and after fork, the stub connects to that abstract SOCK_SEQPACKET socket,
 * sends one hello with its memfd, and closes both. It never waits, and reads no answer.
 */
#ifndef RP_SDK_STUB_HELLO_H
#define RP_SDK_STUB_HELLO_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

#include "base/macros.h"

/* NAME:TOKEN:USER:FILTERS:PERIOD, the last three in decimal: see struct rp_observer_address. */
#define RP_OBSERVER_VARIABLE "RUMPROF_OBSERVER_ADDRESS"
#define RP_OBSERVER_KEY_SIZE 36 /* a UUID, without a NUL */
/* A hello shows only this much of the token. With the rest, the observer proves who it is. */
#define RP_SHOWN_TOKEN_SIZE 18
#define RP_HELLO_VERSION 1
/* In place of a state: it is no hello, and its descriptor is a library that was just loaded. */
#define RP_HELLO_OFFERS_FILE 256
#define RP_HELLO_SETTINGS_SIZE (32 * RP_KIB)
/*
 * A memfd that is not yet taken counts against its user's RLIMIT_NOFILE, usually 1024, for
 * every descriptor that this user sends. So a stopped observer must leave the host some.
 */
#define RP_HELLO_BACKLOG 512
#define RP_UNKNOWN_FILTERS UINT32_MAX

struct rp_observer_address {
    char name[RP_OBSERVER_KEY_SIZE];  /* any user can see it, and take it once it is free */
    char token[RP_OBSERVER_KEY_SIZE]; /* only the run's own processes know it */
    uint32_t user;                    /* the observer's */
    uint32_t filter_count;            /* of seccomp, which rumprof itself runs under */
    int64_t period_ns;                /* for timers, until the observer sets another */
};

struct rp_hello {
    uint32_t version;
    char token[RP_OBSERVER_KEY_SIZE];
    uint32_t state; /* an rp_stub_state. A memfd comes with RP_STUB_SAMPLES, and may with others */
    uint32_t is_fork;   /* else the stub has just been loaded */
    int32_t process_id; /* in its own pid namespace */
    int64_t time_ns, thread_cpu_ns, process_cpu_ns;
    char process_name[NAME_MAX + 1];
    /* NAME=VALUE and a NUL for each setting at load, with paths made absolute. The message ends
     * there. */
    char settings[RP_HELLO_SETTINGS_SIZE];
};

/* False when the text is not a value of RP_OBSERVER_VARIABLE. Accepts NULL. */
bool rp_observer_address_parse(const char *text, struct rp_observer_address *address);

/* How many seccomp filters a process has, by its status in /proc, or RP_UNKNOWN_FILTERS. */
uint32_t rp_count_filters(const char *status);

/* For the page of a stub that cannot tell the observer by its user. Never 0. */
uint64_t rp_observer_proof(const struct rp_observer_address *address);

/* Whether an entry of an environment bears on how its process is profiled. No secret does. */
bool rp_hello_is_setting(const char *entry);
/* Such a setting, as HOME is, matters only where no other names the spool or the plist. */
bool rp_hello_is_folder(const char *entry);

/*
 * Fills in the observer's socket, and returns the size of its address. With a process's settings,
 * it is instead the socket that the observer listens on while their kill switch is on, since a stub
 * can neither read plists nor wait for an answer.
 */
unsigned rp_observer_socket(struct sockaddr_un *socket, const struct rp_observer_address *address,
                            const char *settings, size_t settings_size);

#endif
