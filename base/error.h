/*
 * A function that can fail returns 0 or a negative errno value, and explains it in an rp_error. Any
 * thread may use these, except that the sampler's must not call rp_fail_errno.
 */
#ifndef RP_BASE_ERROR_H
#define RP_BASE_ERROR_H

#include "base/macros.h"

struct rp_error {
    char message[512]; /* names the cause and, where there is one, the fix */
};

/* Sets the message, if error is not NULL. */
void rp_error_set(struct rp_error *error, const char *format, ...) RP_PRINTF(2, 3);

/* Sets the message and evaluates to code. */
#define rp_fail(error, code, ...) (rp_error_set(error, __VA_ARGS__), (code))

/* Sets the message, followed by errno's text. Returns -errno. */
int rp_fail_errno(struct rp_error *error, const char *format, ...) RP_PRINTF(2, 3);

#endif
