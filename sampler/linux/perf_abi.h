/*
 * The part of perf's interface that perf_event.c uses, so that the libraries build without Linux's
 * own headers. tests/unit/sampler/test_kernel_abi.c holds it to them.
 */
#ifndef RP_SAMPLER_LINUX_PERF_ABI_H
#define RP_SAMPLER_LINUX_PERF_ABI_H

#include <stdint.h>

enum {
    RP_PERF_TYPE_SOFTWARE = 1,
    RP_PERF_COUNT_SW_CPU_CLOCK = 0,
    RP_PERF_FLAG_FD_CLOEXEC = 8,
    RP_PERF_EVENT_IOC_PERIOD = 0x40082404,
    RP_PERF_SAMPLE_TID = 1 << 1,
    RP_PERF_SAMPLE_TIME = 1 << 2,
    RP_PERF_SAMPLE_REGS_USER = 1 << 12,
    RP_PERF_SAMPLE_STACK_USER = 1 << 13,
    RP_PERF_SAMPLE_REGS_ABI_64 = 2,
    RP_PERF_RECORD_MMAP = 1,
    RP_PERF_RECORD_LOST = 2,
    RP_PERF_RECORD_COMM = 3,
    RP_PERF_RECORD_SAMPLE = 9,
    RP_PERF_RECORD_MISC_COMM_EXEC = 1 << 13,
};

/* The bits of `flags`. */
enum {
    RP_PERF_EXCLUDE_KERNEL = 1 << 5,
    RP_PERF_MMAP = 1 << 8,
    RP_PERF_COMM = 1 << 9,
    RP_PERF_WATERMARK = 1 << 14,
    RP_PERF_SAMPLE_ID_ALL = 1 << 18,
    RP_PERF_COMM_EXEC = 1 << 24,
    RP_PERF_USE_CLOCKID = 1 << 25,
};

struct rp_perf_attributes {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format, flags;
    uint32_t wakeup_watermark, bp_type;
    uint64_t config1, config2, branch_sample_type, sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clockid;
};

struct rp_perf_header {
    uint32_t type;
    uint16_t misc, size;
};

/* The first page of a ring. */
struct rp_perf_page {
    uint8_t unused[1024];
    uint64_t data_head, data_tail, data_offset;
};

#endif
