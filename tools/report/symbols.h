/*
 * These functions read what a linker's symbol says beyond its function's name. The table of
 * functions calls them, on any thread.
 */
#ifndef RP_TOOLS_REPORT_SYMBOLS_H
#define RP_TOOLS_REPORT_SYMBOLS_H

#include "base/buffer.h"

bool rp_symbol_is_rust(const char *symbol);
bool rp_symbol_is_cxx(const char *symbol);

/* Whether a C++ symbol is static or in an anonymous namespace, so that any file may have one. */
bool rp_symbol_is_internal(const char *symbol);

/* The suffix that a compiler gave to one of several static functions, such as .lto_priv.1, or "".
 */
const char *rp_symbol_unique_suffix(const char *symbol, size_t *length);

/*
 * Appends a C++ symbol's name with its parameters, which all its pieces and its variants of a
 * constructor share. One that cannot be demangled stays as it is.
 */
void rp_symbol_append_signature(struct rp_buffer *out, const char *symbol);

/* The end of a signature, such as "(int) const", or "". */
const char *rp_signature_parameters(const char *signature);

#endif
