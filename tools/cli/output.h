/*
 * The file or stream that a command's result goes to. `rumprof run`, `view` and `demo` open it
 * before their work, so that a bad path fails early, and write it afterwards, on the main thread.
 */
#ifndef RP_TOOLS_CLI_OUTPUT_H
#define RP_TOOLS_CLI_OUTPUT_H

#include <limits.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed one is no output. */
struct rp_output {
    enum {
        RP_OUTPUT_NONE,
        RP_OUTPUT_FILE,     /* replaced in one step */
        RP_OUTPUT_NEW_FILE, /* named by us, and never in place of another */
        RP_OUTPUT_STREAM,   /* a pipe, a device or an open descriptor */
    } kind;
    char name[PATH_MAX]; /* for the user */
    char path[PATH_MAX]; /* past any symbolic links */
    const char *text;    /* what it is for, such as "page", unless that is a profile */
    int stream;
};

/* Neither creates or changes the file. `what` is NULL for a profile. */
int rp_output_open(struct rp_output *output, const char *name, const char *what,
                   struct rp_error *error);
int rp_output_open_new(struct rp_output *output, const char *folder, const char *service,
                       struct rp_error *error);

int rp_output_write(struct rp_output *output, const struct rp_buffer *contents,
                    struct rp_error *error);
void rp_output_close(struct rp_output *output);

#endif
