/*
 * These are the small files in which a spool keeps what the hosts of one service know about their
 * flags. Hosts write them, on the sampler's thread too, so nothing here allocates or waits.
 */
#ifndef RP_FLAGS_SERVICE_FILE_H
#define RP_FLAGS_SERVICE_FILE_H

#include <limits.h>
#include <stddef.h>

#define RP_SERVICE_FILE_MAX_SIZE 1024

/* SPOOL/.KIND-HASH, where the hash is of the service's name. */
void rp_service_file_path(char path[PATH_MAX], const char *spool, const char *kind,
                          const char *service);

/* Returns how many bytes it read, or a negative errno value. */
long rp_service_file_read(const char *path, void *bytes, size_t size);

/* Replaces the file in one step, unless it holds these bytes. NULL or a failure removes it. */
void rp_service_file_write(const char *path, const void *bytes, size_t size);

#endif
