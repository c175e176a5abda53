/*
 * The names of a spool's folders and files, which docs/reference/formats.md describes. Hosts,
 * services and tools all read them from here. The two functions are safe on any thread.
 */
#ifndef RP_SPOOL_FORMAT_LAYOUT_H
#define RP_SPOOL_FORMAT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define RP_PENDING_FOLDER "pending"         /* windows that may not be sent, or not yet */
#define RP_WINDOWS_FOLDER "windows"         /* windows that are open, or wait to be exported */
#define RP_OUTBOX_FOLDER "outbox"           /* entries that wait to be uploaded */
#define RP_ASIDE_FOLDER "aside"             /* damaged, foreign and refused files */
#define RP_LATE_EVENTS_FOLDER "late-events" /* RUM events for windows that were sealed */
#define RP_RUNS_FOLDER "runs"               /* a locked file for each `rumprof run` in progress */

#define RP_CONSENT_FILE "consent"
/* Once a denial has removed it, the app's unsorted data is deleted instead of adopted. */
#define RP_INHERITS_FILE "inherits"
/* A service that was meant to keep running has served this spool, so its absence is a fault. */
#define RP_SERVED_FILE ".served"
#define RP_LAUNCH_PLIST "app.plist"
/* The signed flags. No sweep or purge removes it: it holds a kill switch and the replay guard. */
#define RP_REMOTE_PLIST "remote.plist"

#define RP_WINDOW_OPEN_SUFFIX ".open"
#define RP_WINDOW_SEALED_SUFFIX ".window"
#define RP_BATCH_SUFFIX ".batch"
#define RP_BATCH_DONE_SUFFIX ".done"

bool rp_name_ends_with(const char *name, const char *suffix);

/* The 19 digits that start the name of a window, a batch or an entry. False if there are none. */
bool rp_name_time(const char *name, int64_t *epoch_ns);

#endif
