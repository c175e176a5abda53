/*
 * Sends the outbox's entries, oldest first, until one must wait, and deletes or sets aside each as
 * its answer demands. uploader.c calls it on the uploader's thread. Any thread may count the
 * waiting entries.
 */
#ifndef RP_TRANSPORT_OUTBOX_H
#define RP_TRANSPORT_OUTBOX_H

#include <stdatomic.h>

#include "base/log.h"
#include "transport/client.h"
#include "transport/datadog/quota_check.h"
#include "transport/name_queue.h"
#include "transport/upload_state.h"

#define RP_OUTBOX_CYCLE_ENTRIES 20

/* The app's function, which stands in for an intake. It runs on the uploader's thread. */
struct rp_upload_callback {
    /* True when it took the profile. Its arguments are lent. */
    bool (*function)(void *context, const struct rp_entry *entry,
                     const struct rp_wire_event *event);
    void *context;
};

enum { RP_ADMISSION_RELEASED, RP_ADMISSION_HELD, RP_ADMISSION_DEFERRED, RP_ADMISSION_DISCARDED };

/*
 * Sees each claimed entry before it is sent, on the uploader's thread. One that is held blocks the
 * rest, and one that is deferred only waits for the next pass.
 */
struct rp_admission_hook {
    /* Returns one of the above, or fails. It removes the file of an entry that it discards. */
    int (*function)(void *context, const char *path, const struct rp_entry *entry,
                    struct rp_error *error);
    void *context;
};

struct rp_outbox_counts {
    uint64_t uploaded, refused, set_aside;
};

/* The first seven are the caller's to set and to keep alive; the rest starts at zero. */
struct rp_outbox {
    const char *spool;
    struct rp_destination *destination;
    struct rp_client *client; /* NULL with an upload callback */
    struct rp_upload_callback upload_callback;
    struct rp_admission_hook admission;
    struct rp_logger logger;
    struct rp_buffer homes; /* from rp_homes_find */

    struct rp_quota_check quota_check; /* the caller may open it */
    atomic_bool halted;                /* from any thread: no request or callback begins after it */
    struct rp_outbox_counts counts;
    struct rp_upload_state state; /* its counts are those not stored yet */
    bool state_changed;
    struct rp_name_queue queue;
    /* Reused in a pass, or malloc would trim its heap after each entry and fault it in again. */
    struct rp_buffer contents;
    json_t *late_index; /* for rp_late_events_list, likewise for one pass */
    char last_failed[NAME_MAX + 1];
    char undeleted[NAME_MAX + 1]; /* the intake has it, and it must not be sent again */
    struct rp_error failure;      /* why entries wait; empty when none has to */
    struct rp_error refusal;      /* the last entry that the intake refused */
};

struct rp_outbox_result {
    enum rp_action action; /* RP_ACTION_DELETE when nothing failed */
    int64_t retry_after_ns;
    bool has_more;  /* the cycle was full */
    bool abandoned; /* by us, which says nothing about the intake */
    bool blocked;   /* abandoned for the app's consent or conditions, or held by the hook */
};

/* One cycle. After a full one, the next goes on where it stopped. */
struct rp_outbox_result rp_outbox_send(struct rp_outbox *outbox);

/* Frees the memory that a full cycle has left for the next. */
void rp_outbox_rest(struct rp_outbox *outbox);

uint64_t rp_outbox_count_waiting(const char *spool);

#endif
