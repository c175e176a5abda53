/*
 * These are the rules of Pyroscope's /ingest: its series names, and those default limits that one
 * profile can break. parse.c and pages/page_data.c call them on a connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_PYROSCOPE_RULES_H
#define RP_TOOLS_INTAKE_UPLOAD_PYROSCOPE_RULES_H

#include "proto/profile.h"

#define RP_PYROSCOPE_MAX_INFLATED_SIZE (4 * RP_MIB) /* once inflated */
#define RP_PYROSCOPE_KEY_CHARACTERS                                                                \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_."
#define RP_PYROSCOPE_SERVICE_CHARACTERS RP_PYROSCOPE_KEY_CHARACTERS "-/"

/* From SERVICE{KEY=VALUE,...} to service:SERVICE,KEY:VALUE,... -EBADMSG: it is malformed. */
int rp_pyroscope_list_tags(const char *name, struct rp_buffer *tags, struct rp_error *error);

/* -EDOM: Pyroscope would refuse the profile. */
int rp_pyroscope_check_limits(const struct rp_profile *profile, int64_t start_epoch_ns,
                              struct rp_error *error);

#endif
