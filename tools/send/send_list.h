/*
 * All the files of one `rumprof send`, which are checked before any is sent. The command calls it
 * on its main thread.
 */
#ifndef RP_TOOLS_SEND_SEND_LIST_H
#define RP_TOOLS_SEND_SEND_LIST_H

#include "spool/files.h"
#include "tools/send/send_file.h"

struct rp_slot {
    int64_t start_ns, end_ns; /* since the epoch, as the upload has them; 0 <= start <= end */
    size_t upload;            /* among the paths */
    int64_t shift_s;
};

struct rp_send_list {
    struct rp_send_file_defaults defaults; /* the caller sets these */
    rp_names paths;
    struct rp_slot *slots;      /* one for each path, the oldest first */
    int64_t round_s;            /* how much earlier another round must be */
    size_t untagged_count;      /* of the files that took the default tags */
    struct rp_send_file **kept; /* by path: those that cannot be read twice, such as a pipe */
    struct rp_send_file *last;
    size_t last_upload;
};

/* The logger hears of each file that cannot be sent. Free the list whatever the result. */
int rp_send_list_open(struct rp_send_list *list, char *const *operands, size_t count,
                      const struct rp_logger *logger, struct rp_error *error);

/* A slot's file, valid until the next call. Only one file at a time is in memory. */
int rp_send_list_get(struct rp_send_list *list, size_t upload, const struct rp_send_file **file,
                     struct rp_error *error);
void rp_send_list_free(struct rp_send_list *list);

#endif
