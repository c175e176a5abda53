#include "base/folder_watch.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"

int rp_folder_watch_open(struct rp_folder_watch *watch, struct rp_error *error)
{
    watch->events_fd = -1;
    watch->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watch->wake_fd < 0)
        return rp_fail_errno(error, "cannot start the service");
    watch->events_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    return 0;
}

void rp_folder_watch_close(struct rp_folder_watch *watch)
{
    if (watch->wake_fd >= 0)
        close(watch->wake_fd);
    if (watch->events_fd >= 0)
        close(watch->events_fd);
}

bool rp_folder_watch_arm(struct rp_folder_watch *watch, const char *folder)
{
    if (watch->events_fd < 0)
        return false;
    char events[16 * RP_KIB];
    while (read(watch->events_fd, events, sizeof events) > 0)
        continue;
    return inotify_add_watch(watch->events_fd, folder, IN_CLOSE_WRITE | IN_MOVED_TO) >= 0;
}

static bool sleep_until(struct rp_folder_watch *watch, int events_fd, int64_t deadline_ns)
{
    struct pollfd sources[] = {{.fd = watch->wake_fd, .events = POLLIN},
                               {.fd = events_fd, .events = POLLIN}};
    int64_t left_ms = (deadline_ns - rp_monotonic_ns()) / RP_MS + 1;
    if (poll(sources, RP_COUNT(sources), (int)RP_MIN(RP_MAX(left_ms, 0), INT_MAX)) <= 0)
        return false;
    eventfd_t wakes;
    bool woken = sources[0].revents && eventfd_read(watch->wake_fd, &wakes) == 0;
    return !woken;
}

bool rp_folder_watch_wait(struct rp_folder_watch *watch, int64_t deadline_ns)
{
    return sleep_until(watch, watch->events_fd, deadline_ns);
}

void rp_folder_watch_pause(struct rp_folder_watch *watch, int64_t deadline_ns)
{
    sleep_until(watch, -1, deadline_ns);
}

void rp_folder_watch_wake(struct rp_folder_watch *watch)
{
    eventfd_write(watch->wake_fd, 1);
}
