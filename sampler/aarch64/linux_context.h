/*
 * These functions read and change the registers that Linux gives a signal handler on arm64. The
 * handler calls them, and the sampler's thread asks which registers hold a call's arguments.
 */
#ifndef RP_SAMPLER_LINUX_CONTEXT_H
#define RP_SAMPLER_LINUX_CONTEXT_H

#include <errno.h>
#include <ucontext.h>

#include "arch.h"
#include "base/a64.h"

/* From this release on, a CPU timer fires on the way back to user space. */
#define RP_QUIET_TIMERS_MINOR_OF_LINUX_5 16
#define RP_THREAD_STORAGE_IS_ABOVE_DESCRIPTOR true
#define RP_CALL_INSTRUCTION RP_A64_SVC
#define RP_CALL_INSTRUCTION_SIZE RP_A64_SIZE

static inline void rp_context_registers(const ucontext_t *context, struct rp_registers *registers)
{
    /* sp and pc follow x30, as they do in DWARF's numbers. */
    rp_arch_copy(registers->value, context->uc_mcontext.regs, sizeof registers->value);
    registers->known = (UINT64_C(1) << RP_REG_COUNT) - 1;
}

static inline uint64_t rp_context_stack_pointer(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

/* The DWARF number of the register that holds a system call's argument. */
static inline unsigned rp_context_argument_register(unsigned argument)
{
    return argument;
}

static inline uint64_t rp_context_program_counter(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

/* The number of the system call that it would make, and that call's arguments. */
static inline uint64_t rp_context_call(const ucontext_t *context)
{
    return context->uc_mcontext.regs[8];
}

static inline uint64_t rp_context_argument(const ucontext_t *context, unsigned argument)
{
    return context->uc_mcontext.regs[argument];
}

/* No register shows that the kernel has wound back a system call. */
static inline bool rp_context_calls_leave_marks(void)
{
    return false;
}

static inline bool rp_context_has_marks_of_restart(const ucontext_t *context)
{
    (void)context;
    return false;
}

/* Makes the call that it is at fail with EINTR instead. */
static inline void rp_context_interrupt_call(ucontext_t *context)
{
    context->uc_mcontext.pc += RP_CALL_INSTRUCTION_SIZE;
    context->uc_mcontext.regs[0] = (uint64_t)-EINTR;
}

#endif
