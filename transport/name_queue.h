/*
 * Goes round a folder's names in order, in memory that does not grow with their number. The
 * uploader's thread keeps one, to go through the outbox.
 */
#ifndef RP_TRANSPORT_NAME_QUEUE_H
#define RP_TRANSPORT_NAME_QUEUE_H

#include "spool/files.h"

/* A zeroed one starts at the first name. */
struct rp_name_queue {
    rp_names names;
    size_t taken;
    bool listed_to_end;
    bool wrapped;
    char origin[NAME_MAX + 1], position[NAME_MAX + 1];
};

/* Begins a round that starts after `origin`, wraps, and ends with it. Also frees the memory. */
void rp_name_queue_restart(struct rp_name_queue *queue, const char *origin);

/* Returns 1 and lends the next name, 0 at the end of the round, or a negative errno value. */
int rp_name_queue_next(struct rp_name_queue *queue, const char *folder, const char **name,
                       struct rp_error *error);

#endif
