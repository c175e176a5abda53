/*
 * These functions make bytes from other programs fit to store and to show. The service and the
 * tools call them on any thread. Those that append or print also allocate.
 */
#ifndef RP_BASE_TEXT_H
#define RP_BASE_TEXT_H

#include <stdio.h>

#include "base/buffer.h"

bool rp_text_is_utf8(const char *bytes, size_t size);

/* Appends the bytes, with U+FFFD for each NUL and each broken UTF-8 sequence. */
void rp_text_append_utf8(struct rp_buffer *out, const char *bytes, size_t size);

/*
 * Appends text that a terminal shows on one line and does not obey. Control characters, direction
 * overrides and invalid bytes are spelled out, as in \x1b and \u202e.
 */
void rp_text_append_printable(struct rp_buffer *out, const char *text);

/* Writes the same to a stream. */
void rp_text_print(FILE *stream, const char *text);

/* Cuts the middle out of printable text until it is at most `limit` (4 or more) characters long. */
void rp_text_shorten(struct rp_buffer *text, size_t limit);

#endif
