#include "transport/online/curl_cloexec.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/posix.h"

curl_socket_t rp_curl_open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)unused, (void)purpose;
    return rp_posix_socket(address->family, address->socktype, address->protocol);
}

/* -1 for a descriptor that has no such count. */
static int count_bytes(int fd, unsigned long request)
{
    int count;
    return ioctl(fd, request, &count) == 0 ? count : -1;
}

/* Another thread of the host may have taken these numbers first. */
static bool is_wakeup_pair(CURLM *multi, int reader, int writer)
{
    return count_bytes(reader, FIONREAD) == 0 && count_bytes(writer, TIOCOUTQ) == 0 &&
           curl_multi_wakeup(multi) == CURLM_OK && count_bytes(reader, FIONREAD) == 1 &&
           count_bytes(writer, TIOCOUTQ) > 0;
}

/*
 * libcurl 7.88 makes a pair of sockets here. It never tells their numbers, but those are
 * the lowest free ones.
 */
CURLM *rp_curl_create_multi(void)
{
    int ends[2];
    if (rp_posix_pipe(ends) != 0)
        return NULL;
    close(ends[0]);
    close(ends[1]);
    CURLM *multi = curl_multi_init();
    if (multi && is_wakeup_pair(multi, ends[0], ends[1])) {
        fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    }
    return multi;
}
