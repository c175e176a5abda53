/*
 * Public structs begin with their own size, so that old callers and new libraries work together.
 * The SDK's entry points copy them in and out with these functions, on the app's thread.
 */
#ifndef RP_BASE_SIZED_H
#define RP_BASE_SIZED_H

#include <stddef.h>

#include "base/error.h"

/*
 * Copies the caller's struct, which may be NULL, into our zeroed one. -EINVAL: its size is wrong.
 * -ENOTSUP: it is larger, and sets a field that we do not know; what we know is still copied.
 */
int rp_sized_read(void *ours, size_t our_size, const void *theirs, struct rp_error *error);

/* Copies ours into the caller's, keeping its size. -EINVAL: that size is wrong. */
int rp_sized_write(void *theirs, const void *ours, size_t our_size);

#endif
