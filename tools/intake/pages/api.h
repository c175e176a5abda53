/*
 * This is the handler of the page and the JSON API, whose routes docs/reference/intake.md lists.
 * intake.c calls it for each request but an upload, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_API_H
#define RP_TOOLS_INTAKE_PAGES_API_H

#include "tools/inputs/namer.h"
#include "tools/intake/http/exchange.h"
#include "tools/intake/http/limiter.h"
#include "tools/intake/store/database.h"

enum MHD_Result rp_serve_api(struct rp_database *database, struct rp_limiter *limiter,
                             struct rp_namer *namer, struct rp_exchange *exchange);

#endif
