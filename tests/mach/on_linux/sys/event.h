/* The kqueue of base/darwin/folder_watch.c, as an eventfd with inotify for one folder. */
#ifndef RP_TESTS_MACH_ON_LINUX_EVENT_H
#define RP_TESTS_MACH_ON_LINUX_EVENT_H

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { EVFILT_VNODE = -4, EVFILT_USER = -10, EV_ADD = 1, EV_CLEAR = 0x20 };
enum { NOTE_WRITE = 2, NOTE_TRIGGER = 0x1000000 };

struct kevent {
    uintptr_t ident;
    int16_t filter;
    uint16_t flags;
    uint32_t fflags;
};

/* By descriptor, with 0 for none. A queue has the inotify, and a folder has its queue. */
static struct {
    int inotify, queue;
} descriptors[1024];

#define kqueue() eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)

static inline int close_and_drop_events(int fd)
{
    int queue = descriptors[fd].queue;
    descriptors[fd].queue = 0;
    if (queue) {
        close(descriptors[queue].inotify);
        descriptors[queue].inotify = 0;
    }
    return close(fd);
}
#define close close_and_drop_events

static inline int apply_change(int queue, const struct kevent *change)
{
    if (change->filter == EVFILT_USER && change->fflags == NOTE_TRIGGER)
        return eventfd_write(queue, 1);
    /* Without EV_CLEAR, an event would be reported for ever. */
    if (change->flags != (EV_ADD | EV_CLEAR) || descriptors[queue].inotify)
        abort();
    if (change->filter == EVFILT_USER)
        return 0;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", (int)change->ident);
    int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        return -1;
    descriptors[change->ident].queue = queue;
    descriptors[queue].inotify = inotify;
    uint32_t mask = change->fflags == NOTE_WRITE ? IN_CREATE | IN_DELETE | IN_MOVE : 0;
    return inotify_add_watch(inotify, path, mask) < 0 ? -1 : 0;
}

static inline int kevent(int queue, const struct kevent *changes, int change_count,
                         struct kevent *events, int capacity, const struct timespec *timeout)
{
    if (change_count > 0)
        return apply_change(queue, changes);
    int inotify = descriptors[queue].inotify, count = 0;
    struct pollfd sources[] = {{inotify ? inotify : -1, POLLIN, 0}, {queue, POLLIN, 0}};
    if (ppoll(sources, 2, timeout, NULL) < 0)
        return -1;
    char bytes[4096];
    for (int i = 0; i < 2 && count < capacity; i++)
        if (sources[i].revents && read(sources[i].fd, bytes, sizeof bytes) > 0)
            events[count++] = (struct kevent){.filter = i == 0 ? EVFILT_VNODE : EVFILT_USER};
    return count;
}

#endif
