/*
 * These functions read an XML or binary plist as a tree or as one layer of flags, and write a new
 * one. The SDK and the CLI call them. Reading uses raw system calls and no malloc, so the sampler's
 * thread does it too. Writing allocates.
 */
#ifndef RP_FLAGS_PLIST_H
#define RP_FLAGS_PLIST_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/log.h"
#include "flags/flags.h"
#include "flags/plist_tree.h"

/* `name` is for messages. */
int rp_plist_parse(struct rp_plist *plist, const void *bytes, size_t size, const char *name,
                   struct rp_error *error);

/* -ENOENT when there is no file. It never waits for a pipe, nor reads a file past the limit. */
int rp_plist_load(struct rp_plist *plist, const char *path, struct rp_error *error);

/*
 * Sets the flags that the file names, and never writes to it. A wrong value or a misspelt key is
 * logged as a warning, marked in `is_bad` and skipped, so that it cannot undo a kill switch beside
 * it. On an error, which is -ENOENT when there is no file, the layer is unchanged.
 */
int rp_flag_plist_read(const char *path, struct rp_flag_layer *layer,
                       const struct rp_logger *logger, struct rp_error *error);

/* The same for a file's contents. `name` is for messages. */
int rp_flag_plist_parse(const void *bytes, size_t size, const char *name,
                        struct rp_flag_layer *layer, const struct rp_logger *logger,
                        struct rp_error *error);

/* Reads the flags in a dictionary of a plist. Returns how many warnings it logged. */
size_t rp_flag_plist_read_dict(const struct rp_plist_node *dict, const char *name,
                               struct rp_flag_layer *layer, const struct rp_logger *logger);

/* Replaces a file that is rumprof's alone. One that others write too needs flags/edit/edit.h. */
int rp_flag_plist_write(const char *path, const struct rp_flag_layer *layer,
                        struct rp_error *error);

#endif
