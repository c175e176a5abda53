/*
 * A symbolizer gives the functions, files and lines at the addresses of one module, whatever its
 * kind of file (see binary.h), and remembers what it found. exporter/stacks.c gets one from the
 * cache and calls it, on the thread that exports a window.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_SYMBOLIZER_H
#define RP_EXPORTER_SYMBOLIZER_SYMBOLIZER_H

#include "exporter/symbolizer/binary.h"
#include "proto/profile.h"

#define RP_NOTE_ON_DEBUG_INFO RP_COMMENT_NOTE "The debug information of "

struct rp_symbolizer;

/* Addresses are the file's own. */
struct rp_symbolizer_query {
    const struct rp_module_record
        *record; /* as for opening, in case the files must be found anew */
    uint64_t process_id;
    const char *shown_path; /* for notes */
    uint64_t address;
    uint64_t function_start; /* as in rp_symbols_find */
};

/* NULL only when memory ran out. `search` must outlive it. */
struct rp_symbolizer *rp_symbolizer_open(const struct rp_module_record *record, uint64_t process_id,
                                         const struct rp_debug_search *search);
void rp_symbolizer_close(struct rp_symbolizer *symbolizer);

/* Valid until the next address is described. */
const struct rp_binary *rp_symbolizer_binary(const struct rp_symbolizer *symbolizer);

/* As a binary has one, from opening it or from any lookup since. Empty when there is none. */
const char *rp_symbolizer_problem(const struct rp_symbolizer *symbolizer);

/* True once memory has run out in it; it is then of no more use. */
bool rp_symbolizer_failed(const struct rp_symbolizer *symbolizer);

/*
 * Adds the functions at an address to `profile` and fills in their lines, the innermost first.
 * Returns how many lines: 0 when the function has no name. Adds a note if the debug information
 * gave less than it should.
 */
uint32_t rp_symbolizer_describe(struct rp_symbolizer *symbolizer,
                                const struct rp_symbolizer_query *query, struct rp_profile *profile,
                                struct rp_line lines[RP_MAX_INLINE_DEPTH]);

/* Ends a window, and closes the files. */
void rp_symbolizer_rest(struct rp_symbolizer *symbolizer);

size_t rp_symbolizer_memory(const struct rp_symbolizer *symbolizer);

#endif
