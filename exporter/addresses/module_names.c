/*
 * A build without DWARF naming opens no module's file. Frames keep their addresses, and mappings
 * their build ids, for a backend or `rumprof symbolize`.
 */
#include "exporter/module_names.h"

#include "exporter/symbolizer/demangle.h"

const bool rp_module_names_are_deferred = true;

struct rp_module_names {
    char unused;
};

struct rp_module_names *rp_module_names_create(const char *debug_root, const char *debug_folders,
                                               bool debuginfod, struct rp_logger logger)
{
    static struct rp_module_names none;
    (void)debug_root, (void)debug_folders;
    if (debuginfod)
        rp_log(
            &logger, RP_LOG_WARNING,
            "no debuginfod server is asked: this librumprof-service was built to name no frames");
    return &none;
}

void rp_module_names_destroy(struct rp_module_names *names)
{
    (void)names;
}

void rp_module_names_set_debuginfod(struct rp_module_names *names, bool is_on)
{
    (void)names, (void)is_on;
}

bool rp_module_names_begin_window(struct rp_module_names *names)
{
    (void)names;
    return true;
}

void rp_module_names_end_window(struct rp_module_names *names)
{
    (void)names;
}

bool rp_module_names_open(struct rp_module_names *names, const struct rp_module_record *record,
                          uint64_t process_id, struct rp_named_module *module)
{
    (void)names, (void)record, (void)process_id, (void)module;
    return true;
}

uint32_t rp_named_module_describe(struct rp_named_module *module, struct rp_symbolizer_query *query,
                                  struct rp_profile *profile,
                                  struct rp_line lines[RP_MAX_INLINE_DEPTH])
{
    (void)module, (void)query, (void)profile, (void)lines;
    return 0;
}

/* For a symbol that the sampler saved. pprof demangles a name that equals its system name. */
void rp_demangle(struct rp_buffer *out, const char *symbol)
{
    rp_buffer_printf(out, "%s", symbol);
}
