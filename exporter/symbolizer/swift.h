/*
 * Swift's mangling changes with the language, so its symbols are left to the demangler of an
 * installed toolchain. That is loaded at the first such symbol. Any thread may call this.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_SWIFT_H
#define RP_EXPORTER_SYMBOLIZER_SWIFT_H

#include "base/buffer.h"

bool rp_symbol_is_swift(const char *symbol);

/* Appends a name such as Cart.checkout(). False for another symbol, or without a toolchain. */
bool rp_swift_demangle(struct rp_buffer *out, const char *symbol);

#endif
