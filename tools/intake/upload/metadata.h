/*
 * An upload's metadata is what the store keeps beside its request, for lists and filters. parse.c
 * builds it on the connection's thread. pages/sample_filter.c names types and views with the same
 * functions, so that a merge agrees with a list.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_METADATA_H
#define RP_TOOLS_INTAKE_UPLOAD_METADATA_H

#include "proto/sample_types.h"
#include "tools/inputs/body.h"
#include "tools/validate/validate.h"

struct rp_parsed_upload {
    const struct rp_body *body;
    const json_t *event;
    const struct rp_profile *profile;
    const struct rp_validation *validation;
    const char *idempotency_key;
};

/*
 * Gives an object with a member for each column that store.c fills, and `views`.
 * -EFBIG: its tags or ids are too long to list.
 */
int rp_metadata_build(const struct rp_parsed_upload *upload, json_t **metadata,
                      struct rp_error *error);

/* The profile's type as NAME/UNIT. A type of proto/sample_types.h has one name, whoever sent it. */
json_t *rp_common_type_text(const struct rp_profile *profile, size_t index);

/* The NAME alone. */
const char *rp_common_type_name(const struct rp_profile *profile, size_t index);

/* The index of the profile's type that has this one's common name and unit, or -1. */
int rp_common_type_index(const struct rp_profile *profile, enum rp_sample_type_id id);

/* The text of the label with this key, or "". */
const char *rp_sample_label_text(const struct rp_profile *profile, uint32_t labels,
                                 const char *key);

/* The view of the samples with these labels, under the key of any protocol, or "". */
const char *rp_sample_view_name(const struct rp_profile *profile, uint32_t labels);

#endif
