#include "tools/inputs/list.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/inputs/compression.h"
#include "tools/inputs/import.h"
#include "tools/inputs/input.h"
#include "tools/inputs/sniff.h"
#include "transport/sha256.h"

struct search {
    rp_names *paths;
    bool imports; /* it looks for files in other formats, and only for those */
    size_t other_count;
    struct rp_error *error;
};

static int add_path(rp_names *paths, const char *path, struct rp_error *error)
{
    char *copy = strdup(path);
    if (copy && rp_array_push(paths, copy))
        return 0;
    free(copy);
    return rp_fail(error, -ENOMEM, "out of memory");
}

struct sniffed {
    enum rp_sniffed kind;
    bool is_importable;
};

static struct sniffed sniff_file(const char *path)
{
    char bytes[RP_SNIFF_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (struct sniffed){0};
    ssize_t got = read(fd, bytes, sizeof bytes);
    close(fd);
    struct rp_bytes start = {bytes, (size_t)RP_MAX(got, 0)};
    enum rp_compression compression = rp_compression_detect(start);
    struct rp_buffer inflated = {0};
    if (compression != RP_COMPRESSION_NONE) {
        rp_decompress(compression, start, RP_SNIFF_SIZE, "", &inflated, NULL);
        start = (struct rp_bytes){inflated.data, inflated.size};
    }
    struct sniffed sniffed = {rp_sniff(start), rp_importer_find(start, RP_IS) != NULL};
    rp_buffer_free(&inflated);
    /* Too much else starts as bare protobuf might. */
    if (sniffed.is_importable || (sniffed.kind == RP_SNIFFED_PPROF && !compression))
        sniffed.kind = RP_SNIFFED_FOREIGN;
    return sniffed;
}

/* Such a file is taken whatever it holds, so that a damaged one is reported. */
static bool is_named_as_input(const char *name, bool imports)
{
    static const char *const own[] = {
        "*.pprof",  "*.pprof.gz", "*.pprof.zst", "*.pprof.lz4", "*.pb",    "*.pb.gz", "*.pb.zst",
        "*.pb.lz4", "*.prof",     "*.http",      "*.entry",     "profile", NULL};
    static const char *const imported[] = {"*.folded", "*.collapsed", "*.cpuprofile", NULL};
    for (const char *const *pattern = imports ? imported : own; *pattern; pattern++)
        if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_wanted(const struct search *search, const char *path, const char *name)
{
    struct stat status;
    bool is_named = is_named_as_input(name, search->imports);
    if (stat(path, &status) != 0)
        return is_named;
    if (!S_ISREG(status.st_mode) || rp_name_ends_with(name, ".tmp"))
        return false;
    struct sniffed sniffed = sniff_file(path);
    if (search->imports)
        return is_named || sniffed.is_importable;
    return !sniffed.is_importable && (is_named || sniffed.kind != RP_SNIFFED_FOREIGN);
}

/* False for a file of another kind, and for one that cannot be read. */
static bool digest_profile(const char *path, enum rp_input_kind kind,
                           uint8_t digest[RP_DIGEST_SIZE])
{
    struct rp_input input = {0};
    bool found = rp_input_read_upload(&input, path, NULL) == 0 && input.kind == kind;
    if (found)
        rp_sha256(input.stored.data, input.stored.size, digest);
    rp_input_free(&input);
    return found;
}

/* A fixture's folder has its profile twice, and would otherwise count double. */
static void drop_copies(rp_names *paths, size_t first)
{
    struct rp_intern_table sent = {0};
    uint8_t digest[RP_DIGEST_SIZE];
    for (size_t i = first; i < paths->count; i++)
        if (sniff_file(paths->items[i]).kind == RP_SNIFFED_REQUEST &&
            digest_profile(paths->items[i], RP_INPUT_REQUEST, digest))
            rp_intern_table_add(&sent, digest, sizeof digest);
    size_t kept = first;
    for (size_t i = first; i < paths->count; i++) {
        if (rp_intern_table_count(&sent) > 0 &&
            digest_profile(paths->items[i], RP_INPUT_PPROF, digest) &&
            rp_intern_table_find(&sent, digest, sizeof digest))
            free(paths->items[i]);
        else
            paths->items[kept++] = paths->items[i];
    }
    paths->count = kept;
    rp_intern_table_free(&sent);
}

/* Inlined, its path would fill the stack of a search that is 2,000 folders deep. */
__attribute__((noinline)) static int consider(struct search *search, const char *folder,
                                              const char *name, rp_names *subfolders)
{
    char path[PATH_MAX];
    struct stat status;
    if (rp_spool_join(path, folder, name) != 0)
        return rp_fail(search->error, -ENAMETOOLONG, "a path in %s is too long", folder);
    /* A link to a folder is not followed, since it may lead back here. */
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return add_path(subfolders, path, search->error);
    if (is_wanted(search, path, name))
        return add_path(search->paths, path, search->error);
    search->other_count += !rp_name_ends_with(name, ".json");
    return 0;
}

/* Its own files come before those of its subfolders. PATH_MAX limits the depth. */
static int search_folder(struct search *search, const char *folder)
{
    rp_names names = {0}, subfolders = {0};
    size_t first_path = search->paths->count;
    int result = rp_spool_list(folder, &names, search->error);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = consider(search, folder, names.items[i], &subfolders);
    rp_names_free(&names);
    drop_copies(search->paths, first_path);
    for (size_t i = 0; result == 0 && i < subfolders.count; i++)
        result = search_folder(search, subfolders.items[i]);
    rp_names_free(&subfolders);
    return result;
}

static int add_folder(const char *top, bool imports, rp_names *paths,
                      const struct rp_logger *logger, struct rp_error *error)
{
    struct search search = {.paths = paths, .error = error};
    size_t before = paths->count;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", top);
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
        folder[end - 1] = '\0';
    int result = search_folder(&search, folder);
    if (result == 0 && paths->count == before && imports) {
        search = (struct search){paths, true, .error = error};
        result = search_folder(&search, folder);
    }
    if (result == 0 && paths->count == before)
        return rp_fail(error, -ENOENT, "%s holds no pprof profile, outbox entry or saved request%s",
                       top, imports ? ", and no profile in another format that rumprof reads" : "");
    if (result == 0 && search.other_count > 0)
        rp_log(logger, RP_LOG_INFO, "%s: passed over %zu file%s of another kind", top,
               search.other_count, search.other_count == 1 ? "" : "s");
    return result;
}

static int list(char *const *operands, size_t count, bool imports, rp_names *paths,
                const struct rp_logger *logger, struct rp_error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct stat status;
        result = stat(operands[i], &status) == 0 && S_ISDIR(status.st_mode)
                     ? add_folder(operands[i], imports, paths, logger, error)
                     : add_path(paths, operands[i], error);
    }
    return result;
}

int rp_inputs_list(char *const *operands, size_t count, rp_names *paths,
                   const struct rp_logger *logger, struct rp_error *error)
{
    return list(operands, count, true, paths, logger, error);
}

int rp_inputs_list_uploads(char *const *operands, size_t count, rp_names *paths,
                           const struct rp_logger *logger, struct rp_error *error)
{
    return list(operands, count, false, paths, logger, error);
}
