/*
 * Paths come from hosts and from binaries, so whatever names frames opens files through this. Any
 * thread may call it.
 */
#ifndef RP_EXPORTER_REGULAR_FILE_H
#define RP_EXPORTER_REGULAR_FILE_H

#include <stdbool.h>

#include "base/posix.h"

/* Returns a descriptor, or -1, as for an empty file. Never opens a device or waits for a FIFO. */
int rp_open_regular_file(const char *path, struct stat *status);

/* For an errno value. Looking for a file that is not there leaves such a value in errno. */
bool rp_failure_is_transient(int cause);

/* With its last slash. */
int rp_folder_length(const char *path);

#endif
