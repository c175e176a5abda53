/*
 * Stands in the process group of `rumprof run`, with every signal blocked.
 *
 * A signal does not say whether it was sent to one process, or to a whole group or cgroup that
 * holds the command too. If this process got it as well, it was the latter. This is a program of
 * its own so that `pkill rumprof` and `pidof rumprof` miss it.
 */
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/witness/protocol.h"

/* systemd and timeout(1) signal the main process first, and the others just after. */
#define GRACE_NS 20000000
#define WATCH_INTERVAL_MS 100

static bool received(int signal, pid_t sender)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    siginfo_t info;
    return sigtimedwait(&wanted, &info, &(struct timespec){.tv_nsec = GRACE_NS}) == signal &&
           info.si_pid == sender;
}

static bool is_stopped(pid_t process)
{
    char path[32], line[128] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE *file = fopen(path, "re");
    if (!file)
        return true; /* without /proc nothing is known: leave it to the shell */
    size_t size = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    const char *name_end = memrchr(line, ')', size);
    return name_end && name_end[1] && (name_end[2] == 'T' || name_end[2] == 't');
}

/* rumprof has stopped with the command, and cannot see the command alone continue or end. */
static void wake_when_continued(pid_t parent, pid_t command)
{
    struct pollfd next_request = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&next_request, 1, WATCH_INTERVAL_MS) == 0)
        if (!is_stopped(command))
            kill(parent, SIGCONT);
}

int main(void)
{
    pid_t parent = getppid();
    struct rp_witness_request request;
    while (read(STDIN_FILENO, &request, sizeof request) == sizeof request) {
        if (request.kind == RP_WITNESS_WAKE) {
            wake_when_continued(parent, request.process);
            continue;
        }
        bool answer = received(request.signal, request.process);
        if (write(STDIN_FILENO, &answer, sizeof answer) != sizeof answer)
            return 1;
    }
    return 0;
}
