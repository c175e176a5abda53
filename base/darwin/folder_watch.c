/*
 * `wake_fd` is a kqueue, and `events_fd` the folder that it watches. A folder tells of names that
 * come and go, such as a window that is sealed, but not of a file that is only closed.
 */
#include "base/folder_watch.h"

#include <fcntl.h>
#include <sys/event.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define WAKE_ID 1

static bool change(const struct rp_folder_watch *watch, struct kevent event)
{
    return kevent(watch->wake_fd, &event, 1, NULL, 0, NULL) == 0;
}

int rp_folder_watch_open(struct rp_folder_watch *watch, struct rp_error *error)
{
    watch->events_fd = -1;
    watch->wake_fd = kqueue();
    struct kevent wakes = {.ident = WAKE_ID, .filter = EVFILT_USER, .flags = EV_ADD | EV_CLEAR};
    if (watch->wake_fd < 0 || fcntl(watch->wake_fd, F_SETFD, FD_CLOEXEC) != 0 ||
        !change(watch, wakes))
        return rp_fail_errno(error, "cannot start the service");
    return 0;
}

/* Its events go with its descriptor. */
static void forget_folder(struct rp_folder_watch *watch)
{
    if (watch->events_fd >= 0)
        close(watch->events_fd);
    watch->events_fd = -1;
}

void rp_folder_watch_close(struct rp_folder_watch *watch)
{
    forget_folder(watch);
    if (watch->wake_fd >= 0)
        close(watch->wake_fd);
}

bool rp_folder_watch_arm(struct rp_folder_watch *watch, const char *folder)
{
    forget_folder(watch);
    watch->events_fd = open(folder, O_EVTONLY | O_DIRECTORY | O_CLOEXEC);
    return watch->events_fd >= 0 &&
           change(watch, (struct kevent){.ident = (uintptr_t)watch->events_fd,
                                         .filter = EVFILT_VNODE,
                                         .flags = EV_ADD | EV_CLEAR,
                                         .fflags = NOTE_WRITE});
}

bool rp_folder_watch_wait(struct rp_folder_watch *watch, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - rp_monotonic_ns();
    left_ns = RP_MIN(RP_MAX(left_ns, 0), INT32_MAX * RP_SECOND);
    struct timespec left = {left_ns / RP_SECOND, left_ns % RP_SECOND};
    struct kevent events[2];
    int count = kevent(watch->wake_fd, NULL, 0, events, RP_COUNT(events), &left);
    return count == 1 && events[0].filter == EVFILT_VNODE;
}

void rp_folder_watch_pause(struct rp_folder_watch *watch, int64_t deadline_ns)
{
    forget_folder(watch);
    rp_folder_watch_wait(watch, deadline_ns);
}

void rp_folder_watch_wake(struct rp_folder_watch *watch)
{
    change(watch, (struct kevent){.ident = WAKE_ID, .filter = EVFILT_USER, .fflags = NOTE_TRIGGER});
}
