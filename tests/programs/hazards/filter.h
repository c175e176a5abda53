/* A seccomp filter that kills, for the hazard hosts. */
#ifndef RP_TESTS_PROGRAMS_HAZARDS_FILTER_H
#define RP_TESTS_PROGRAMS_HAZARDS_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "host.h"

#define MAX_CALLS 16

/* The listed calls get one verdict, and the rest the other. */
static inline void install_filter(const char *how, const unsigned *calls, size_t count,
                                  bool allows_them)
{
    struct sock_filter filter[MAX_CALLS + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    CHECK(count <= MAX_CALLS);
    for (size_t i = 0; i < count; i++)
        filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
    filter[count + 1 + allows_them] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    filter[count + 2 - allows_them] =
        (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    struct sock_fprog program = {count + 3, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (strcmp(how, "prctl") == 0)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) ==
              0);
}

#endif
