/*
 * This decides how the observer keeps a host's file within its own reach and the exporter's,
 * without making anyone's `umount` fail. The cache of module files calls it, on the observer's
 * thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_HOLDING_H
#define RP_SAMPLER_LINUX_REMOTE_HOLDING_H

#include "sampler/linux/kept_file.h"

struct rp_holding {
    struct rp_kept_file kept;
    uint64_t copied_size;        /* of a whole copy, which is held in the file's place */
    uint64_t pinned_size;        /* of a host's memfd, whose memory lasts while it is held */
    struct rp_sys_status opened; /* of the file or that copy */
};

enum rp_hold {
    RP_HOLD_NEVER,
    RP_HOLD_IF_ROOM, /* its real path serves too, for now */
    RP_HOLD_NEEDED,
};

/*
 * For a holding that has the file's descriptor and status. Finds its real path, may exchange the
 * descriptor, and says whether to hold that. `folder` is the host's /proc/PID.
 */
enum rp_hold rp_holding_choose(struct rp_holding *holding, int folder);
bool rp_holding_has_room(enum rp_hold hold);
bool rp_holding_pins_too_much(const struct rp_holding *holding);
/* One of these follows the choice. */
void rp_holding_hold(struct rp_holding *holding);
void rp_holding_close(struct rp_holding *holding);
void rp_holding_free(struct rp_holding *holding);

/* Returns the held descriptor or a new one, or a negative number if the file has changed. */
int rp_holding_open(const struct rp_holding *holding);

/* Whether it keeps a deleted file's space from a disk that needs it. `total` adds up such files. */
bool rp_holding_is_burden(const struct rp_holding *holding, uint64_t *total);

#endif
