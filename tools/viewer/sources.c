#include "tools/viewer/sources.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "tools/report/code_paths.h"
#include "tools/viewer/profile_json.h"

#define MAX_FILE_SIZE (32 * RP_MIB)
#define MAX_LINE_SIZE 300
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void rp_page_sources_free(struct rp_page_sources *sources)
{
    rp_intern_table_free(&sources->paths);
    rp_intern_table_free(&sources->lines);
}

/* 0 without memory. */
static uint32_t add_path(struct rp_page_sources *sources, const char *path)
{
    struct rp_buffer clean = {0};
    rp_source_append_clean(&clean, path);
    rp_buffer_append(&clean, "", 1);
    uint32_t id = clean.failed ? 0 : rp_intern_table_add(&sources->paths, clean.data, clean.size);
    rp_buffer_free(&clean);
    return id;
}

static void append_location(struct rp_buffer *out, const struct rp_profile *profile,
                            struct rp_location location, struct rp_page_sources *sources,
                            uint32_t *paths_by_string)
{
    for (uint32_t i = location.line_count; i-- > 0;) {
        struct rp_line line = location.lines[i];
        uint32_t file = line.line ? rp_profile_function(profile, line.function).filename : 0;
        if (file && !paths_by_string[file])
            paths_by_string[file] = add_path(sources, rp_profile_string(profile, file));
        uint32_t pair[] = {paths_by_string[file], file ? line.line : 0};
        out->failed |=
            file && (!pair[0] || (sources->wants_text &&
                                  !rp_intern_table_add(&sources->lines, pair, sizeof pair)));
        rp_buffer_printf(out, "%" PRIu32 ",%" PRIu32 "%s", pair[0], pair[1], i ? "," : "");
    }
}

void rp_page_append_lines(struct rp_buffer *out, const struct rp_profile *profile,
                          struct rp_page_sources *sources)
{
    if (profile->start_epoch_ns > 0 &&
        (!sources->first_epoch_ns || profile->start_epoch_ns < sources->first_epoch_ns))
        sources->first_epoch_ns = profile->start_epoch_ns;
    uint32_t *paths = calloc((size_t)rp_intern_table_count(&profile->strings) + 1, sizeof *paths);
    rp_buffer_printf(out, ",\"lines\":[[]");
    for (uint32_t id = 1; paths && id <= rp_intern_table_count(&profile->locations); id++) {
        rp_buffer_printf(out, ",[");
        append_location(out, profile, rp_profile_location(profile, id), sources, paths);
        rp_buffer_printf(out, "]");
    }
    rp_buffer_printf(out, "]");
    out->failed |= !paths;
    free(paths);
}

/* A profile may come from anyone and name any file, so only these get into a page. */
static bool is_source_name(const char *path)
{
    static const char *const suffixes[] = {
        "c",   "h",   "cc",  "cpp", "cxx", "c++", "cppm",  "hh",  "hpp", "hxx", "h++", "inc", "inl",
        "ipp", "tcc", "tpp", "def", "cu",  "cuh", "s",     "asm", "m",   "mm",  "y",   "yy",  "l",
        "ll",  "rs",  "go",  "zig", "d",   "nim", "swift", "f",   "f90", "adb", "ml",  "hs",  "py",
        "pyx", "js",  "mjs", "cjs", "ts",  "rb",  "php",   "lua", "cs",  "kt",  "java"};
    const char *suffix = strrchr(rp_path_tail(path, 1), '.');
    if (!suffix) /* as in <vector> */
        return strstr(path, "/include/c++/");
    for (size_t i = 0; i < RP_COUNT(suffixes); i++)
        if (strcasecmp(suffix + 1, suffixes[i]) == 0)
            return true;
    return false;
}

/* Returns 0 or a negative errno value. The name that counts is that behind all links. */
static int read_source(const char *path, struct rp_buffer *text, struct stat *status)
{
    char real[PATH_MAX];
    if (!realpath(path, real) || !is_source_name(real) || stat(real, status) != 0 ||
        !S_ISREG(status->st_mode) || status->st_size == 0)
        return -ENOENT;
    int result = rp_file_read(real, MAX_FILE_SIZE, text, NULL);
    return result == 0 && (!text->size || memchr(text->data, 0, text->size)) ? -EBADMSG : result;
}

/* A line ends in LF, CRLF or CR, as it does for a compiler. */
static void append_text(struct rp_buffer *out, const struct rp_page_sources *sources, uint32_t path,
                        const char *text)
{
    const char *before = "";
    text += strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    for (uint32_t pair[] = {path, 1}; *text; pair[1]++) {
        size_t size = strcspn(text, "\r\n");
        if (rp_intern_table_find(&sources->lines, pair, sizeof pair)) {
            char line[MAX_LINE_SIZE + sizeof "…"];
            size_t indent = strspn(text, " \t");
            snprintf(line, sizeof line, "%.*s%s", (int)RP_MIN(size - indent, MAX_LINE_SIZE),
                     text + indent, size - indent > MAX_LINE_SIZE ? "…" : "");
            rp_buffer_printf(out, "%s\"%" PRIu32 "\":", before, pair[1]);
            rp_page_append_json(out, "", rp_json_of_text(line));
            before = ",";
        }
        text += size;
        text += *text == '\r';
        text += *text == '\n';
    }
}

void rp_page_append_sources(struct rp_buffer *out, struct rp_page_sources *sources)
{
    rp_buffer_printf(out, "[{\"path\":\"\"}");
    for (uint32_t id = 1; id <= rp_intern_table_count(&sources->paths); id++) {
        const char *path = rp_intern_table_key(&sources->paths, id);
        struct rp_buffer text = {0};
        struct stat status;
        rp_page_append_json(out, ",{\"path\":", json_string(path));
        if (sources->wants_text && read_source(path, &text, &status) == 0) {
            bool is_newer = sources->first_epoch_ns > 0 &&
                            status.st_mtime > sources->first_epoch_ns / RP_SECOND;
            rp_buffer_printf(out, ",\"isNewer\":%s,\"text\":{", is_newer ? "true" : "false");
            append_text(out, sources, id, text.data);
            rp_buffer_printf(out, "}");
            sources->read_count++;
        }
        rp_buffer_printf(out, "}");
        out->failed |= text.failed;
        rp_buffer_free(&text);
    }
    rp_buffer_printf(out, "]");
}
