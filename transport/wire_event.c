#include "transport/wire_event.h"

#include <errno.h>
#include <stdlib.h>

#include "base/encoding/json.h"
#include "transport/destination.h"

static int translate(struct rp_bytes event, enum rp_protocol protocol, const char *host_name,
                     struct rp_wire_event *wire, struct rp_error *error)
{
    struct rp_entry_event read = {.host_name = host_name};
    json_error_t problem;
    json_t *root;
    if (rp_json_parse(event.data, event.size, &root, &problem) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    int result = 0;
    errno = 0;
    if (!root ||
        json_unpack_ex(root, &problem, 0, "{s:I, s:I, s:o, s?s, s?s}", "start_ns", &read.start_ns,
                       "end_ns", &read.end_ns, "tags", &read.tags, "application_id",
                       &read.application_id, "session_id", &read.session_id) != 0) {
        result = errno == ENOMEM
                     ? rp_fail(error, -ENOMEM, "out of memory")
                     : rp_fail(error, -EBADMSG, "its event is malformed (%s)", problem.text);
    } else if (read.start_ns < 0 || read.end_ns < read.start_ns) {
        result = rp_fail(error, -EBADMSG, "its event has impossible times");
    } else {
        read.root = root;
        *wire =
            (struct rp_wire_event){.start_epoch_ns = read.start_ns, .end_epoch_ns = read.end_ns};
        rp_protocol_ops(protocol)->write_event(&read, wire);
        if (!wire->text) {
            rp_wire_event_free(wire);
            result = rp_fail(error, -ENOMEM, "out of memory");
        }
    }
    json_decref(root);
    return result;
}

int rp_event_translate(struct rp_bytes event, enum rp_protocol protocol, struct rp_wire_event *wire,
                       struct rp_error *error)
{
    return translate(event, protocol, "", wire, error);
}

int rp_event_translate_for(struct rp_bytes event, const struct rp_destination *destination,
                           struct rp_wire_event *wire, struct rp_error *error)
{
    return translate(event, destination->protocol, destination->host_name, wire, error);
}

void rp_wire_event_free(struct rp_wire_event *wire)
{
    free(wire->text);
    free(wire->rum_events);
    wire->text = wire->rum_events = NULL;
}
