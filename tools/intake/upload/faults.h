/*
 * Fault injection makes uploads fail on purpose, to test an uploader. `rumprof intake` parses the
 * options at the start, and route.c picks each request's fault on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_FAULTS_H
#define RP_TOOLS_INTAKE_UPLOAD_FAULTS_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define RP_MAX_FAULTS 32

enum rp_fault_kind {
    RP_FAULT_NONE,
    RP_FAULT_STATUS, /* answers with it, and stores nothing */
    RP_FAULT_DELAY,  /* waits, then carries on */
    RP_FAULT_RESET,  /* resets the connection, and stores nothing */
    RP_FAULT_LOST,   /* stores the upload, then resets the connection */
};

struct rp_fault {
    enum rp_fault_kind kind;
    unsigned status;
    int64_t duration_ns; /* the delay, or a status's Retry-After */
    char name[32];       /* as it was given */
};

/* A zeroed one injects none. */
struct rp_faults {
    struct rp_fault items[RP_MAX_FAULTS];
    size_t count;
    double share; /* 0 to 1 */
    uint64_t seed;
};

/* Takes the options' texts, each of which may be NULL. -EINVAL names the one that is wrong. */
int rp_faults_parse(struct rp_faults *faults, const char *list, const char *percent,
                    const char *seed, struct rp_error *error);

/* The fault of the upload request with this number. It depends on nothing else but the seed. */
struct rp_fault rp_faults_pick(const struct rp_faults *faults, uint64_t request_number);

#endif
