/* The stub's end of the socket that hello.h describes. Nothing here waits. */
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sdk/stub/stub.h"

/* Any user who has no id in this process's user namespace appears as this one. */
#define OVERFLOW_USER 65534

/*
 * Anyone may take an abstract name once it is free, and would then get the host's stacks. The
 * host's own user may have them only if the kernel would let that user read them too.
 */
static bool is_trusted(uid_t peer, const struct rp_observer_address *address)
{
    return peer == address->user || peer == 0 ||
           (peer != OVERFLOW_USER && peer == rp_syscall(SYS_geteuid) &&
            rp_syscall(SYS_prctl, PR_GET_DUMPABLE) == 1);
}

/* The user `nobody` has that id too, so it counts only in a container or with no id of our own. */
static bool may_be_unmapped(const struct ucred *listener)
{
    return listener->uid == OVERFLOW_USER &&
           (listener->pid == 0 || rp_syscall(SYS_geteuid) == OVERFLOW_USER);
}

int rp_stub_connect(const struct rp_observer_address *address, const char *settings,
                    size_t settings_size, struct rp_stub_peer *peer)
{
    int fd = (int)rp_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    struct sockaddr_un name;
    unsigned name_size = rp_observer_socket(&name, address, settings, settings_size);
    struct ucred listener = {.uid = (uid_t)-1};
    socklen_t size = sizeof listener;
    if (rp_syscall(SYS_connect, fd, &name, name_size) != 0 ||
        rp_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) != 0 ||
        (!is_trusted(listener.uid, address) && !may_be_unmapped(&listener))) {
        rp_sys_close(fd);
        return -1;
    }
    *peer = (struct rp_stub_peer){listener.pid, is_trusted(listener.uid, address)};
    return fd;
}

static bool send_message(int connection, const struct msghdr *message)
{
    return rp_syscall(SYS_sendmsg, connection, message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

/*
 * The kernel refuses to send a descriptor while its user has more in flight than the sender's
 * RLIMIT_NOFILE. Under a low limit, hellos that wait must therefore stop at half of it. The caller
 * is the process's only thread, so the host never sees the lower one.
 */
static bool send_descriptor(int connection, const struct msghdr *message)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    struct rlimit half = {limit.rlim_cur / 2, limit.rlim_max};
    bool is_lowered = half.rlim_cur < RP_HELLO_BACKLOG &&
                      rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &half, NULL) == 0;
    bool is_sent = send_message(connection, message);
    if (is_lowered)
        rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return is_sent;
}

bool rp_stub_send(int connection, const struct rp_hello *hello, size_t settings_size, int memory)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof memory)];
    } rights = {.bytes = ""};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof memory), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &memory, sizeof memory);
    struct iovec part = {(void *)hello, offsetof(struct rp_hello, settings) + settings_size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = memory >= 0 ? &rights : NULL,
                             .msg_controllen = memory >= 0 ? sizeof rights : 0};
    return memory >= 0 ? send_descriptor(connection, &message) : send_message(connection, &message);
}
