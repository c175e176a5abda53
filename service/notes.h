/*
 * notes.json, in which the spool keeps what recent profiles said about degraded mechanisms. The
 * service's thread stores it, and `rumprof status` and `rumprof flags` read it.
 */
#ifndef RP_SERVICE_NOTES_H
#define RP_SERVICE_NOTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define RP_NOTES_FILE "notes.json"

/* Plain data. A zeroed one is empty. Texts are UTF-8, but not safe for a terminal. */
struct rp_notes {
    char service[208]; /* of the last profile */
    size_t count;
    struct rp_note {
        char text[1024];
        int64_t seen_epoch_ns;
    } items[32];
};

/* With no room, the one seen longest ago goes. False when it hardly changes what was known. */
bool rp_notes_add(struct rp_notes *notes, const char *text, int64_t seen_epoch_ns);

/* Takes the service's name from a key:value tag. True when that changed it. */
bool rp_notes_take_tag(struct rp_notes *notes, const char *tag);

/* Adds what the spool holds. A missing or damaged file holds nothing. False: it is a newer one. */
bool rp_notes_read(struct rp_notes *notes, const char *spool);

/* Adds what the spool holds, and replaces that. */
int rp_notes_store(struct rp_notes *notes, const char *spool, struct rp_error *error);

#endif
