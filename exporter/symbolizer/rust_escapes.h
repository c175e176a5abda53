/*
 * Rust's older symbols spell a letter outside ASCII as an escape, such as $u8a08$. libiberty stops
 * decoding a word at the first of those, so the demangler has this finish its work. Any thread may
 * call it.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_RUST_ESCAPES_H
#define RP_EXPORTER_SYMBOLIZER_RUST_ESCAPES_H

#include "base/buffer.h"

/* Decodes the name that begins at `start`, in place. */
void rp_rust_finish_escapes(struct rp_buffer *name, size_t start);

#endif
