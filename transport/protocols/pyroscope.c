/* Pyroscope's /ingest: the body is a bare pprof, and the query holds the tags and the times. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "transport/destination_options.h"
#include "transport/pyroscope.h"
#include "transport/request.h"
#include "transport/retry.h"

#define PATH "/ingest"
#define MAX_AGE_NS (3600 * RP_SECOND)

static const struct rp_retry_rule retry_rules[] = {
    /* Pyroscope has one status for a bad profile, an old one and a fault of its own. */
    {422, 422, RP_ACTION_EXPIRE,
     "Pyroscope takes no profile older than an hour, unless its reject_older_than is raised",
     MAX_AGE_NS},
    {422, 422, RP_ACTION_RETRY, .advice = "see Pyroscope's log, and check this machine's clock"},
    {401, 401, RP_ACTION_AWAIT_FIX,
     .advice = "check " RP_BASIC_AUTH_VARIABLE ", and X-Scope-OrgID in " RP_HEADERS_VARIABLE},
    {403, 403, RP_ACTION_AWAIT_FIX, .advice = "check " RP_BASIC_AUTH_VARIABLE},
    {404, 405, RP_ACTION_AWAIT_FIX, .advice = RP_URL_ADVICE ", which ends in " PATH},
    {0},
};

static int find_address(const struct rp_destination_options *options,
                        struct rp_destination *destination, struct rp_error *error)
{
    struct rp_trimmed endpoint = rp_trim(options->endpoint);
    if (endpoint.length == 0)
        return rp_fail(
            error, -EINVAL,
            "the pyroscope protocol needs an endpoint, such as http://localhost:4040" PATH);
    int result = rp_destination_set_url(destination, endpoint, "", "the endpoint", error);
    if (result != 0 || destination->socket_path[0])
        return result;
    /* The web page at the root could answer 200 and store nothing. */
    const char *path = strchr(strchr(destination->label, ':') + strlen("://"), '/');
    if (path && strcmp(path, "/") == 0)
        return rp_fail(error, -EINVAL, "the endpoint must be the whole URL, as in %singest",
                       destination->label);
    return 0;
}

static void write_event(const struct rp_entry_event *event, struct rp_wire_event *wire)
{
    struct rp_buffer name = {0};
    rp_pyroscope_write_name(event->tags, &name);
    if (name.failed)
        rp_buffer_free(&name);
    wire->text = name.data;
}

static void write_body(struct rp_buffer *body, const char *boundary,
                       const struct rp_wire_event *event, struct rp_bytes pprof)
{
    (void)boundary, (void)event;
    rp_buffer_append(body, pprof.data, pprof.size);
}

static void write_query(struct rp_buffer *query, const struct rp_wire_event *event,
                        const struct rp_attempt *attempt)
{
    (void)attempt;
    rp_buffer_printf(query, "name=");
    rp_url_append_escaped(query, event->text);
    /* The number of digits tells the unit. */
    rp_buffer_printf(query,
                     "&from=%019" PRId64 "&until=%019" PRId64 "&format=pprof&spyName=rumprof",
                     event->start_epoch_ns, event->end_epoch_ns);
}

const struct rp_protocol_ops rp_pyroscope_protocol = {
    .path = PATH,
    .backend = "Pyroscope",
    .content_type = "application/octet-stream",
    .retry_rules = retry_rules,
    .find_address = find_address,
    .write_event = write_event,
    .write_body = write_body,
    .write_query = write_query,
    .split = rp_pyroscope_convert,
};
