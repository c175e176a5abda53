/*
 * This saves the viewer's page and opens it in the user's browser. `rumprof view` and `rumprof
 * demo` call it on the main thread.
 */
#ifndef RP_TOOLS_CLI_PAGE_FILE_H
#define RP_TOOLS_CLI_PAGE_FILE_H

#include "tools/cli/output.h"
#include "tools/viewer/page.h"

int rp_cli_write_page(struct rp_page_data *data, struct rp_output *output, struct rp_error *error);

/* Prints a file's whole path. It is opened only for someone at a terminal with a display. */
void rp_cli_present_page(const struct rp_output *output, bool may_open);

#endif
