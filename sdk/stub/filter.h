/*
 * This decides whether the stub can go on under a seccomp filter, by running the filter for each of
 * its system calls. The wrappers of prctl and syscall ask, on the thread that is to install it.
 */
#ifndef RP_SDK_STUB_FILTER_H
#define RP_SDK_STUB_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

/*
 * Whether it allows every call whatever the arguments, or refuses with an error one that the stub
 * can do without. Any `count` instructions may be given.
 */
bool rp_filter_is_plain(const struct sock_filter *program, size_t count);

#endif
