/*
 * These functions decide which sessions and installs a sample rate picks, and for sessions they
 * agree with Datadog's RUM SDKs. The SDK and the CLI call them on any thread. They keep no state.
 */
#ifndef RP_FLAGS_SAMPLING_H
#define RP_FLAGS_SAMPLING_H

#include <stdbool.h>
#include <stdint.h>

/* `uuid` is valid and in lower case. */
uint64_t rp_sampling_seed_of_uuid(const char *uuid);
/* For an install. One whose id is a UUID gets the same seed in either case. */
uint64_t rp_sampling_seed_of_text(const char *text);

bool rp_sampling_picks(uint64_t seed, float percent);

/* The rate that picks `child` percent of those that `parent` picks. */
float rp_sampling_combine(float parent, float child);

#endif
