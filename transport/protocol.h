/*
 * The table of upload protocols, and the operations that each one provides. The rest of the
 * transport and `rumprof send` know a protocol only through them, so a new protocol is one file and
 * one row. Everything here is constant, and any thread may use it.
 */
#ifndef RP_TRANSPORT_PROTOCOL_H
#define RP_TRANSPORT_PROTOCOL_H

#include "spool/format/entry.h"

/*
 * X(ID, name). transport/protocols/NAME.c defines rp_NAME_protocol, and --protocol takes the name.
 * A new row goes last: the row's number is part of the fingerprint that uploads.json stores.
 */
#define RP_PROTOCOLS(X)                                                                            \
    X(DATADOG, datadog)                                                                            \
    X(RUM, rum)                                                                                    \
    X(PYROSCOPE, pyroscope)

#define RP_PROTOCOL_ID(id, name) RP_PROTOCOL_##id,
enum rp_protocol { RP_PROTOCOLS(RP_PROTOCOL_ID) RP_PROTOCOL_COUNT };

/* The names with a bar between them, as a constant for --help. */
#define RP_PROTOCOL_CHOICE(id, name) "|" #name
#define RP_PROTOCOL_CHOICES (&RP_PROTOCOLS(RP_PROTOCOL_CHOICE)[1])

struct rp_attempt;
struct rp_destination;
struct rp_destination_options;
struct rp_entry_event;
struct rp_request;
struct rp_retry_rule;
struct rp_wire_event;

/* What `rumprof send` must know to turn a saved multipart request into one of this protocol. */
struct rp_multipart_form {
    const char *pprof_file;
    const char *ending; /* after the last boundary */
    bool needs_rum_events, has_request_id, names_runtime;
};

struct rp_protocol_ops {
    const char *path; /* of the URL, when the endpoint is a unix socket */
    /* If set, an endpoint that ends in `path` is taken for this product's, and needs --protocol. */
    const char *backend;
    /* Set for a body of event.json and its attachments. Only that suits an upload callback. */
    const struct rp_multipart_form *multipart;
    const char *content_type; /* of any other body */
    /* May be NULL. Rules for HTTP statuses, which come before the common ones in retry.c. */
    const struct rp_retry_rule *retry_rules;

    /* Sets the destination's URL, and its key if it takes one. Finding no address is a success. */
    int (*find_address)(const struct rp_destination_options *options,
                        struct rp_destination *destination, struct rp_error *error);
    /* Sets wire->text, which stays NULL without memory, and whatever else its requests need. */
    void (*write_event)(const struct rp_entry_event *event, struct rp_wire_event *wire);
    void (*write_body)(struct rp_buffer *body, const char *boundary,
                       const struct rp_wire_event *event, struct rp_bytes pprof);

    /* The rest may be NULL. */
    void (*write_query)(struct rp_buffer *query, const struct rp_wire_event *event,
                        const struct rp_attempt *attempt);
    void (*add_headers)(struct rp_request *request, const struct rp_destination *destination,
                        const struct rp_attempt *attempt);
    /*
     * Fills zeroed `parts` with one profile for each request, at least one and the same every time.
     * The first `old_count` are those of 0.1.0, which has sent them. -EBADMSG: the profile can
     * never be sent.
     */
    int (*split)(struct rp_bytes pprof, size_t old_count, rp_buffers *parts,
                 struct rp_error *error);
};

#define RP_PROTOCOL_DECLARE(id, name) extern const struct rp_protocol_ops rp_##name##_protocol;
RP_PROTOCOLS(RP_PROTOCOL_DECLARE)

const struct rp_protocol_ops *rp_protocol_ops(enum rp_protocol protocol);
const char *rp_protocol_name(enum rp_protocol protocol);

struct rp_protocol_list {
    char text[sizeof RP_PROTOCOLS(RP_PROTOCOL_CHOICE) + sizeof " or " * RP_PROTOCOL_COUNT];
};

/* The names as a message lists them: "a, b or c". */
struct rp_protocol_list rp_protocol_list(bool only_multipart);

#endif
