#include "transport/homes.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "proto/fields.h"
#include "proto/profile.h"

#define FIRST_PERSON_UID 1000
#define NOBODY_UID 65534
/* Every path is compared with each home. Past this, homes are still known by their folder. */
#define MAX_LIST_SIZE (16 * RP_KIB)

/* Folders whose members are named after users. Some are mounted anywhere, as in /mnt/c/Users. */
static const struct parent {
    const char *path;
    bool is_anywhere, holds_homes;
} parents[] = {
    {"/home/", true, true},       {"/homes/", true, true},   {"/Users/", true, true},
    {"/users/", false, true},     {"/media/", false, false}, {"/run/media/", false, false},
    {"/run/user/", false, false},
};

struct string {
    struct rp_bytes text;
    bool is_path; /* or may quote one, and is not the app's own word */
};

typedef RP_ARRAY(struct string) strings;

static bool next_home(const struct rp_buffer *homes, const char **home)
{
    *home = *home ? *home + strlen(*home) + 1 : homes->data;
    return *home && !homes->failed && *home < homes->data + homes->size;
}

static bool is_alphanumeric(char byte)
{
    return (byte >= '0' && byte <= '9') || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z') ||
           (unsigned char)byte >= 0x80;
}

static bool is_in_name(char byte)
{
    return is_alphanumeric(byte) || (byte && strchr("._-+@~\\", byte));
}

static bool has_at(struct rp_bytes text, size_t at, const char *word)
{
    return text.size - at >= strlen(word) && memcmp(text.data + at, word, strlen(word)) == 0;
}

static bool has_word_at(struct rp_bytes text, size_t at, const char *word)
{
    size_t end = at + strlen(word);
    return has_at(text, at, word) && (end == text.size || !is_alphanumeric(text.data[end]));
}

static bool starts_path(struct rp_bytes text, size_t at)
{
    return at == 0 || !is_in_name(text.data[at - 1]);
}

static size_t skip_name(struct rp_bytes text, size_t at)
{
    while (at < text.size && is_in_name(text.data[at]))
        at++;
    return at;
}

/* Where the name of a folder ends, which may have spaces in it. 0 if no slash follows it. */
static size_t skip_folder(struct rp_bytes text, size_t at)
{
    size_t end = skip_name(text, at);
    while (end + 1 < text.size && (text.data[end] == ' ' || text.data[end] == '\'') &&
           is_in_name(text.data[end + 1]))
        end = skip_name(text, end + 1);
    return end < text.size && text.data[end] == '/' ? end : 0;
}

/* Where a user's folder that starts here ends, by its parent's name alone; or 0. */
static size_t skip_usual_home(struct rp_bytes text, size_t at, bool *is_home)
{
    bool is_start = starts_path(text, at);
    for (const struct parent *parent = parents; parent < parents + RP_COUNT(parents); parent++) {
        if (!has_at(text, at, parent->path) || !(is_start || parent->is_anywhere))
            continue;
        size_t name = at + strlen(parent->path), end = skip_folder(text, name);
        if (end == 0 && is_start)
            end = skip_name(text, name);
        *is_home = is_start && parent->holds_homes;
        return end > name ? end : 0;
    }
    return 0;
}

/* The name in a home. One such as /root, /app or /tmp has none, and may as well be a route. */
static const char *name_in(const char *home)
{
    const char *slash = strrchr(home, '/');
    return slash == home ? NULL : slash + 1;
}

static size_t skip_home(const struct rp_buffer *homes, struct string string, size_t at)
{
    bool is_home = false;
    size_t end = string.is_path ? skip_usual_home(string.text, at, &is_home) : 0;
    for (const char *home = NULL; next_home(homes, &home);) {
        size_t home_end = at + strlen(home);
        if (has_word_at(string.text, at, home) &&
            (name_in(home) || (string.is_path && starts_path(string.text, at) &&
                               skip_name(string.text, home_end) == home_end)))
            end = RP_MAX(end, home_end);
    }
    return end;
}

/* As in /scratch/alice/ and _bazel_alice/. A file's own name stays, since it may be a program's. */
static size_t skip_user(const struct rp_buffer *homes, struct rp_bytes text, size_t at)
{
    if (at > 0 && is_alphanumeric(text.data[at - 1]))
        return 0;
    size_t end = 0;
    for (const char *home = NULL; next_home(homes, &home);) {
        const char *name = name_in(home);
        if (name && name[0] == text.data[at] && has_word_at(text, at, name) &&
            skip_folder(text, at))
            end = RP_MAX(end, at + strlen(name));
    }
    return end;
}

static void hide(const struct rp_buffer *homes, struct string string, struct rp_buffer *out)
{
    struct rp_bytes text = string.text;
    /* A system's folders are named after its packages, as some of its accounts are. */
    bool hides_names = string.is_path && !has_at(text, 0, "/usr/") && !has_at(text, 0, "/lib/");
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        bool is_slash = text.data[at] == '/';
        size_t end = is_slash      ? skip_home(homes, string, at)
                     : hides_names ? skip_user(homes, text, at)
                                   : 0;
        if (end == 0) {
            at++;
            continue;
        }
        rp_buffer_append(out, text.data + copied,
                         at - copied + (is_slash && !starts_path(text, at)));
        rp_buffer_append(out, "~", 1);
        copied = at = end;
    }
    rp_buffer_append(out, text.data + copied, text.size - copied);
}

void rp_homes_hide_in_text(const struct rp_buffer *homes, struct rp_bytes text,
                           struct rp_buffer *out)
{
    if (text.size > 0)
        hide(homes, (struct string){text, false}, out);
}

