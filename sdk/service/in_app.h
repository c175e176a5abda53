/*
 * Starts a service inside an app, from the public options and the environment.
 * rumprof_service_start calls it on the app's thread. The CLI shares the mapping from options to a
 * destination.
 */
#ifndef RP_SDK_SERVICE_IN_APP_H
#define RP_SDK_SERVICE_IN_APP_H

#include "rumprof_service.h"
#include "sdk/settings/options.h"
#include "service/service.h"
#include "transport/destination_options.h"

/* Copies `given` to the zeroed `app`, which must outlive the service. Logs why it failed. */
int rp_service_start_in_app(const struct rumprof_service_options *given,
                            struct rumprof_service_options *app, struct rp_service **service,
                            bool *uploads);

/* It points into `options`. */
struct rp_destination_options rp_service_destination_options(const struct rp_options *options);

#endif
