/*
 * Pyroscope starts a series for each distinct set of labels, and refuses uploads once a tenant has
 * 5,000. This keeps a profile's sets few. pyroscope.c calls it, on the uploader's thread or in
 * `rumprof send`.
 */
#ifndef RP_TRANSPORT_PYROSCOPE_SERIES_H
#define RP_TRANSPORT_PYROSCOPE_SERIES_H

#include "proto/profile.h"

#define RP_PYROSCOPE_MAX_SAMPLE_LABELS 8

/*
 * Takes samples with at most that many labels, all of text and under Pyroscope's names. It changes
 * only labels, so no time is lost. The result depends on nothing but the profile, since Pyroscope
 * knows a repeated upload by its labels.
 */
void rp_pyroscope_limit_series(struct rp_profile *profile);

#endif
