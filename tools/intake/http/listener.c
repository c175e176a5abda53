#include "tools/intake/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_PORT 65535

static bool split(const char *address, char host[NI_MAXHOST], const char **port)
{
    const char *colon = strrchr(address, ':');
    int length = colon ? (int)(colon - address) : 0;
    *port = colon ? colon + 1 : address;
    if (length > 2 && address[0] == '[' && address[length - 1] == ']')
        snprintf(host, NI_MAXHOST, "%.*s", length - 2, address + 1);
    else if (length > 0)
        snprintf(host, NI_MAXHOST, "%.*s", length, address);
    else
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    size_t digits = strspn(*port, "0123456789");
    return digits > 0 && (*port)[digits] == '\0' && strtol(*port, NULL, 10) <= MAX_PORT &&
           !strchr(host, '/');
}

static int listen_on(const struct addrinfo *choice, char url[RP_LISTENER_URL_SIZE])
{
    int fd = socket(choice->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[64], port[8];
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, choice->ai_addr, choice->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        int cause = errno ? errno : EIO;
        close(fd);
        return -cause;
    }
    bool ipv6 = choice->ai_family == AF_INET6;
    snprintf(url, RP_LISTENER_URL_SIZE, "http://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "",
             port);
    return fd;
}

int rp_listener_open(const char *address, char url[RP_LISTENER_URL_SIZE], struct rp_error *error)
{
    char host[NI_MAXHOST];
    const char *port;
    if (!split(address, host, &port))
        return rp_fail(error, -EINVAL,
                       "cannot listen on '%s': write HOST:PORT, with a port from 0 to %d", address,
                       MAX_PORT);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *choices;
    int code = getaddrinfo(host, port, &hints, &choices);
    if (code != 0)
        return rp_fail(error, -ENOENT, "cannot listen on %s: %s", address, gai_strerror(code));
    int fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *choice = choices; choice && fd < 0 && fd != -EADDRINUSE;
         choice = choice->ai_next)
        fd = listen_on(choice, url);
    freeaddrinfo(choices);
    if (fd < 0)
        rp_error_set(error, "cannot listen on %s: %s%s", address, strerror(-fd),
                     fd == -EADDRINUSE ? "; port 0 picks a free one" : "");
    return fd;
}
