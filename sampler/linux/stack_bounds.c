#include "sampler/linux/stack_bounds.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/linux/syscall.h"
#include "base/macros.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/timer.h"

/* The kernel keeps other mappings at least 128 MiB away from the main stack. */
#define MAIN_STACK_REACH (64 * RP_MIB)
#define START_FRAMES_SIZE (2 * RP_KIB) /* libc's frames, and a sanitizer's, above ours */

static uint64_t main_bounds;
static _Atomic bool has_guarded_stack;

void rp_stack_bounds_prepare(void)
{
    /* The kernel's random bytes lie on that stack, above every frame. */
    uint64_t high = getauxval(AT_RANDOM);
    struct rlimit limit = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    main_bounds = rp_bounds_pack(high - RP_MIN(limit.rlim_cur, MAIN_STACK_REACH), high);
}

uint64_t rp_main_stack_bounds(void)
{
    return main_bounds;
}

uint64_t rp_stack_bounds_of_new_thread(size_t stack_size)
{
    uint64_t low = rp_libc_stack_bottom(stack_size), top = rp_libc_stack_top();
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    bool is_as_expected = low < here && here < top;
    return is_as_expected ? rp_bounds_pack(low, RP_MIN(top, here + START_FRAMES_SIZE))
                          : RP_BOUNDS_UNKNOWN;
}

void rp_stack_bounds_guard(uint64_t address)
{
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    uint64_t high =
        rp_bounds_hold(main_bounds, here) ? rp_bounds_high(main_bounds) : rp_libc_stack_top();
    if (here < address && address < high)
        has_guarded_stack = true;
}

bool rp_stack_bounds_are_trusted(void)
{
    return !has_guarded_stack;
}
