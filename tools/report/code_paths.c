#include "tools/report/code_paths.h"

#include <ctype.h>
#include <string.h>

#include "sdk/settings/paths.h"

#define DIGITS "0123456789"
#define SHORTEST_HASH 7

bool rp_starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes != NULL;
}

bool rp_ends_with(const char *text, const char *end)
{
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

bool rp_module_is_library(const char *path)
{
    const char *name = rp_path_base_name(path);
    return rp_ends_with(name, ".so") || strstr(name, ".so.") || rp_ends_with(name, ".dylib") ||
           strstr(path, ".framework/");
}

static bool is_among(const char *word, size_t length, const char *const *words)
{
    while (*words && (strlen(*words) != length || strncmp(word, *words, length) != 0))
        words++;
    return *words != NULL;
}

static bool is_version(const char *word, size_t length)
{
    static const char *const words[] = {"old",     "new",      "before", "after", "debug",
                                        "release", "stripped", "v",      NULL};
    return is_among(word, length, words);
}

void rp_module_append_stem(struct rp_buffer *out, const char *path)
{
    /* Never empty, which would mean that the module is unknown. */
    rp_buffer_append(out, "/", *path != '\0');
    for (const char *word = rp_path_base_name(path); *word; word += strspn(word, "-_.")) {
        size_t length = strcspn(word, "-_."), kept = length;
        while (kept > 0 && isdigit((unsigned char)word[kept - 1]))
            kept--;
        bool is_hash = length >= SHORTEST_HASH && strspn(word, DIGITS "abcdef") >= length;
        if (kept > 0 && !is_hash && !is_version(word, kept)) {
            rp_buffer_append(out, word, kept);
            rp_buffer_append(out, ".", 1);
        }
        word += length;
    }
}

void rp_source_append_clean(struct rp_buffer *out, const char *path)
{
    rp_buffer_append(out, "/", *path == '/');
    size_t floor = out->size;
    while (*(path += strspn(path, "/")) && !out->failed) {
        size_t length = strcspn(path, "/");
        bool is_up = length == 2 && strncmp(path, "..", 2) == 0;
        if (is_up && out->size > floor) {
            do
                out->size--;
            while (out->size > floor && out->data[out->size - 1] != '/');
            out->data[out->size] = '\0';
        } else if (length != 1 || *path != '.') {
            rp_buffer_append(out, path, length + (path[length] == '/'));
            floor = is_up ? out->size : floor;
        }
        path += length;
    }
}

bool rp_source_is_included(const char *path)
{
    static const char *const suffixes[] = {"h",   "hh",  "hpp", "hxx", "tcc", "ipp", "inl",
                                           "inc", "def", "tbl", "in",  "y",   "yy",  "ypp",
                                           "l",   "ll",  "rl",  "re",  NULL};
    const char *dot = strrchr(rp_path_base_name(path), '.');
    return dot ? is_among(dot + 1, strlen(dot + 1), suffixes) : strstr(path, "/include/") != NULL;
}

const char *rp_path_tail(const char *path, unsigned count)
{
    for (size_t at = strlen(path); at > 0; at--)
        if (path[at - 1] == '/' && --count == 0)
            return path + at;
    return path;
}
