/*
 * An identity is the user and groups with which a process opens files. A privileged observer takes
 * on a host's for whatever that host has named. Its process has one thread, which calls these.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_IDENTITY_H
#define RP_SAMPLER_LINUX_REMOTE_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Leaving out further groups only gives less access. */
#define RP_MAX_GROUPS 64

struct rp_identity {
    uid_t user;
    gid_t group;
    size_t group_count;
    gid_t groups[RP_MAX_GROUPS];
};

/* The one that is in force. */
struct rp_identity rp_identity_current(void);
/* From an open /proc/PID. False, changing nothing, once the process is gone. */
bool rp_identity_of_process(int process_folder, struct rp_identity *identity);
/* The same with its real ids, which for a setuid program are those of whoever started it. */
bool rp_identity_of_caller(int process_folder, struct rp_identity *identity);
/* As it was when the peer connected. */
bool rp_identity_of_peer(int socket, struct rp_identity *identity, pid_t *process);
/*
 * Acts as `identity` from now on. To go back, pass what rp_identity_current gave. False, changing
 * nothing, where that is not allowed. An observer that is not root stays in its own groups.
 */
bool rp_identity_assume(const struct rp_identity *identity);

#endif
