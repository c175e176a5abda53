/* This demangles the symbols of C++, Rust and Swift. The symbolizer calls it; any thread may. */
#ifndef RP_EXPORTER_SYMBOLIZER_DEMANGLE_H
#define RP_EXPORTER_SYMBOLIZER_DEMANGLE_H

#include "base/buffer.h"

/*
 * Appends a symbol's name as its source spells it: demangled, without parameters or Rust's hash,
 * and without the suffix of a piece or clone that the compiler made (.cold, .part.0).
 */
void rp_demangle(struct rp_buffer *out, const char *symbol);

#endif
