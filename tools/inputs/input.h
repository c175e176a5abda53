/*
 * The one reader for every file that a user may name: a pprof, an outbox entry, a saved request, or
 * a profile in another format that import.h knows. The commands that take files call it, and so
 * does the local intake for what it has stored. It keeps no state, so any thread may call it.
 */
#ifndef RP_TOOLS_INPUTS_INPUT_H
#define RP_TOOLS_INPUTS_INPUT_H

#include "proto/profile.h"
#include "tools/inputs/body.h"
#include "transport/wire_event.h"

enum rp_input_kind { RP_INPUT_PPROF, RP_INPUT_ENTRY, RP_INPUT_REQUEST, RP_INPUT_IMPORTED };

/* It points into itself, so it must not be copied. */
struct rp_input {
    enum rp_input_kind kind;
    struct rp_bytes pprof;  /* bare protobuf, not yet parsed */
    struct rp_bytes stored; /* the same as the file or the upload holds it, compressed or not */
    /*
     * event.json and rum-mobile-events.json, not yet parsed, or empty. An entry's are as the
     * datadog protocol would send them. A pprof file and a Pyroscope request have neither.
     */
    struct rp_bytes event, rum_events;
    struct rp_entry entry;          /* of an entry */
    struct rp_http_request request; /* of a request */
    struct rp_body body;            /* of a request: its protocol, and every part */
    struct rp_buffer series_name;   /* of a Pyroscope request: SERVICE{KEY=VALUE,...} */
    /* What the above point into. */
    struct rp_buffer file, inflated_file, inflated_pprof;
    struct rp_wire_event translated;
};

/*
 * Fills a zeroed input; free it whatever the result. The path "-" is standard input. Messages name
 * the file. -EBADMSG: it is cut, damaged or foreign. -EFBIG: it is past a limit.
 */
int rp_input_read(struct rp_input *input, const char *path, struct rp_error *error);

/* The same, but it refuses the formats that would have to be imported, since no intake takes them.
 */
int rp_input_read_upload(struct rp_input *input, const char *path, struct rp_error *error);

/* As the last, for bytes that outlive the input. `name` is for messages. */
int rp_input_parse(struct rp_input *input, struct rp_bytes bytes, const char *name,
                   struct rp_error *error);
void rp_input_free(struct rp_input *input);

#endif
