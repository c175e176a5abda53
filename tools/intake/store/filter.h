/*
 * A filter picks uploads. It is a JSON object, whose members are also the parameters of its SQL
 * condition. pages/api.c builds it and queries.c applies it, both on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_STORE_FILTER_H
#define RP_TOOLS_INTAKE_STORE_FILTER_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define RP_DEFAULT_PAGE_SIZE 100
#define RP_MAX_PAGE_SIZE 1000

/*
 * Checks one argument, whose text has `size` bytes, and adds it as a member: from, until, after,
 * before and limit are numbers, type, tag and upload are arrays, and the rest is text. Only a
 * `paged` filter may have after, before, limit and order. -EINVAL names what is wrong.
 */
int rp_filter_add(json_t *filter, bool paged, const char *name, const char *text, size_t size,
                  struct rp_error *error);

/* Appends the SQL condition on a row of `uploads`, with the filter's members as its parameters. */
void rp_filter_append_condition(const json_t *filter, struct rp_buffer *sql);

#endif
