/*
 * A source is the file behind the defaults layer or the remote one. A source that is absent sets
 * no flag. One that is there but faulty gives its last good values, which the spool keeps, or else
 * switches off what it might have switched off. Hosts call this on the sampler's thread too, so
 * nothing here allocates. The service and the CLI only read.
 */
#ifndef RP_FLAGS_SOURCE_H
#define RP_FLAGS_SOURCE_H

#include "flags/remote.h"

/* In the spool. The service writes it, byte for byte as the signed document. */
#define RP_REMOTE_COPY ".last-good-remote"

enum rp_source_state {
    RP_SOURCE_ABSENT,
    RP_SOURCE_READ,
    RP_SOURCE_LAST_GOOD, /* these stand in for the file, or for a wrong value in it */
    RP_SOURCE_UNKNOWN,   /* there are none, so a switch or a percentage is held at zero */
};

/* As `status` prints it. */
const char *rp_source_state_name(enum rp_source_state state);

struct rp_flag_source {
    enum rp_layer layer;
    const char *path;
    const char *spool; /* empty while there is none */
    struct rp_remote_target target;
};

struct rp_source_reading {
    struct rp_flag_layer layer;
    enum rp_source_state state;
    int result; /* of reading the file itself */
};

/*
 * `last_good` are the values that the caller has seen itself, or NULL for the spool's. Logs each
 * fault with its effect, and a missing file only if it is the defaults plist.
 */
struct rp_source_reading rp_source_read(const struct rp_flag_source *source,
                                        const struct rp_flag_layer *last_good,
                                        const struct rp_logger *logger);

/* The spool's last good values. */
bool rp_source_recall(const struct rp_flag_source *source, struct rp_flag_layer *layer);

/* Makes these the last good values of a defaults plist. NULL forgets them. */
void rp_source_remember(const struct rp_flag_source *source, const struct rp_flag_layer *layer);

#endif
