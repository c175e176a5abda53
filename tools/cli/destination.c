#include "tools/cli/destination.h"

#include "sdk/service/in_app.h"

int rp_cli_resolve_destination(const struct rp_options *options, struct rp_destination *destination,
                               struct rp_error *error)
{
    struct rp_destination_options wanted = rp_service_destination_options(options);
    return rp_destination_resolve(&wanted, destination, error);
}
