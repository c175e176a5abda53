/*
 * This writes a request's head as it is stored: without secrets, and fit to be sent again. route.c
 * calls it on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_REDACTION_H
#define RP_TOOLS_INTAKE_UPLOAD_REDACTION_H

#include "tools/intake/http/exchange.h"

/* Appends the request line, the headers and the empty line. Chunks become a Content-Length. */
void rp_redact_head(const struct rp_exchange *exchange, struct rp_buffer *head);

#endif
