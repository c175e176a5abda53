/*
 * This changes the flags in a plist, and keeps whatever else is in it. Only `rumprof flags` calls
 * it: binary plists need libplist, which no library of rumprof links.
 */
#ifndef RP_FLAGS_EDIT_EDIT_H
#define RP_FLAGS_EDIT_EDIT_H

#include "flags/edit/splice.h"

/*
 * Fills the zeroed `edited` with the plist, changed, in its own format. XML keeps every byte that
 * is not part of a changed entry. NULL `bytes` begins a new XML plist. A damaged one is refused.
 */
int rp_flag_plist_edit(const void *bytes, size_t size, const char *name,
                       const struct rp_flag_changes *changes, struct rp_buffer *edited,
                       struct rp_error *error);

#endif
