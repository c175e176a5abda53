/* glibc's loader runs an ifunc resolver as it relocates, which is before any constructor. */
#include "sampler/linux/early_time.h"
#include "sampler/linux/libc.h"

static void do_nothing(void)
{
}

__attribute__((used)) static void (*resolve(void))(void)
{
    rp_early_time_read_clocks();
    return do_nothing;
}

static void be_resolved(void) __attribute__((ifunc("resolve")));

void rp_libc_keep_load_hook(void)
{
    be_resolved();
}
