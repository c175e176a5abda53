/*
 * These functions read and change the registers that Linux gives a signal handler on x86-64. The
 * handler calls them, and the sampler's thread asks which registers hold a call's arguments.
 */
#ifndef RP_SAMPLER_LINUX_CONTEXT_H
#define RP_SAMPLER_LINUX_CONTEXT_H

#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "arch.h"
#include "base/linux/futex.h"

/* From this release on, a CPU timer fires on the way back to user space. */
#define RP_QUIET_TIMERS_MINOR_OF_LINUX_5 10
#define RP_THREAD_STORAGE_IS_ABOVE_DESCRIPTOR false
#define RP_CALL_INSTRUCTION 0x050f /* syscall */
#define RP_CALL_INSTRUCTION_SIZE 2

static inline void rp_context_registers(const ucontext_t *context, struct rp_registers *registers)
{
    static const uint8_t order[RP_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    registers->known = 0;
    for (unsigned i = 0; i < RP_REG_COUNT; i++)
        rp_register_set(registers, i, (uint64_t)context->uc_mcontext.gregs[order[i]]);
}

static inline uint64_t rp_context_stack_pointer(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

/* The DWARF number of the register that holds a system call's argument. */
static inline unsigned rp_context_argument_register(unsigned argument)
{
    static const uint8_t numbers[6] = {5, 4, 1, 10, 8, 9};
    return numbers[argument];
}

static inline uint64_t rp_context_program_counter(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
}

/* The number of the system call that it would make, and that call's arguments. */
static inline uint64_t rp_context_call(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RAX];
}

static inline uint64_t rp_context_argument(const ucontext_t *context, unsigned argument)
{
    static const uint8_t order[6] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return (uint64_t)context->uc_mcontext.gregs[order[argument]];
}

/* `syscall` leaves its own end in %rcx and the flags in %r11, except on a CPU that uses FRED. */
static inline bool rp_context_calls_leave_marks(void)
{
    long call = SYS_getpid, mark = 0;
    __asm__ volatile("syscall" : "+a"(call), "+c"(mark) : : "r11", "memory");
    return mark != 0;
}

/* Whether the kernel has wound back a system call that could have failed with EINTR instead. */
static inline bool rp_context_has_marks_of_restart(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RCX] != registers[REG_RIP] + RP_CALL_INSTRUCTION_SIZE ||
        registers[REG_R11] != registers[REG_EFL])
        return false;
    greg_t call = registers[REG_RAX], futex_command = registers[REG_RSI] & RP_FUTEX_CMD_MASK;
    if (call == SYS_futex)
        return futex_command == RP_FUTEX_WAIT || futex_command == RP_FUTEX_WAIT_BITSET;
    return call != SYS_clone && call != SYS_clone3 && call != SYS_fork && call != SYS_vfork &&
           call != SYS_execve && call != SYS_execveat;
}

/* Makes that call fail with EINTR instead. */
static inline void rp_context_interrupt_call(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RIP] += RP_CALL_INSTRUCTION_SIZE;
    context->uc_mcontext.gregs[REG_RAX] = -EINTR;
}

#endif
