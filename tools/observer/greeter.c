#include "tools/observer/greeter.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"

/*
 * A memfd that waits here counts against its user's RLIMIT_NOFILE, usually 1024, for every
 * descriptor that this user sends. So a stopped observer must leave the host some.
 */
#define BACKLOG 512

int rp_greeter_listen(const struct sockaddr_un *name, unsigned name_size)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)name, name_size) == 0 &&
        listen(fd, BACKLOG) == 0)
        return fd;
    int result = -errno;
    rp_sys_close(fd);
    return result;
}

int rp_greeter_open(struct rp_greeter *greeter, const struct rp_observer_address *address)
{
    struct sockaddr_un name;
    unsigned size = rp_observer_socket(&name, address, NULL, 0);
    greeter->address = address;
    greeter->socket = rp_greeter_listen(&name, size);
    return RP_MIN(greeter->socket, 0);
}

bool rp_greeting_check(struct rp_greeting *greeting, size_t size,
                       const struct rp_observer_address *address, int64_t now_ns)
{
    struct rp_hello *hello = &greeting->hello;
    if (size < offsetof(struct rp_hello, settings) || size > sizeof *hello ||
        hello->version != RP_HELLO_VERSION)
        return false;
    /* In constant time. */
    unsigned char difference = 0;
    for (size_t i = 0; i < sizeof hello->token; i++)
        difference |= (unsigned char)(hello->token[i] ^ address->token[i]);

    greeting->settings_size =
        RP_MIN(size - offsetof(struct rp_hello, settings), sizeof hello->settings - 1);
    hello->settings[greeting->settings_size] = '\0';
    hello->process_name[sizeof hello->process_name - 1] = '\0';
    /* A host in another time namespace has another clock. */
    if (hello->time_ns <= 0 || hello->time_ns > now_ns)
        hello->time_ns = now_ns;
    hello->thread_cpu_ns = RP_MAX(0, RP_MIN(hello->thread_cpu_ns, hello->time_ns - 1));
    return difference == 0 && hello->process_id > 0;
}

/* Keeps the first descriptor. The kernel has closed those that found no room. */
static int first_descriptor(struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return -1;
    int first = -1;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (first < 0)
            first = fd;
        else
            close(fd);
    }
    return first;
}

/* False if its hello has not come yet. Otherwise the connection is closed. */
static bool hear(struct rp_greeter *greeter, int peer, rp_greeting_taker *take, void *context)
{
    struct rp_greeting *greeting = &greeter->greeting;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&greeting->hello, sizeof greeting->hello},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(peer, &message, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return false;
    greeting->memory = size < 0 ? -1 : first_descriptor(&message);
    if (size > 0 &&
        rp_greeting_check(greeting, (size_t)size, greeter->address, rp_monotonic_ns()) &&
        rp_identity_of_peer(peer, &greeting->identity, &greeting->process) && greeting->process > 0)
        take(context, greeting);
    rp_sys_close(greeting->memory);
    close(peer);
    return true;
}

void rp_greeter_take(struct rp_greeter *greeter, rp_greeting_taker *take, void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < greeter->unheard_count; i++)
        if (!hear(greeter, greeter->unheard[i], take, context))
            greeter->unheard[kept++] = greeter->unheard[i];
    greeter->unheard_count = kept;

    /* A flood of connections must not keep the observer from its ticks. */
    for (int i = 0, peer;
         i <= BACKLOG && greeter->socket >= 0 && (peer = accept(greeter->socket, NULL, NULL)) >= 0;
         i++) {
        if (hear(greeter, peer, take, context))
            continue;
        if (greeter->unheard_count == RP_MAX_UNHEARD) {
            close(greeter->unheard[0]);
            memmove(greeter->unheard, greeter->unheard + 1, --greeter->unheard_count * sizeof(int));
        }
        greeter->unheard[greeter->unheard_count++] = peer;
    }
}

void rp_greeter_close(struct rp_greeter *greeter)
{
    while (greeter->unheard_count > 0)
        close(greeter->unheard[--greeter->unheard_count]);
    rp_sys_close(greeter->socket);
    greeter->socket = -1;
}
