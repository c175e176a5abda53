/*
 * This turns stored uploads into the data that the viewer's page draws. api.c calls it for
 * page.json, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_PAGE_DATA_H
#define RP_TOOLS_INTAKE_PAGES_PAGE_DATA_H

#include "tools/intake/store/database.h"
#include "tools/viewer/page.h"

/*
 * `selection` is rp_query_selection's. The sink gets the JSON, but for its end, which is appended
 * to `out`. -EFBIG: it is too much for a page.
 */
int rp_page_data_of_uploads(struct rp_database *database, struct rp_namer *namer,
                            const json_t *selection, struct rp_page_sink sink,
                            struct rp_buffer *out, struct rp_error *error);

#endif
