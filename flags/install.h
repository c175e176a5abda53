/*
 * A host that was given an install id leaves its hashes in the spool as it starts. The service's
 * upload thread reads them, to apply percentages to profiles that were recorded without flags.
 */
#ifndef RP_FLAGS_INSTALL_H
#define RP_FLAGS_INSTALL_H

#include <stdint.h>

/* Where an id stands for the sample rates, and for the rollout. */
struct rp_id_hashes {
    uint64_t seed;
    double position;
};

/* `install_id` is NULL for the default one. */
void rp_install_remember(const char *spool, const char *service, const char *install_id);
struct rp_id_hashes rp_install_recall(const char *spool, const char *service);

#endif
