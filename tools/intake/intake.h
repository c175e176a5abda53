/*
 * The local intake accepts uploads in every protocol, stores each one once, and shows them.
 * `rumprof intake` and `rumprof demo` call it on their main thread. It joins four folders: http/
 * and store/ know nothing of each other, upload/ takes uploads with both, and pages/ answers
 * the rest with all three.
 */
#ifndef RP_TOOLS_INTAKE_INTAKE_H
#define RP_TOOLS_INTAKE_INTAKE_H

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "tools/inputs/namer.h"
#include "tools/intake/http/paths.h"
#include "tools/intake/store/retention.h"
#include "tools/intake/upload/faults.h"

#define RP_INTAKE_DEFAULT_LISTEN "127.0.0.1:8127"

struct rp_intake_options {
    const char *listen;      /* HOST:PORT; port 0 picks a free one. NULL: the default */
    const char *data_folder; /* created when missing */
    struct rp_logger logger; /* a line for each upload, on the intake's threads */
    struct rp_faults faults;
    struct rp_retention retention;
    const char *key;           /* that every request needs, or NULL */
    const char *allowed_hosts; /* more names for the Host header, with commas between, or NULL */
    struct rp_namer *namer; /* for the page and for merges, or NULL. Uploads are stored as sent. */
};

struct rp_intake;

/* Serves on threads of its own, which block every signal, until it is stopped. */
int rp_intake_start(const struct rp_intake_options *options, struct rp_intake **intake,
                    struct rp_error *error);
void rp_intake_stop(struct rp_intake *intake);

/* "http://HOST:PORT", with the real port. Add RP_INTAKE_UPLOAD_PATH for an endpoint. */
const char *rp_intake_url(const struct rp_intake *intake);

/* An array with an object for each of the session's uploads, with its `id`. NULL on failure. */
json_t *rp_intake_list(struct rp_intake *intake, const char *session_id, struct rp_error *error);

/* Appends an upload's profile, plain or gzip. -ENOENT when there is no such id. */
int rp_intake_read_profile(struct rp_intake *intake, int64_t id, struct rp_buffer *pprof,
                           struct rp_error *error);

#endif
