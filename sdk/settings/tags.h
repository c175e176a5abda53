/*
 * This list holds a profile's tags, within what an intake accepts. The settings build it as a host
 * or a command starts. Adding allocates, so the sampler's thread only looks tags up.
 */
#ifndef RP_SDK_SETTINGS_TAGS_H
#define RP_SDK_SETTINGS_TAGS_H

#include "base/array.h"
#include "base/error.h"

#define RP_RESERVED_PREFIX "rumprof." /* of the tags and labels that later releases add */
#define RP_MAX_TAGS 100
#define RP_MAX_TAG_BYTES 200

/* Owns its strings, each key:value. A zeroed one is empty. */
typedef RP_ARRAY(char *) rp_tags;

/* Checks the tag and adds a copy, unless it is there already. */
int rp_tags_add(rp_tags *tags, const char *tag, size_t length, struct rp_error *error);

/* The value of the last tag with this key, or NULL. */
const char *rp_tags_find(const rp_tags *tags, const char *key);

void rp_tags_remove(rp_tags *tags, const char *key);
void rp_tags_free(rp_tags *tags);

/*
 * Finds the next tag of a list that is split at commas if it has one, else at spaces. Start with
 * `tag` at the list and `length` at 0. False at the end.
 */
bool rp_tags_next(const char *list, const char **tag, size_t *length);

/* Turns each run of characters that a tag cannot hold into one '_', as Datadog does for traces. */
void rp_tag_repair(char *value, size_t size, const char *text);

#endif
