/*
 * This checks how each upload follows the others of its process, and finds gaps and overlaps. A
 * late upload can fill a gap, so these findings are not stored: the connection for queries keeps
 * them in memory, in the table `series_findings`. api.c brings that up to date on a connection's
 * thread.
 */
#ifndef RP_TOOLS_INTAKE_STORE_SERIES_H
#define RP_TOOLS_INTAKE_STORE_SERIES_H

#include "tools/intake/store/database.h"

/* Gives a connection the empty table, which the queries need. */
int rp_series_attach(struct rp_database *database, struct rp_error *error);

/* Checks each process again that has gained or lost an upload since the last call. */
int rp_series_refresh(struct rp_database *database, struct rp_error *error);

#endif
