#include "exporter/symbolizer/lazy_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exporter/regular_file.h"

#define PIECE_SIZE (16 * RP_KIB)
#define MIN_PIECES 32
#define MAX_PIECES (8 * RP_MIB / PIECE_SIZE)
#define MAX_PINNED_PIECES (1024 * RP_MIB / PIECE_SIZE)
/* Once a piece takes this much inflating to get back to, its section's stay for the window. */
#define COSTLY_DISTANCE (8 * RP_MIB)
#define MAX_SECTION_SIZE (16384 * RP_MIB)
#define MAX_TEXT_SIZE RP_MIB
#define MAX_OPEN_FILES 8

struct rp_lazy_file {
    struct rp_lazy_files *files;
    struct rp_lazy_file *next;
    int fd;
    struct stat status;
    char path[];
};

struct rp_lazy_section {
    struct rp_lazy_file *file;
    struct rp_lazy_section *next;
    struct rp_stored_section stored;
    struct rp_inflater *inflater;
    uint64_t furthest; /* the last piece that has been inflated */
    const char *problem;
    bool is_costly;
    struct rp_lazy_piece *pieces[];
};

struct rp_lazy_piece {
    struct rp_lazy_piece *next, **slot;
    uint8_t bytes[PIECE_SIZE];
};

static void close_all(struct rp_lazy_files *files)
{
    for (struct rp_lazy_file *file = files->files; files->open_count > 0; file = file->next) {
        if (file->fd < 0)
            continue;
        close(file->fd);
        file->fd = -1;
        files->open_count--;
    }
}

static void keep_open(struct rp_lazy_file *file, int fd)
{
    struct rp_lazy_pool *pool = file->files->pool;
    if (pool && pool->open && pool->open != file->files)
        close_all(pool->open);
    if (pool)
        pool->open = file->files;
    if (file->files->open_count == MAX_OPEN_FILES)
        close_all(file->files);
    file->fd = fd;
    file->files->open_count += fd >= 0;
    file->files->has_lost_file |= fd < 0;
}

struct rp_lazy_file *rp_lazy_file_add(struct rp_lazy_files *files, int fd, const char *path)
{
    size_t path_size = strlen(path) + 1;
    struct rp_lazy_file *file = malloc(sizeof *file + path_size);
    files->is_out_of_memory |= !file;
    if (!file)
        return NULL;
    *file = (struct rp_lazy_file){files, files->files, .fd = -1};
    memcpy(file->path, path, path_size);
    files->files = file;
    files->table_bytes += sizeof *file + path_size;
    keep_open(file, fstat(fd, &file->status) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1);
    return file;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           rp_modified_epoch_ns(a) == rp_modified_epoch_ns(b);
}

static int descriptor_of(struct rp_lazy_file *file)
{
    if (file->fd >= 0 || file->files->has_lost_file)
        return file->fd;
    struct stat now;
    int fd = rp_open_regular_file(file->path, &now);
    if (fd >= 0 && !is_same(&now, &file->status)) {
        close(fd);
        fd = -1;
    }
    keep_open(file, fd);
    return fd;
}

struct rp_span rp_lazy_section_add(struct rp_lazy_file *file, struct rp_stored_section stored)
{
    uint64_t file_size = file ? (uint64_t)file->status.st_size : 0;
    if (!file || stored.offset > file_size || stored.stored_size > file_size - stored.offset ||
        stored.size > MAX_SECTION_SIZE)
        return (struct rp_span){0};
    struct rp_lazy_files *files = file->files;
    size_t size = sizeof(struct rp_lazy_section) + (stored.size / PIECE_SIZE + 1) * sizeof(void *);
    struct rp_lazy_section *section = calloc(1, size);
    if (section && stored.packing != RP_PACKING_NONE)
        section->inflater = rp_inflater_create(&stored);
    if (!section || (stored.packing != RP_PACKING_NONE && !section->inflater)) {
        files->is_out_of_memory = true;
        free(section);
        return (struct rp_span){0};
    }
    section->file = file;
    section->stored = stored;
    section->next = files->sections;
    files->sections = section;
    files->table_bytes += size;
    return (struct rp_span){section, 0, stored.size};
}

static void free_pieces(struct rp_lazy_piece **list)
{
    for (struct rp_lazy_piece *piece; (piece = *list); free(piece)) {
        *list = piece->next;
        if (piece->slot)
            *piece->slot = NULL;
    }
}

/* It is in no section's table yet. Past the limit, the oldest is used again. */
static struct rp_lazy_piece *take_piece(struct rp_lazy_files *files, bool is_pinned)
{
    struct rp_lazy_piece *piece = files->oldest;
    bool is_pool_full = files->pool && files->pool->piece_count >= 3 * MAX_PIECES;
    if (!is_pinned && files->piece_count >= (is_pool_full ? MIN_PIECES : MAX_PIECES)) {
        files->oldest = piece->next;
        if (piece->slot)
            *piece->slot = NULL;
    } else if ((piece = malloc(sizeof *piece))) {
        ++*(is_pinned ? &files->pinned_count : &files->piece_count);
        if (files->pool)
            files->pool->piece_count += !is_pinned;
    } else {
        return NULL;
    }
    piece->slot = NULL;
    piece->next = is_pinned ? files->pinned : NULL;
    if (is_pinned)
        return files->pinned = piece;
    *(files->oldest ? &files->newest->next : &files->oldest) = piece;
    return files->newest = piece;
}

