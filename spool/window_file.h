/*
 * The sampler's thread creates and seals a window's file through these, which never allocate. It
 * creates START-RUNTIME_ID-SEQUENCE.open, takes an exclusive flock before the first byte, and
 * renames it to .window once it is sealed. START is 19 digits of epoch nanoseconds, so names sort
 * by age. A .open file that is not empty and can be locked has lost its writer.
 */
#ifndef RP_SPOOL_WINDOW_FILE_H
#define RP_SPOOL_WINDOW_FILE_H

#include "spool/format/layout.h"
#include "spool/format/window_records.h"

struct rp_window_file {
    int fd;
    char stem[80];
};

/* `folder` is the open windows folder. Returns 0 or a negative errno value. */
int rp_window_file_create(struct rp_window_file *file, int folder,
                          const struct rp_begin_record *begin);
/* Closes the file even when it fails; the service then takes it as it takes an orphan. */
int rp_window_file_seal(struct rp_window_file *file, int folder);
/* For a file that is still open. */
int rp_window_file_move(const struct rp_window_file *file, int folder, int new_folder);
/* Closes and removes a file that holds nothing worth keeping. */
void rp_window_file_discard(struct rp_window_file *file, int folder);

#endif
