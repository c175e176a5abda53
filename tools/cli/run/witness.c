#include "tools/cli/run/witness.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/local_files.h"
#include "tools/witness/protocol.h"

#define ANSWER_TIMEOUT_MS 2000

void rp_witness_start(struct rp_witness *witness)
{
    *witness = (struct rp_witness){0};
    char path[PATH_MAX];
    int ends[2];
    if (rp_cli_locate(path, RP_WITNESS_PROGRAM, NULL) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
    char *arguments[] = {RP_WITNESS_PROGRAM, NULL}, *environment[] = {NULL};
    pid_t pid;
    if (posix_spawn(&pid, path, &actions, NULL, arguments, environment) == 0)
        *witness = (struct rp_witness){.pid = pid, .socket = ends[0]};
    else
        close(ends[0]);
    close(ends[1]);
    posix_spawn_file_actions_destroy(&actions);
}

void rp_witness_stop(struct rp_witness *witness)
{
    if (!witness->pid)
        return;
    close(witness->socket);
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}

static bool send_request(const struct rp_witness *witness, struct rp_witness_request request)
{
    /* SIGSTOP to the group stops it, and SIGCONT may then have come to us alone. */
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)witness->pid, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid)
        kill(witness->pid, SIGCONT);
    return send(witness->socket, &request, sizeof request, MSG_NOSIGNAL) == sizeof request;
}

bool rp_witness_saw(struct rp_witness *witness, const siginfo_t *signal)
{
    struct rp_witness_request request = {RP_WITNESS_ASK, signal->si_signo, signal->si_pid};
    struct pollfd answered = {.fd = witness->socket, .events = POLLIN};
    bool answer;
    if (witness->pid && send_request(witness, request) &&
        poll(&answered, 1, ANSWER_TIMEOUT_MS) == 1 &&
        recv(witness->socket, &answer, sizeof answer, 0) == sizeof answer)
        return answer;
    rp_witness_stop(witness);
    /* A guess: the terminal's keys go to the group, but its hang-up to the session's leader. */
    return signal->si_code == SI_KERNEL && signal->si_signo != SIGHUP;
}

void rp_witness_wake_with(struct rp_witness *witness, pid_t process)
{
    if (witness->pid)
        send_request(witness, (struct rp_witness_request){RP_WITNESS_WAKE, 0, process});
}
