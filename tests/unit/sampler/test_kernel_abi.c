/* The libraries have their own copy of some of the kernel's definitions, which must be exact. */
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/linux/futex.h"
#include "sampler/linux/perf_abi.h"

#define ASSERT_NUMBER(name) assert_int_equal(RP_##name, name)
#define ASSERT_FIELD(ours, theirs, field)                                                          \
    assert_int_equal(offsetof(struct ours, field), offsetof(struct theirs, field))
#define ASSERT_ATTRIBUTE(field) ASSERT_FIELD(rp_perf_attributes, perf_event_attr, field)
#define ASSERT_FLAG(ours, field)                                                                   \
    assert_int_equal(ours, flags_of(&(struct perf_event_attr){.field = 1}))

static void futexes(void **state)
{
    (void)state;
    ASSERT_NUMBER(FUTEX_WAIT);
    ASSERT_NUMBER(FUTEX_WAKE);
    ASSERT_NUMBER(FUTEX_LOCK_PI);
    ASSERT_NUMBER(FUTEX_WAIT_BITSET);
    ASSERT_NUMBER(FUTEX_PRIVATE_FLAG);
    ASSERT_NUMBER(FUTEX_CMD_MASK);
    ASSERT_NUMBER(FUTEX_WAITERS);
    ASSERT_NUMBER(FUTEX_TID_MASK);
}

static void numbers_of_perf(void **state)
{
    (void)state;
    ASSERT_NUMBER(PERF_TYPE_SOFTWARE);
    ASSERT_NUMBER(PERF_COUNT_SW_CPU_CLOCK);
    ASSERT_NUMBER(PERF_FLAG_FD_CLOEXEC);
    ASSERT_NUMBER(PERF_EVENT_IOC_PERIOD);
    ASSERT_NUMBER(PERF_SAMPLE_TID);
    ASSERT_NUMBER(PERF_SAMPLE_TIME);
    ASSERT_NUMBER(PERF_SAMPLE_REGS_USER);
    ASSERT_NUMBER(PERF_SAMPLE_STACK_USER);
    ASSERT_NUMBER(PERF_SAMPLE_REGS_ABI_64);
    ASSERT_NUMBER(PERF_RECORD_MMAP);
    ASSERT_NUMBER(PERF_RECORD_LOST);
    ASSERT_NUMBER(PERF_RECORD_COMM);
    ASSERT_NUMBER(PERF_RECORD_SAMPLE);
    ASSERT_NUMBER(PERF_RECORD_MISC_COMM_EXEC);
}

static uint64_t flags_of(const struct perf_event_attr *theirs)
{
    struct rp_perf_attributes ours;
    memcpy(&ours, theirs, sizeof ours);
    return ours.flags;
}

static void layouts_of_perf(void **state)
{
    (void)state;
    assert_int_equal(sizeof(struct rp_perf_attributes), PERF_ATTR_SIZE_VER3);
    ASSERT_ATTRIBUTE(size);
    ASSERT_ATTRIBUTE(config);
    ASSERT_ATTRIBUTE(sample_period);
    ASSERT_ATTRIBUTE(sample_type);
    ASSERT_ATTRIBUTE(wakeup_watermark);
    ASSERT_ATTRIBUTE(sample_regs_user);
    ASSERT_ATTRIBUTE(sample_stack_user);
    ASSERT_ATTRIBUTE(clockid);
    ASSERT_FLAG(RP_PERF_EXCLUDE_KERNEL, exclude_kernel);
    ASSERT_FLAG(RP_PERF_MMAP, mmap);
    ASSERT_FLAG(RP_PERF_COMM, comm);
    ASSERT_FLAG(RP_PERF_WATERMARK, watermark);
    ASSERT_FLAG(RP_PERF_SAMPLE_ID_ALL, sample_id_all);
    ASSERT_FLAG(RP_PERF_COMM_EXEC, comm_exec);
    ASSERT_FLAG(RP_PERF_USE_CLOCKID, use_clockid);
    ASSERT_FIELD(rp_perf_header, perf_event_header, misc);
    ASSERT_FIELD(rp_perf_header, perf_event_header, size);
    ASSERT_FIELD(rp_perf_page, perf_event_mmap_page, data_head);
    ASSERT_FIELD(rp_perf_page, perf_event_mmap_page, data_tail);
    ASSERT_FIELD(rp_perf_page, perf_event_mmap_page, data_offset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(futexes), cmocka_unit_test(numbers_of_perf),
                                       cmocka_unit_test(layouts_of_perf)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
