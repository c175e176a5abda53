/*
 * Our libraries meet in words that lie in sections of their own, so they need to export nothing.
 * All use the word of the first image that has one, which stays the first, because none is ever
 * unloaded. Constructors call these, since dlopen keeps other threads from unloading an image while
 * they run.
 */
#ifndef RP_BASE_DARWIN_IMAGES_H
#define RP_BASE_DARWIN_IMAGES_H

#include "base/copies.h"

#define RP_IN_SECTION(name) __attribute__((used, section("__DATA," name)))

/* The first word of the first section of that name, or else `own`. */
void *rp_images_find_word(const char *name, void *own);

/* Makes dlclose leave the calling library loaded. */
void rp_images_keep_own(void);

/* copies.c: adds this copy of librumprof to those that base/copies.h visits. At most once. */
void rp_copies_join(const uintptr_t functions[RP_COPY_FUNCTION_COUNT]);

#endif
