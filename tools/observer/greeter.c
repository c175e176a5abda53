#include "tools/observer/greeter.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"

/* A flood of connections must not keep the observer from its ticks. */
#define MAX_GREETING_NS (50 * RP_MS)
#define MAX_CLOSE_US 10000

int rp_greeter_listen(const struct sockaddr_un *name, unsigned name_size)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)name, name_size) == 0 &&
        listen(fd, RP_HELLO_BACKLOG) == 0)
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
    for (size_t i = 0; i < RP_SHOWN_TOKEN_SIZE; i++)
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
static bool hear(struct rp_greeter *greeter, struct rp_connection connection,
                 rp_greeting_taker *take, void *context)
{
    struct rp_greeting *greeting = &greeter->greeting;
    int peer = connection.socket;
    greeting->accepted_ns = connection.accepted_ns;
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

static void do_nothing(int signal)
{
    (void)signal;
}

/*
 * Anyone can send a socket whose close lingers for as long as they like. A signal ends that wait.
 */
static void limit_waits(bool is_on)
{
    static bool has_handler;
    if (!has_handler) {
        sigset_t alarm;
        sigemptyset(&alarm);
        sigaddset(&alarm, SIGALRM);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  NULL);
        has_handler = sigprocmask(SIG_UNBLOCK, &alarm, NULL) == 0;
    }
    struct timeval interval = {0, is_on ? MAX_CLOSE_US : 0};
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

static void wait_for(struct rp_greeter *greeter, struct rp_connection connection)
{
    if (greeter->unheard_count == RP_MAX_UNHEARD) {
        close(greeter->unheard[0].socket);
        memmove(greeter->unheard, greeter->unheard + 1,
                --greeter->unheard_count * sizeof connection);
    }
    greeter->unheard[greeter->unheard_count++] = connection;
}

bool rp_greeter_take(struct rp_greeter *greeter, rp_greeting_taker *take, void *context)
{
    limit_waits(true);
    size_t kept = 0;
    for (size_t i = 0; i < greeter->unheard_count; i++)
        if (!hear(greeter, greeter->unheard[i], take, context))
            greeter->unheard[kept++] = greeter->unheard[i];
    greeter->unheard_count = kept;

    bool is_done = greeter->socket < 0;
    for (int64_t began_ns = rp_monotonic_ns(), now_ns = began_ns;
         !is_done && now_ns - began_ns < MAX_GREETING_NS;) {
        int peer = accept(greeter->socket, NULL, NULL);
        greeter->has_failed = peer < 0 && errno != EAGAIN;
        is_done = peer < 0;
        struct rp_connection connection = {peer, now_ns = rp_monotonic_ns()};
        if (!is_done && !hear(greeter, connection, take, context))
            wait_for(greeter, connection);
    }
    limit_waits(false);
    return is_done;
}

bool rp_greeter_expects_hello(const struct rp_greeter *greeter, int64_t now_ns)
{
    return greeter->unheard_count > 0 &&
           now_ns - greeter->unheard[greeter->unheard_count - 1].accepted_ns < RP_SECOND;
}

void rp_greeter_close(struct rp_greeter *greeter)
{
    limit_waits(true);
    while (greeter->unheard_count > 0)
        close(greeter->unheard[--greeter->unheard_count].socket);
    rp_sys_close(greeter->socket);
    greeter->socket = -1;
    limit_waits(false);
}
