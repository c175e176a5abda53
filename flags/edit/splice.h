/*
 * This changes entries in an XML plist's text, since libplist would drop its comments and layout.
 * rp_flag_plist_edit calls it. It allocates, so it never runs on the sampler's thread.
 */
#ifndef RP_FLAGS_EDIT_SPLICE_H
#define RP_FLAGS_EDIT_SPLICE_H

#include "flags/plist.h"

struct rp_flag_changes {
    struct rp_flag_layer set;
    bool is_removed[RP_FLAG_COUNT];
};

/* The plist must be sound. Only memory can run out, which marks `edited` as failed. */
void rp_plist_splice_xml(const uint8_t *bytes, size_t size, const struct rp_flag_changes *changes,
                         struct rp_buffer *edited);

#endif
