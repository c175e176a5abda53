/*
 * In release 0.1.0, all the apps with one service name shared a default spool. What they left there
 * is unsorted: no service sends it and no denial deletes it until service/adoption.h has moved it
 * to its own app's spool. Each step is one rename, so a crash loses and doubles nothing. Hosts and
 * services call these, never on the sampler's thread.
 */
#ifndef RP_SPOOL_UNSORTED_H
#define RP_SPOOL_UNSORTED_H

#include "spool/owner.h"

/* Those that hold data. Entries come first, as a window's entry is written before it is deleted. */
#define RP_UNSORTED_FOLDERS 3
extern const char *const rp_unsorted_folders[RP_UNSORTED_FOLDERS];

/* Writes the folder, laid out as a spool, that may hold this spool's unsorted data. */
bool rp_unsorted_find(const char *spool, char folder[PATH_MAX]);

/*
 * Readies a spool for its first owner, and may be repeated. The service's plain spool has its data
 * moved out of reach. Any other takes over the remote flags and, with `takes_consent`, a refusal.
 */
int rp_unsorted_inherit(const char *spool, bool takes_consent, struct rp_error *error);

/* Moves a file or a batch between two folders, or deletes it if `to` is NULL. Fails as a claim. */
int rp_unsorted_move(const char *from, const char *name, const char *to, struct rp_error *error);

#endif
