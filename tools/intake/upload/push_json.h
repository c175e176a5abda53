/*
 * Turns the JSON form of Pyroscope's PushRequest into its protobuf form, so that push.c reads only
 * one. push.c calls it on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_PUSH_JSON_H
#define RP_TOOLS_INTAKE_UPLOAD_PUSH_JSON_H

#include "spool/format/entry.h"

/* The numbers of the fields in push.v1 and types.v1. */
enum { RP_PUSH_SERIES = 1 };
enum { RP_PUSH_SERIES_LABEL = 1, RP_PUSH_SERIES_SAMPLE };
enum { RP_PUSH_LABEL_NAME = 1, RP_PUSH_LABEL_VALUE };
enum { RP_PUSH_SAMPLE_PROFILE = 1, RP_PUSH_SAMPLE_ID };

/* Appends to `protobuf`. -EBADMSG: it is no PushRequest. -EFBIG: it is too large to parse. */
int rp_push_from_json(struct rp_bytes text, struct rp_buffer *protobuf, struct rp_error *error);

#endif
