/* These functions make and check the UUIDs that name runs and sessions, on any thread. */
#ifndef RP_BASE_UUID_H
#define RP_BASE_UUID_H

#include <stdbool.h>

#define RP_UUID_SIZE 37 /* 36 characters and a NUL */

/* A random (version 4) UUID in lower case. Does not allocate. */
void rp_uuid_generate(char uuid[RP_UUID_SIZE]);

/* Copies `text` in lower case. False, leaving `uuid` alone, unless it is 8-4-4-4-12 hex digits. */
bool rp_uuid_parse(const char *text, char uuid[RP_UUID_SIZE]);

#endif
