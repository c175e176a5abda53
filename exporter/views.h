/*
 * This finds the RUM view that was current during each slice of time. The exporter calls it after
 * accounting, on the thread that exports a window.
 */
#ifndef RP_EXPORTER_VIEWS_H
#define RP_EXPORTER_VIEWS_H

#include "exporter/accounting.h"

/* How many slices a window may gain by having its waits cut at each view. */
#define RP_MAX_VIEW_CUTS 100000

/*
 * Sets each slice's view, and cuts waits where it changed. Totals and the order are kept. Past the
 * limit, the waits that cross the most views stay whole and get none. Returns how many did, or
 * -ENOMEM.
 */
int rp_assign_views(const struct rp_window *window, rp_slices *slices);

#endif
