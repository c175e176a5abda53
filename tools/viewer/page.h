/*
 * The viewer's page is one HTML file that loads nothing from the network. `rumprof view` and
 * `rumprof demo` write it on the main thread, and the intake on a connection's thread. Its
 * Content-Security-Policy is in the page itself, so a server needs to add only `frame-ancestors`.
 */
#ifndef RP_TOOLS_VIEWER_PAGE_H
#define RP_TOOLS_VIEWER_PAGE_H

#include "tools/inputs/namer.h"
#include "tools/validate/validate.h"
#include "tools/viewer/sources.h"
#include "tools/why/why.h"

/* Browsers hold no string much longer than this. */
#define RP_PAGE_MAX_DATA_SIZE (400 * RP_MIB)

struct rp_page_upload {
    const char *name; /* for people: a file's path, or "upload 7" */
    struct rp_validation_input files;
    /*
     * As from rp_findings_json, or NULL to have them found here. Give them for a filtered part of
     * a series, in which windows would seem to be missing.
     */
    json_t *findings;
};

/* Takes the JSON piece by piece, so that it is never all in memory. */
struct rp_page_sink {
    int (*write)(void *context, const void *bytes, size_t size, struct rp_error *error);
    void *context;
};

/* What the page shows: the profiles, and the validator's findings on them. A zeroed one is empty.
 */
struct rp_page_data {
    struct rp_namer *namer;   /* may be set, and stays the caller's */
    struct rp_page_sink sink; /* may be set */
    struct rp_buffer json;    /* what the sink has not taken */
    size_t drained_size;
    RP_ARRAY(struct rp_validation) validations;
    json_t *stored_findings; /* for each upload, a list or null */
    struct rp_why why;       /* its table of functions serves the whole page */
    struct rp_page_sources sources;
};

void rp_page_data_free(struct rp_page_data *data);

/*
 * Keeps only a reference to the findings. -EBADMSG: it holds no valid profile, and the page will
 * say so. -EFBIG: the data is past RP_PAGE_MAX_DATA_SIZE, and takes no more.
 */
int rp_page_data_add(struct rp_page_data *data, const struct rp_page_upload *upload,
                     struct rp_error *error);

/*
 * Appends the JSON, which the live page asks the intake for, less its start if a sink has taken
 * that. Call this or the next once.
 */
int rp_page_data_write(struct rp_page_data *data, struct rp_buffer *out, struct rp_error *error);

/* Appends the page. With no data, it gets its lists and data from the intake that serves it. */
int rp_page_write(struct rp_page_data *data, struct rp_buffer *out, struct rp_error *error);

#endif
