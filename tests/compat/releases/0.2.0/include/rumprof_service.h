/*
 * librumprof-service: exports the windows in a spool and uploads them, on threads of its own.
 * docs/reference/service.md describes it.
 *
 * Its threads block every signal, and profiles count them as the profiler's share. Each function
 * returns 0 or a negative errno value that rumprof_strerror explains, and may be called from any
 * thread, but not from a signal handler or from one of the callbacks below.
 *
 * It obeys the consent and the conditions that apps have set on the spool. While consent is pending
 * or a condition holds, it sends nothing and keeps all. While consent is denied, it sends nothing
 * and deletes all. It goes on by itself within about a second of a change.
 *
 * An app may exit without stopping it. Exit abandons the upload in progress and waits for neither
 * the network nor the upload callback. A log callback that blocks delays it by 2 s at most. What is
 * unsent stays in the spool, and the next service begins with it.
 */
#ifndef RUMPROF_SERVICE_H
#define RUMPROF_SERVICE_H

#include "rumprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One finished profile, as the parts of a multipart request. Later releases may add fields. */
struct rumprof_upload {
    size_t size;                 /* sizeof(struct rumprof_upload) in the library */
    const char *idempotency_key; /* in hex; the same whenever this profile is offered */
    const char *event;           /* event.json, in the protocol's form */
    const char *rum_events;      /* rum-mobile-events.json; NULL when the event does not list it */
    const char *pprof_name;      /* the name under which the event lists the profile */
    const void *pprof;           /* gzip */
    size_t pprof_size;
    int64_t start_epoch_ns, end_epoch_ns; /* with the server time offset */
};

/* Other values are kept for later releases. This one takes them for LATER. */
enum rumprof_upload_result {
    RUMPROF_UPLOAD_LATER = 0, /* keep it, and offer it again after a back-off */
    RUMPROF_UPLOAD_TAKEN = 1, /* delete it from the spool */
};

/*
 * Zero the struct and set its size. A field left at zero takes its variable, then its default.
 * Strings are copied. A destination that is set here gets only the credentials that are set here,
 * and those go nowhere else; docs/reference/sdk.md has the rules for the environment.
 */
struct rumprof_service_options {
    size_t size;                   /* sizeof(struct rumprof_service_options) */
    const char *spool;             /* RUMPROF_SPOOL; the app's own, as for rumprof_enable */
    const char *service;           /* RUMPROF_SERVICE, DD_SERVICE; the program's name */
    const char *endpoint;          /* RUMPROF_ENDPOINT: the whole URL */
    const char *protocol;          /* RUMPROF_PROTOCOL: "datadog", "rum" or "pyroscope" */
    const char *api_key;           /* DD_API_KEY */
    const char *client_token;      /* DD_CLIENT_TOKEN */
    const char *api_key_file;      /* RUMPROF_API_KEY_FILE: read again after a failure */
    const char *client_token_file; /* RUMPROF_CLIENT_TOKEN_FILE: likewise */
    const char *site;              /* DD_SITE */
    const char *ca_file;           /* RUMPROF_CA_FILE: certificates to trust for HTTPS */
    uint64_t spool_size;           /* RUMPROF_SPOOL_SIZE, in bytes; the spool's last, or 512 MiB */
    double upload_timeout_seconds; /* RUMPROF_UPLOAD_TIMEOUT: how long one may stand still; 30 */
    double retry_delay_seconds;    /* RUMPROF_RETRY_DELAY: the scale of the back-off; 1 */
    enum rumprof_switch allow_unencrypted_secrets; /* RUMPROF_ALLOW_UNENCRYPTED_SECRETS; off */
    enum rumprof_switch debuginfod;                /* RUMPROF_DEBUGINFOD; off */

    /*
     * Explains every failure. It runs on any thread, on two at once, and until rumprof_service_stop
     * returns. The message is lent, and may quote the names of files.
     */
    void (*log)(void *context, enum rumprof_log_level level, const char *message);
    void *log_context;

    /*
     * For an SDK with its own uploader: gets each profile, oldest first, and rumprof sends nothing.
     * `endpoint` must then be NULL, and the protocol "rum", the default, or "datadog".
     *
     * It runs on the service's upload thread, one call at a time, and only while consent and
     * conditions allow. It may block. All that it is given is lent until it returns. If the process
     * ends before that, the next service offers the profile again. A thread that it starts should
     * name itself, or its time counts as the profiler's.
     */
    enum rumprof_upload_result (*upload)(void *context, const struct rumprof_upload *upload);
    void *upload_context;

    /*
     * Signed flags, fetched only while consent and conditions allow. Call rumprof_enable first: a
     * spool that has never been told of consent forbids nothing. Until a document has been
     * verified, profiles are held; it then releases or discards them. Flush and stop wait for it.
     */
    const char *flags_url;         /* RUMPROF_FLAGS_URL: the document that `flags sign` wrote */
    const char *flags_key_file;    /* RUMPROF_FLAGS_KEY: its public keys; read at each fetch */
    double flags_interval_seconds; /* RUMPROF_FLAGS_INTERVAL: the most between two fetches; 60 */

    uint64_t spool_age_seconds; /* RUMPROF_SPOOL_AGE: the longest wait; its last, or 30 days */

    const char *application_id; /* needed only before rumprof_enable, or in another process */
    const char *basic_auth;     /* RUMPROF_BASIC_AUTH: "USER:PASSWORD" */
    const char *headers;        /* RUMPROF_HEADERS: "NAME=VALUE,NAME=VALUE" */

    /*
     * RUMPROF_QUOTA_URL: Datadog's quota service, which gets the client token and each RUM
     * session's id. By default it is the site's, and with an endpoint there is none. The field
     * serves a destination that is set here, and the variable any other.
     */
    const char *quota_url;
};

struct rumprof_service;

/*
 * Starts a service, which at once takes up what earlier launches left. It prepares the spool, but
 * does not wait for the network. `options` may be NULL. With no destination and no upload callback,
 * windows are exported and nothing is sent. On failure *service is NULL, and the log says why.
 *   -EINVAL    a bad option
 *   -EBUSY     several copies of librumprof have options as text, and none is enabled
 *   -ENOTSUP   an option of a later release is set, or an address in a build without libcurl
 *   another    the spool or a file cannot be used, or a thread could not be started
 */
int rumprof_service_start(const struct rumprof_service_options *options,
                          struct rumprof_service **service);

/*
 * Waits until every sealed window has been exported and uploaded. Call rumprof_flush first to
 * include the current one, or a change of consent that was just made.
 *   -ETIMEDOUT  some remain, and the service goes on trying
 *   -ECANCELED  at once: consent or a condition forbids uploads, and the log says which
 *   -ECHILD     the caller is a forked child, which has no service
 *   -EINVAL     `service` is NULL
 */
int rumprof_service_flush(struct rumprof_service *service, int timeout_ms);

/*
 * Makes a last attempt and frees the service, which nothing may use during or after this call. It
 * passes the timeout only to complete an export or a callback that has begun.
 *   -ETIMEDOUT  something stays in the spool for the next service
 *   -ECANCELED  the same, because consent or a condition forbids uploads
 *   -ECHILD, -EINVAL  as for flush; nothing was done
 */
int rumprof_service_stop(struct rumprof_service *service, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
