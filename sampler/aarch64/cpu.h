/* These constants describe arm64 to the sampler. Each CPU has a header of this name. */
#ifndef RP_SAMPLER_CPU_H
#define RP_SAMPLER_CPU_H

/* DWARF's numbers: x0 to x30 come first. */
enum { RP_REG_FP = 29, RP_REG_LR = 30, RP_REG_SP = 31, RP_REG_PC = 32, RP_REG_COUNT = 33 };
#define RP_REGS_CALLEE_SAVED (UINT64_C(0x7ff) << 19)
#define RP_RED_ZONE 0 /* no saved register lies below the stack pointer */
#define RP_CPU_TAG "cpu_arch:arm64"

#endif
