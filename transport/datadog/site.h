/*
 * Knows Datadog's sites, and the address of each one's intakes. The datadog and rum protocols call
 * it when the user names no endpoint, on the thread that resolves the destination.
 */
#ifndef RP_TRANSPORT_DATADOG_SITE_H
#define RP_TRANSPORT_DATADOG_SITE_H

#include "transport/destination.h"

#define RP_SITE_PATH "/api/v2/profile"

enum rp_site_intake { RP_SITE_PROFILING, RP_SITE_RUM };

/* Sets the URL of that intake, and RUM's quota service unless one is set. The name is a site's
 * domain or short name, or empty for us1. */
int rp_site_set_url(struct rp_destination *destination, struct rp_trimmed name,
                    enum rp_site_intake intake, struct rp_error *error);

#endif
