/*
 * The interface between the symbolizer and the readers of each kind of binary or debug file. The
 * symbolizer calls the readers on the thread that exports a window. To add a kind, write one file
 * with an rp_binary_reader and list it in RP_BINARY_READERS. No library's types appear here.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_BINARY_H
#define RP_EXPORTER_SYMBOLIZER_BINARY_H

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "exporter/symbolizer/symbols.h"
#include "spool/format/window_records.h"

#define RP_BUILD_ID_SIZE 129                   /* 64 bytes in hex, and a NUL */
#define RP_DEBUG_INFO_MAX_SIZE (1024 * RP_MIB) /* of one file's, which is read whole */
#define RP_MAX_INLINE_DEPTH 64

/* Where debug files are looked for. */
struct rp_debug_search {
    const char *root;
    bool debuginfod;
};

/* One function at an address. Its strings last as long as the debug information. */
struct rp_source_frame {
    bool has_function;        /* false when only the line is known */
    const char *linkage_name; /* the mangled name, or NULL */
    const char *file;         /* may be NULL, or relative to `folder` */
    const char *folder;       /* may be NULL */
    uint32_t line, start_line;
};

/* Files, lines and inlined functions. An implementation puts this first in its own struct. */
struct rp_debug_info {
    /* Fills in the outermost function first. Returns how many, or -ENOMEM. */
    int (*find_frames)(struct rp_debug_info *info, uint64_t address,
                       struct rp_source_frame frames[RP_MAX_INLINE_DEPTH]);
    /* Appends the name, within its namespaces and classes, of a frame of the last find_frames. */
    void (*append_name)(struct rp_debug_info *info, int frame, struct rp_buffer *out);
    size_t (*memory)(const struct rp_debug_info *info);
    void (*close)(struct rp_debug_info *info);
};

enum rp_binary_state {
    RP_BINARY_OPEN,
    RP_BINARY_MISSING,        /* neither it nor a debug file was found: it names nothing */
    RP_BINARY_BAD_DEBUG_INFO, /* that is damaged, incomplete or too large: it has symbols only */
};

/* What a module's files say of its code. It holds no descriptor. A zeroed one is empty. */
struct rp_binary {
    enum rp_binary_state state;
    struct rp_symbols symbols;
    rp_ranges functions;              /* the extent of each, named or not, if the file lists them */
    struct rp_debug_info *debug_info; /* may be NULL */
};

void rp_binary_free(struct rp_binary *binary);

/*
 * Fills an empty `binary` from the very files that the process ran. False, with nothing added, when
 * it finds none of its kind. Files may be damaged, or be cut short meanwhile, so a reader never
 * maps one. When memory runs out it sets symbols.names.failed, or leaves ENOMEM in errno.
 */
typedef bool rp_binary_reader(struct rp_binary *binary, const struct rp_module_record *module,
                              uint64_t process_id, const struct rp_debug_search *search);

/* They are tried in this order. ELF is last, since it may ask a debuginfod server. */
#define RP_BINARY_READERS rp_macho_read, rp_elf_read
rp_binary_reader RP_BINARY_READERS;

/* Returns a descriptor, or -1, as for an empty file. Never opens a device or waits for a FIFO. */
int rp_open_regular_file(const char *path, struct stat *status);

/* For an errno value. Looking for a file that is not there leaves such a value in errno. */
bool rp_failure_is_transient(int cause);

/* Lower-case hex; empty when there is none or it is too long. */
void rp_format_build_id(const void *bytes, ssize_t size, char hex[RP_BUILD_ID_SIZE]);

/* Where the debug file of that build id would be. False when it can have none. */
bool rp_debug_file_path(char path[PATH_MAX], const struct rp_debug_search *search,
                        const char *build_id);

/* Why no debuginfod server can be asked, as a clause for the user. NULL when one can. */
const char *rp_debuginfod_obstacle(void);

#endif
