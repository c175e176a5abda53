/*
 * These are the URL paths that several parts of the intake know. Any thread may use them.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_PATHS_H
#define RP_TOOLS_INTAKE_HTTP_PATHS_H

#include <stdbool.h>
#include <string.h>

#define RP_INTAKE_UPLOAD_PATH "/api/v2/profile"
#define RP_INTAKE_PUSH_PATH "/push.v1.PusherService/Push"
#define RP_INTAKE_API_PATH "/api/v1/"
/* The one route of the API that takes POST too. */
#define RP_INTAKE_SAVE_PATH RP_INTAKE_API_PATH "page.pprof"

static inline bool rp_is_pyroscope_path(const char *path)
{
    return strcmp(path, "/ingest") == 0 || strcmp(path, "/pyroscope/ingest") == 0;
}

static inline bool rp_is_push_path(const char *path)
{
    return strcmp(path, RP_INTAKE_PUSH_PATH) == 0;
}

static inline bool rp_is_upload_path(const char *path)
{
    return rp_is_pyroscope_path(path) || rp_is_push_path(path) ||
           strcmp(path, RP_INTAKE_UPLOAD_PATH) == 0 || strcmp(path, "/profiling/v1/input") == 0;
}

#endif