static void add_home(struct rp_buffer *homes, const char *path, size_t size)
{
    while (size > 0 && path[size - 1] == '/')
        size--;
    if (size == 0 || path[0] != '/' || memchr(path, '\0', size) ||
        homes->size + size > MAX_LIST_SIZE)
        return;
    for (const char *home = NULL; next_home(homes, &home);)
        if (strlen(home) == size && memcmp(home, path, size) == 0)
            return;
    rp_buffer_append(homes, path, size);
    rp_buffer_append(homes, "", 1);
}

static void add_user(struct rp_buffer *homes, const char *name)
{
    char path[NAME_MAX];
    if (name && name[0] && strcmp(name, "root") != 0) {
        snprintf(path, sizeof path, "/home/%s", name);
        add_home(homes, path, strlen(path));
    }
}

static void add_account(struct rp_buffer *homes, char *line)
{
    enum { NAME, PASSWORD, USER_ID, GROUP_ID, COMMENT, HOME, FIELD_COUNT };
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&line, ":\n");
    long long id = fields[HOME] && fields[NAME][0] != '#' ? strtoll(fields[USER_ID], NULL, 10) : 0;
    if (id < FIRST_PERSON_UID || id == NOBODY_UID)
        return;
    bool is_own = id == geteuid();
    if (is_own)
        add_user(homes, fields[NAME]);
    if (is_own ||
        (strncmp(fields[HOME], "/home/", strlen("/home/")) != 0 && homes->size < MAX_LIST_SIZE / 2))
        add_home(homes, fields[HOME], strlen(fields[HOME]));
}

/* Not getpwuid, which may load modules into the host and wait for a directory server. */
static void add_accounts(struct rp_buffer *homes)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return;
    char line[4096];
    while (fgets(line, sizeof line, file))
        add_account(homes, line);
    fclose(file);
}

void rp_homes_find(struct rp_buffer *homes)
{
    const char *const paths[] = {rp_system_variable("HOME"), "/root"};
    for (size_t i = 0; i < RP_COUNT(paths); i++)
        if (paths[i])
            add_home(homes, paths[i], strlen(paths[i]));
    add_user(homes, rp_system_variable("USER"));
    add_accounts(homes);
}

static struct rp_span span_of(struct rp_bytes bytes)
{
    const uint8_t *start = (const uint8_t *)bytes.data;
    return (struct rp_span){start, bytes.size ? start + bytes.size : start};
}

static void mark_paths(strings *table, struct rp_span message, uint64_t first, uint64_t last)
{
    for (struct rp_field field; rp_take_field(&message, &field);)
        if (field.number >= first && field.number <= last && field.value < table->count)
            table->items[field.value].is_path = true;
}

/* False when memory ran out. */
static bool read_strings(struct rp_bytes pprof, strings *table)
{
    struct rp_field field;
    for (struct rp_span rest = span_of(pprof); rp_take_field(&rest, &field);) {
        if (field.number != RP_PROFILE_STRING)
            continue;
        struct rp_bytes text = {(const char *)field.payload.at, rp_span_size(field.payload)};
        bool is_path = has_at(text, 0, RP_COMMENT_NOTE) || has_at(text, 0, RP_COMMENT_HOME);
        if (!rp_array_push(table, (struct string){text, is_path}))
            return false;
    }
    for (struct rp_span rest = span_of(pprof); rp_take_field(&rest, &field);)
        if (field.number == RP_PROFILE_MAPPING)
            mark_paths(table, field.payload, RP_MAPPING_FILENAME, RP_MAPPING_FILENAME);
        else if (field.number == RP_PROFILE_FUNCTION)
            mark_paths(table, field.payload, RP_FUNCTION_NAME, RP_FUNCTION_FILENAME);
    return true;
}

void rp_homes_learn(struct rp_buffer *homes, struct rp_bytes pprof)
{
    strings table = {0};
    homes->failed |= !read_strings(pprof, &table);
    for (size_t i = 0; i < table.count; i++) {
        struct rp_bytes text = table.items[i].text;
        size_t prefix = strlen(RP_COMMENT_HOME);
        if (has_at(text, 0, RP_COMMENT_HOME))
            add_home(homes, text.data + prefix, text.size - prefix);
        for (size_t at = 0; table.items[i].is_path && at < text.size; at++) {
            bool is_home = false;
            size_t end = text.data[at] == '/' ? skip_usual_home(text, at, &is_home) : 0;
            if (end > 0 && is_home)
                add_home(homes, text.data + at, end - at);
        }
    }
    free(table.items);
}

void rp_homes_hide_in_pprof(const struct rp_buffer *homes, struct rp_bytes pprof,
                            struct rp_buffer *out)
{
    strings table = {0};
    struct rp_buffer hidden = {0};
    out->failed |= homes->failed || !read_strings(pprof, &table);
    struct rp_span rest = span_of(pprof);
    const uint8_t *copied = rest.at;
    struct rp_field field;
    size_t index = 0;
    for (const uint8_t *start = rest.at; index < table.count && rp_take_field(&rest, &field);
         start = rest.at) {
        if (field.number != RP_PROFILE_STRING)
            continue;
        struct string string = table.items[index++];
        if (!memchr(string.text.data, '/', string.text.size))
            continue;
        hidden.size = 0;
        hide(homes, string, &hidden);
        if (hidden.failed || (hidden.size == string.text.size &&
                              memcmp(hidden.data, string.text.data, hidden.size) == 0))
            continue;
        rp_buffer_append(out, copied, (size_t)(start - copied));
        rp_put_bytes_field(out, RP_PROFILE_STRING, hidden.data, hidden.size);
        copied = rest.at;
    }
    rp_buffer_append(out, copied, (size_t)(rest.end - copied));
    out->failed |= hidden.failed;
    rp_buffer_free(&hidden);
    free(table.items);
}
