/*
 * The interface between the symbolizer and the readers of each kind of binary or debug file. The
 * symbolizer calls the readers on the thread that names frames. To add a kind, write one file with
 * the two functions below and list them there. No library's types appear here.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_BINARY_H
#define RP_EXPORTER_SYMBOLIZER_BINARY_H

#include <limits.h>
#include <sys/types.h>

#include "exporter/regular_file.h"
#include "exporter/symbolizer/layout.h"
#include "exporter/symbolizer/symbols.h"
#include "spool/format/window_records.h"

#define RP_BUILD_ID_SIZE 129 /* 64 bytes in hex, and a NUL */
#define RP_MAX_INLINE_DEPTH 128

struct rp_debug_folders;

/* Where debug files are looked for. */
struct rp_debug_search {
    const char *root;
    bool debuginfod;
    struct rp_debug_folders *folders; /* the user's; may be NULL */
    struct rp_lazy_pool *pool;        /* for the files that are found; may be NULL */
};

/* The same for every copy of a function, for as long as its debug information is open. */
struct rp_function_key {
    const void *unit; /* NULL when only the line is known */
    uint64_t offset;
};

/* One function at an address. */
struct rp_source_frame {
    struct rp_function_key function;
    struct rp_buffer symbol; /* its mangled name, or else its bare one; may be empty */
    bool is_mangled, has_bare_name;
    struct rp_buffer file;
    uint32_t line;
    uint32_t start_line; /* 0 unless the function is declared in that file */
};

/* Files, lines and inlined functions. An implementation puts this first in its own struct. */
struct rp_debug_info {
    /*
     * Returns how many frames there are, the outermost first. They last until the next call.
     * `symbol_start` is that of the symbol that holds the address, or 0.
     */
    size_t (*find_frames)(struct rp_debug_info *info, uint64_t address, uint64_t symbol_start,
                          const struct rp_source_frame **frames);
    /* Appends the name, within its namespaces and classes, of a frame of the last find_frames. */
    void (*append_name)(struct rp_debug_info *info, size_t frame, struct rp_buffer *out);
    size_t (*memory)(const struct rp_debug_info *info);
    void (*close)(struct rp_debug_info *info);
    const char *problem; /* as the binary's, but empty until a lookup meets one */
};

/* What a module's files say of its code. A zeroed one is empty. It must not move once it is read.
 */
struct rp_binary {
    bool is_missing;        /* neither it nor a debug file was found: it names nothing */
    bool may_be_incomplete; /* it was read while memory or descriptors were short */
    const char *problem;    /* ends the sentence "The debug information of FILE ...", or is NULL */
    struct rp_lazy_files files;
    struct rp_symbols symbols;
    rp_ranges functions; /* the extent of each, named or not, if the file lists them */
    struct rp_layout layout;
    struct rp_debug_info *debug_info; /* may be NULL */
};

void rp_binary_free(struct rp_binary *binary);

/*
 * Fills an empty `binary` from the very files that the process ran. False, with nothing added, when
 * it finds none of its kind. Files may be damaged, or be cut short meanwhile, so a reader never
 * maps one. When memory runs out it says so in `files` or `symbols`, or leaves ENOMEM in errno.
 */
typedef bool rp_binary_reader(struct rp_binary *binary, const struct rp_module_record *module,
                              uint64_t process_id, const struct rp_debug_search *search);

/* Appends each build id in a file of its kind, in hex and with its NUL. False for another kind. */
typedef bool rp_binary_identifier(int fd, uint64_t size, struct rp_buffer *build_ids);

/* They are tried in this order. ELF is last, since it may ask a debuginfod server. */
#define RP_BINARY_READERS rp_macho_read, rp_elf_read
#define RP_BINARY_IDENTIFIERS rp_macho_identify, rp_elf_identify
rp_binary_reader RP_BINARY_READERS;
rp_binary_identifier RP_BINARY_IDENTIFIERS;

/* Lower-case hex; empty when there is none or it is too long. */
void rp_format_build_id(const void *bytes, ssize_t size, char hex[RP_BUILD_ID_SIZE]);

/* The same from a profile's spelling, such as a UUID's. Empty for any text that is no build id. */
void rp_normalize_build_id(const char *text, char hex[RP_BUILD_ID_SIZE]);

/* Where the debug file of that build id would be. False when it can have none. */
bool rp_debug_file_path(char path[PATH_MAX], const struct rp_debug_search *search,
                        const char *build_id);

/* Why no debuginfod server can be asked, as a clause for the user. NULL when one can. */
const char *rp_debuginfod_obstacle(void);

#endif
