/*
 * These are one module's files, from which only the pieces that a lookup touches are read. They are
 * never mapped, since a mapped file that shrinks raises SIGBUS. Between windows they hold no
 * descriptor, and are opened again by their paths. The readers of binaries add them, on the thread
 * that names frames.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_LAZY_FILES_H
#define RP_EXPORTER_SYMBOLIZER_LAZY_FILES_H

#include "base/buffer.h"
#include "exporter/symbolizer/inflater.h"

struct rp_lazy_file;
struct rp_lazy_section;
struct rp_lazy_piece;

/* Modules that share one have files open for only one of them at a time, and share a bound. */
struct rp_lazy_pool {
    struct rp_lazy_files *open;
    size_t piece_count;
};

/* A zeroed one is empty. It must not move once it has a file. */
struct rp_lazy_files {
    struct rp_lazy_pool *pool; /* may be set while it is empty */
    bool is_out_of_memory;
    bool has_lost_file;  /* one has changed or gone, or a read failed */
    const char *problem; /* the last reason why a section could not be inflated, or NULL */
    struct rp_lazy_file *files;
    struct rp_lazy_section *sections;
    struct rp_lazy_piece *oldest, *newest, *pinned;
    size_t open_count, piece_count, pinned_count, table_bytes;
};

/* A section, or a part of one. A zeroed one is empty. */
struct rp_span {
    struct rp_lazy_section *section;
    uint64_t start, size;
};

/* `fd` is open on `path`, and stays the caller's. NULL on failure, which `files` then tells. */
struct rp_lazy_file *rp_lazy_file_add(struct rp_lazy_files *files, int fd, const char *path);

/* Empty when `file` is NULL, or does not hold all of the section. */
struct rp_span rp_lazy_section_add(struct rp_lazy_file *file, struct rp_stored_section stored);

/* Ends a window: closes the descriptors, and frees what has been read. */
void rp_lazy_files_rest(struct rp_lazy_files *files);
void rp_lazy_files_free(struct rp_lazy_files *files);

/* While they rest. */
size_t rp_lazy_files_memory(const struct rp_lazy_files *files);

/* Returns how many bytes it copied. That may be fewer than there are, but is 0 only on failure. */
size_t rp_span_read(struct rp_span span, uint64_t offset, void *bytes, size_t size);

/* Appends the text that starts there, without its NUL. False, with nothing added, on failure. */
bool rp_span_append_text(struct rp_span span, uint64_t offset, struct rp_buffer *out);

/* Empty unless all of the part is inside. */
struct rp_span rp_span_part(struct rp_span span, uint64_t offset, uint64_t size);

#endif
