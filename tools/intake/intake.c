#include "tools/intake/intake.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/intake/http/server.h"
#include "tools/intake/pages/api.h"
#include "tools/intake/store/queries.h"
#include "tools/intake/store/saved_request.h"
#include "tools/intake/upload/route.h"

struct rp_intake {
    struct rp_server server;
    struct rp_limiter limiter;
    struct rp_store *store;
    struct rp_upload_route uploads;
    struct rp_namer *namer;
};

static enum MHD_Result serve(void *context, struct rp_exchange *exchange)
{
    struct rp_intake *intake = context;
    return strcmp(exchange->method, "POST") == 0 && rp_is_upload_path(exchange->path)
               ? rp_serve_upload(&intake->uploads, exchange)
               : rp_serve_api(rp_store_reader(intake->store), &intake->limiter, intake->namer,
                              exchange);
}

static int open_store_and_serve(struct rp_intake *intake, const struct rp_intake_options *options,
                                int listener, struct rp_error *error)
{
    int result = rp_store_open(options->data_folder, options->retention, &options->logger,
                               &intake->store, error);
    if (result != 0)
        return result;
    if (!realpath(options->data_folder, intake->server.spill_folder))
        return rp_fail_errno(error, "cannot use the folder %s", options->data_folder);
    intake->uploads = (struct rp_upload_route){intake->store, &intake->limiter, options->logger,
                                               .faults = options->faults};
    return rp_server_start(&intake->server, listener, error);
}

int rp_intake_start(const struct rp_intake_options *options, struct rp_intake **intake,
                    struct rp_error *error)
{
    *intake = NULL;
    struct rp_intake *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    made->server = (struct rp_server){.handler = serve, .context = made, .logger = options->logger};
    made->namer = options->namer;
    const char *address = options->listen ? options->listen : RP_INTAKE_DEFAULT_LISTEN;
    int result = rp_limiter_init(&made->limiter, error);
    if (result == 0)
        result = rp_access_init(&made->server.access, address, options->allowed_hosts, options->key,
                                error);
    int listener = result == 0 ? rp_listener_open(address, made->server.url, error) : result;
    result = listener < 0 ? listener : open_store_and_serve(made, options, listener, error);
    if (result == 0) {
        *intake = made;
        return 0;
    }
    if (listener >= 0)
        close(listener);
    rp_intake_stop(made);
    return result;
}

void rp_intake_stop(struct rp_intake *intake)
{
    if (!intake)
        return;
    rp_limiter_cancel(&intake->limiter);
    rp_server_stop(&intake->server);
    rp_store_close(intake->store);
    rp_limiter_destroy(&intake->limiter);
    rp_access_free(&intake->server.access);
    free(intake);
}

const char *rp_intake_url(const struct rp_intake *intake)
{
    return intake->server.url;
}

json_t *rp_intake_list(struct rp_intake *intake, const char *session_id, struct rp_error *error)
{
    json_t *filter = json_pack("{s:s}", "session", session_id);
    rp_error_set(error, "out of memory");
    json_t *uploads =
        filter ? rp_query_selection(rp_store_reader(intake->store), filter, INT_MAX, error) : NULL;
    json_decref(filter);
    return uploads;
}

int rp_intake_read_profile(struct rp_intake *intake, int64_t id, struct rp_buffer *pprof,
                           struct rp_error *error)
{
    return rp_saved_request_read_profile(rp_store_reader(intake->store), id, pprof, error);
}