/* Reads from `at` to the end of its piece, and keeps that if it is a whole piece and a new one. */
static int read_on(struct rp_lazy_section *section, int fd, uint64_t at)
{
    size_t size = RP_MIN(PIECE_SIZE - at % PIECE_SIZE, section->stored.size - at);
    if (at % PIECE_SIZE != 0 || section->pieces[at / PIECE_SIZE]) {
        uint8_t passed[PIECE_SIZE];
        return rp_inflater_read(section->inflater, fd, passed, size);
    }
    if (section->is_costly && section->file->files->pinned_count == MAX_PINNED_PIECES)
        return -EFBIG;
    struct rp_lazy_piece *piece = take_piece(section->file->files, section->is_costly);
    if (!piece)
        return -ENOMEM;
    int result = 0;
    if (section->inflater)
        result = rp_inflater_read(section->inflater, fd, piece->bytes, size);
    else if (pread(fd, piece->bytes, size, (off_t)(section->stored.offset + at)) != (ssize_t)size)
        result = -EIO;
    if (result == 0)
        *(piece->slot = &section->pieces[at / PIECE_SIZE]) = piece;
    return result;
}

static struct rp_lazy_piece *load_piece(struct rp_lazy_section *section, uint64_t index)
{
    struct rp_lazy_files *files = section->file->files;
    uint64_t start = index * PIECE_SIZE, at = start;
    int fd = section->problem ? -1 : descriptor_of(section->file), result = 0;
    if (section->inflater && fd >= 0) {
        at = rp_inflater_approach(section->inflater, start);
        section->is_costly |= start < section->furthest && start - at > COSTLY_DISTANCE;
        section->furthest = RP_MAX(section->furthest, start);
    }
    for (; fd >= 0 && result == 0 && at <= start; at += PIECE_SIZE - at % PIECE_SIZE)
        result = read_on(section, fd, at);
    files->is_out_of_memory |= result == -ENOMEM;
    files->has_lost_file |= result == -EIO;
    if (result == -EBADMSG)
        section->problem = "has a compressed section that is damaged";
    else if (result == -EFBIG)
        section->problem = "is over 1 GiB, and compressed with zstd in one piece";
    files->problem = section->problem ? section->problem : files->problem;
    return section->pieces[index];
}

size_t rp_span_read(struct rp_span span, uint64_t offset, void *bytes, size_t size)
{
    if (offset >= span.size)
        return 0;
    uint64_t at = span.start + offset;
    struct rp_lazy_piece *piece = span.section->pieces[at / PIECE_SIZE];
    if (!piece && !(piece = load_piece(span.section, at / PIECE_SIZE)))
        return 0;
    size = RP_MIN(size, RP_MIN(span.size - offset, PIECE_SIZE - at % PIECE_SIZE));
    memcpy(bytes, piece->bytes + at % PIECE_SIZE, size);
    return size;
}

bool rp_span_append_text(struct rp_span span, uint64_t offset, struct rp_buffer *out)
{
    char part[256];
    size_t start = out->size;
    for (size_t got, done = 0;
         done < MAX_TEXT_SIZE && (got = rp_span_read(span, offset + done, part, sizeof part)) > 0;
         done += got) {
        size_t length = strnlen(part, got);
        rp_buffer_append(out, part, length);
        if (length < got)
            return !out->failed;
    }
    out->size = start;
    rp_buffer_append(out, "", 0);
    return false;
}

struct rp_span rp_span_part(struct rp_span span, uint64_t offset, uint64_t size)
{
    if (offset > span.size || size > span.size - offset)
        return (struct rp_span){0};
    return (struct rp_span){span.section, span.start + offset, size};
}

void rp_lazy_files_rest(struct rp_lazy_files *files)
{
    close_all(files);
    free_pieces(&files->oldest);
    free_pieces(&files->pinned);
    if (files->pool) {
        files->pool->piece_count -= files->piece_count;
        files->pool->open = files->pool->open == files ? NULL : files->pool->open;
    }
    files->piece_count = files->pinned_count = 0;
    for (struct rp_lazy_section *section = files->sections; section; section = section->next)
        if (section->inflater)
            rp_inflater_rest(section->inflater);
}

size_t rp_lazy_files_memory(const struct rp_lazy_files *files)
{
    size_t size = files->table_bytes;
    for (const struct rp_lazy_section *section = files->sections; section; section = section->next)
        size += section->inflater ? rp_inflater_memory(section->inflater) : 0;
    return size;
}

void rp_lazy_files_free(struct rp_lazy_files *files)
{
    rp_lazy_files_rest(files);
    for (struct rp_lazy_section *section; (section = files->sections); free(section)) {
        files->sections = section->next;
        rp_inflater_destroy(section->inflater);
    }
    for (struct rp_lazy_file *file; (file = files->files); free(file))
        files->files = file->next;
    *files = (struct rp_lazy_files){0};
}
