/*
 * Tells what a file is by its first bytes. The readers of inputs and the local intake call it. It
 * keeps no state, so any thread may call it.
 */
#ifndef RP_TOOLS_INPUTS_SNIFF_H
#define RP_TOOLS_INPUTS_SNIFF_H

#include "spool/format/entry.h"

#define RP_SNIFF_SIZE (4 * RP_KIB) /* no more is looked at */

enum rp_sniffed { RP_SNIFFED_FOREIGN, RP_SNIFFED_PPROF, RP_SNIFFED_ENTRY, RP_SNIFFED_REQUEST };

/* Does not look inside a compressed file. */
enum rp_sniffed rp_sniff(struct rp_bytes start);

bool rp_sniff_is_text(struct rp_bytes start);

/* For a profile in a known format that nothing here reads: its name, and how to convert it. Else
 * NULL. */
const char *rp_sniff_unread_profile(struct rp_bytes start);

/* For a foreign file: "it is empty", "it is JSON" and the like. */
const char *rp_sniff_explain(struct rp_bytes start);

#endif
