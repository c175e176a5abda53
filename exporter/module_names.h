/*
 * The names of the code in a window's modules. exporter/stacks.c asks for them, on the thread that
 * exports a window. A build links exporter/symbolizer/, which reads them from the modules' files,
 * or exporter/addresses/, which leaves them to whoever gets the profile.
 */
#ifndef RP_EXPORTER_MODULE_NAMES_H
#define RP_EXPORTER_MODULE_NAMES_H

#include "base/log.h"
#include "exporter/symbolizer/symbolizer.h"

/* True in the second kind of build. */
extern const bool rp_module_names_are_deferred;

struct rp_module_names;

/* As in rp_exporter_options. NULL when memory ran out. */
struct rp_module_names *rp_module_names_create(const char *debug_root, const char *debug_folders,
                                               bool debuginfod, struct rp_logger logger);
void rp_module_names_destroy(struct rp_module_names *names);
void rp_module_names_set_debuginfod(struct rp_module_names *names, bool is_on);

/* False when memory ran out. End the window all the same. */
bool rp_module_names_begin_window(struct rp_module_names *names);
void rp_module_names_end_window(struct rp_module_names *names);

/* Valid until the window ends. */
struct rp_named_module {
    struct rp_symbolizer *symbolizer;
    bool is_missing;     /* its file was sought, and not found */
    bool has_debug_info; /* as of the last address */
};

/* Fills a zeroed `module`. False when memory ran out. */
bool rp_module_names_open(struct rp_module_names *names, const struct rp_module_record *record,
                          uint64_t process_id, struct rp_named_module *module);

/* As rp_symbolizer_describe. It corrects the query's function_start if the file knows better. */
uint32_t rp_named_module_describe(struct rp_named_module *module, struct rp_symbolizer_query *query,
                                  struct rp_profile *profile,
                                  struct rp_line lines[RP_MAX_INLINE_DEPTH]);

#endif
