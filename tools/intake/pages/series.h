/*
 * This checks how an upload follows the others of its process, and finds gaps and overlaps. api.c
 * and page_data.c call it on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_SERIES_H
#define RP_TOOLS_INTAKE_PAGES_SERIES_H

#include "tools/intake/store/database.h"

/*
 * rp_query_upload, with series_findings added. They are not stored, since an upload that comes late
 * can fill a gap. Free the upload whatever the result.
 */
int rp_series_query_upload(struct rp_database *database, int64_t id, json_t **upload,
                           struct rp_error *error);

#endif
