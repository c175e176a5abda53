/* These constants describe x86-64 to the sampler. Each CPU has a header of this name. */
#ifndef RP_SAMPLER_CPU_H
#define RP_SAMPLER_CPU_H

/* DWARF's numbers. */
enum { RP_REG_FP = 6, RP_REG_SP = 7, RP_REG_PC = 16, RP_REG_COUNT = 17 };
#define RP_REGS_CALLEE_SAVED (1u << 3 | 1u << 6 | 15u << 12)
#define RP_RED_ZONE 128
#define RP_CPU_TAG "cpu_arch:amd64"

#endif
