/*
 * A setting's text, without the blanks that a copied line or a file leaves around it. The code that
 * resolves a destination reads options and variables through it. It keeps no state, so any thread
 * may call it.
 */
#ifndef RP_TRANSPORT_TRIMMED_H
#define RP_TRANSPORT_TRIMMED_H

#include <stdbool.h>

struct rp_trimmed {
    const char *text; /* borrowed, and never NULL */
    int length;
};

/* `text` may be NULL. */
struct rp_trimmed rp_trim(const char *text);
/* Takes the variable's value when `text` is NULL or blank. */
struct rp_trimmed rp_trim_or_getenv(const char *text, const char *variable);

/* Ignores the case of letters. */
bool rp_trimmed_is(struct rp_trimmed value, const char *text);

#endif
