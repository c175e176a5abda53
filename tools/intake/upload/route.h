/*
 * This is the handler of uploads. It parses, stores and answers one, or injects a fault in its
 * place. intake.c calls it for each POST, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_ROUTE_H
#define RP_TOOLS_INTAKE_UPLOAD_ROUTE_H

#include <stdatomic.h>

#include "tools/intake/http/exchange.h"
#include "tools/intake/http/limiter.h"
#include "tools/intake/store/store.h"
#include "tools/intake/upload/faults.h"

struct rp_upload_route {
    struct rp_store *store;
    struct rp_limiter *limiter;
    struct rp_logger logger;
    struct rp_faults faults;
    atomic_uint_least64_t request_count;
};

enum MHD_Result rp_serve_upload(struct rp_upload_route *route, struct rp_exchange *exchange);

#endif
