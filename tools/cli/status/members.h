/*
 * Reads the members of the status document, and puts them into words. The text, the check and the
 * metrics call it on the main thread. A member that is missing or null reads as "" or 0.
 */
#ifndef RP_TOOLS_CLI_STATUS_MEMBERS_H
#define RP_TOOLS_CLI_STATUS_MEMBERS_H

#include <jansson.h>
#include <stdint.h>

const char *rp_text_of(const json_t *object, const char *key);
long long rp_number_of(const json_t *object, const char *key);
int64_t rp_epoch_s_of(const json_t *object, const char *key);

struct rp_words {
    char text[80];
};

struct rp_words rp_size_in_words(long long bytes);
struct rp_words rp_span_in_words(long long seconds);
/* The member's time and how long ago that was, or "never". */
struct rp_words rp_time_in_words(const json_t *object, const char *key);

#endif
