/*
 * One file that `rumprof send` is to upload: checked, and described as an outbox entry would
 * describe it. send_list.c reads it and the sender uploads it, on the command's main thread.
 */
#ifndef RP_TOOLS_SEND_SEND_FILE_H
#define RP_TOOLS_SEND_SEND_FILE_H

#include <limits.h>

#include "sdk/settings/tags.h"
#include "tools/inputs/input.h"

struct rp_send_file_defaults {
    const rp_tags *tags; /* for a pprof file that has none */
    int64_t now_ns;      /* where a profile without any time ends */
};

struct rp_send_file {
    char path[PATH_MAX];
    struct rp_input input;
    struct rp_buffer event;   /* in the form of an entry's */
    int64_t start_ns, end_ns; /* around every time in it */
    bool is_rumprofs, took_default_tags;
};

/* Fills the zeroed `file`; free it whatever the result. Messages name the path. */
int rp_send_file_read(struct rp_send_file *file, const char *path,
                      const struct rp_send_file_defaults *defaults, struct rp_error *error);
void rp_send_file_free(struct rp_send_file *file);

#endif
