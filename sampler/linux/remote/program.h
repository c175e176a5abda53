/*
 * These functions find the program of a process outside, its loader and its vDSO, from what the
 * kernel handed it at exec. Its address space calls them, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_PROGRAM_H
#define RP_SAMPLER_LINUX_REMOTE_PROGRAM_H

#include "sampler/linux/elf_image.h"

/* Addresses in the process, each 0 where there is no such thing. */
struct rp_program {
    struct rp_elf_image executable;
    uint64_t loader_base, vdso_base;
    uint64_t loader_state_slot; /* where the loader will put the address of its r_debug */
    bool is_still_to_come;      /* the loader was run as a command, and has not mapped it yet */
};

/* `folder` is /proc/PID. False for a 32-bit process, and for one that exec has not set up yet. */
bool rp_program_find(int folder, struct rp_memory *memory, struct rp_program *program);

#endif
