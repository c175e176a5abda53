/*
 * These functions build short texts without printf, which may allocate, lock or follow the host's
 * locale. They are for the sampler's thread, and are safe on any other.
 */
#ifndef RP_BASE_FORMAT_H
#define RP_BASE_FORMAT_H

#include <stddef.h>
#include <stdint.h>

/* Both append to the string in `text`, and cut what does not fit in `size` bytes. */
void rp_format_text(char *text, size_t size, const char *more);
void rp_format_number(char *text, size_t size, uint64_t number, int min_digits);

#endif
