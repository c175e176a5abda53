/*
 * A symbolizer gives the functions, files and lines at the addresses of one module, whatever its
 * kind of file (see binary.h), and remembers what it found. exporter/stacks.c gets one from the
 * cache and calls it, on the thread that exports a window.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_SYMBOLIZER_H
#define RP_EXPORTER_SYMBOLIZER_SYMBOLIZER_H

#include "exporter/symbolizer/binary.h"
#include "proto/profile.h"

struct rp_symbolizer;

/* NULL only when memory ran out. */
struct rp_symbolizer *rp_symbolizer_open(const struct rp_module_record *record, uint64_t process_id,
                                         const struct rp_debug_search *search);
void rp_symbolizer_close(struct rp_symbolizer *symbolizer);

const struct rp_binary *rp_symbolizer_binary(const struct rp_symbolizer *symbolizer);

/* True once memory has run out in it; it is then of no more use. */
bool rp_symbolizer_failed(const struct rp_symbolizer *symbolizer);

/*
 * Adds the functions at an address to `profile` and fills in their lines, the innermost first.
 * Addresses are the file's own. Returns how many lines: 0 when the function has no name.
 */
uint32_t rp_symbolizer_describe(struct rp_symbolizer *symbolizer, uint64_t address,
                                uint64_t function_start, struct rp_profile *profile,
                                struct rp_line lines[RP_MAX_INLINE_DEPTH]);

size_t rp_symbolizer_memory(const struct rp_symbolizer *symbolizer);

#endif
