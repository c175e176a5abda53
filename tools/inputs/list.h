/*
 * Expands a command's operands, which may be folders, into the files that they stand for. The
 * commands that take several files call it on their main thread.
 */
#ifndef RP_TOOLS_INPUTS_LIST_H
#define RP_TOOLS_INPUTS_LIST_H

#include "spool/files.h"

/*
 * Fills a zeroed `paths`, for rp_input_read; free it with rp_names_free whatever the result.
 *
 * A folder stands for the profiles, entries and requests in it and below it, in name order. They
 * are known by name or by their first bytes, and the logger hears how many other files there were.
 * A pprof file is left out when a request beside it holds the same bytes. Only a folder
 * with none stands for its files in other formats, which are often exports of a profile beside
 * them. A folder without those either fails.
 */
int rp_inputs_list(char *const *operands, size_t count, rp_names *paths,
                   const struct rp_logger *logger, struct rp_error *error);

/* The same for rp_input_read_upload, without the other formats. */
int rp_inputs_list_uploads(char *const *operands, size_t count, rp_names *paths,
                           const struct rp_logger *logger, struct rp_error *error);

#endif
