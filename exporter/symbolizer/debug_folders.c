#include "exporter/symbolizer/debug_folders.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern_table.h"
#include "base/posix.h"
#include "base/random.h"
#include "exporter/symbolizer/binary.h"

#define SCAN_SHARE 100
#define PACKAGE_SUFFIX ".dwp"

/* Offsets are in the scan's text. */
struct keys {
    size_t first, size;
};

struct entry {
    size_t path;
    uint64_t stamp;
    uint32_t next; /* with the same key, counted from 1 */
};

struct scan {
    struct rp_buffer text;
    /* Of each file and folder, so that links lead round no circle, and no file is read twice. */
    struct rp_intern_table identities;
    RP_ARRAY(struct keys) keys_of_identity;
    struct rp_intern_table keys;
    RP_ARRAY(uint32_t) first_entries; /* of each key */
    RP_ARRAY(struct entry) entries;
    uint64_t stamp;
};

struct rp_debug_folders {
    struct scan scan;
    int64_t next_scan_ns;
    char list[];
};

/* Copies the list's first line, and returns the rest. NULL at its end. */
static const char *take_path(const char *list, char path[PATH_MAX])
{
    list += strspn(list, "\r\n");
    size_t length = strcspn(list, "\r\n");
    snprintf(path, PATH_MAX, "%.*s", (int)RP_MIN(length, PATH_MAX), list);
    return length > 0 ? list + length : NULL;
}

int rp_debug_folders_check(const char *list, struct rp_error *error)
{
    char path[PATH_MAX];
    while (list && (list = take_path(list, path)))
        if (access(path, R_OK) != 0)
            return rp_fail_errno(error, "cannot look for debug files in %s", path);
    return 0;
}

struct rp_debug_folders *rp_debug_folders_create(const char *list)
{
    struct rp_debug_folders *folders = calloc(1, sizeof *folders + strlen(list) + 1);
    if (folders)
        memcpy(folders->list, list, strlen(list) + 1);
    return folders;
}

static void free_scan(struct scan *scan)
{
    rp_buffer_free(&scan->text);
    rp_intern_table_free(&scan->identities);
    rp_intern_table_free(&scan->keys);
    free(scan->keys_of_identity.items);
    free(scan->first_entries.items);
    free(scan->entries.items);
}

void rp_debug_folders_destroy(struct rp_debug_folders *folders)
{
    if (folders)
        free_scan(&folders->scan);
    free(folders);
}

static void read_keys(const char *path, struct rp_buffer *keys)
{
    static rp_binary_identifier *const identifiers[] = {RP_BINARY_IDENTIFIERS};
    struct stat status;
    errno = 0;
    int fd = rp_open_regular_file(path, &status);
    size_t start = keys->size;
    bool is_binary = false;
    for (size_t i = 0; fd >= 0 && i < RP_COUNT(identifiers) && !is_binary; i++)
        is_binary = identifiers[i](fd, (uint64_t)status.st_size, keys);
    keys->failed |= rp_failure_is_transient(errno) && errno != EIO;
    if (fd >= 0)
        close(fd);
    const char *name = path + rp_folder_length(path), *suffix = strrchr(name, '.');
    if (is_binary && suffix && strcmp(suffix, PACKAGE_SUFFIX) == 0)
        rp_buffer_append(keys, RP_PACKAGE_KEY, sizeof RP_PACKAGE_KEY);
    else if (is_binary && keys->size == start)
        rp_buffer_append(keys, name, strlen(name) + 1);
}

static void add_entry(struct scan *scan, const char *key, struct entry entry)
{
    uint32_t id = rp_array_reserve(&scan->first_entries, 1)
                      ? rp_intern_table_add(&scan->keys, key, strlen(key))
                      : 0;
    if (id > scan->first_entries.count)
        scan->first_entries.items[scan->first_entries.count++] = 0;
    scan->stamp += entry.stamp;
    entry.next = id ? scan->first_entries.items[id - 1] : 0;
    if (id && rp_array_push(&scan->entries, entry))
        scan->first_entries.items[id - 1] = (uint32_t)scan->entries.count;
    else
        scan->text.failed = true;
}

/* `known` is the last scan's id for this very file, or 0. */
static struct keys add_file(struct scan *scan, const struct scan *last, uint32_t known,
                            const char *path, uint64_t stamp)
{
    struct keys keys = {.first = scan->text.size};
    struct keys old = known ? last->keys_of_identity.items[known - 1] : (struct keys){0};
    if (!known)
        read_keys(path, &scan->text);
    else if (old.size > 0)
        rp_buffer_append(&scan->text, last->text.data + old.first, old.size);
    keys.size = scan->text.size - keys.first;
    struct entry entry = {scan->text.size, stamp, 0};
    if (keys.size > 0)
        rp_buffer_append(&scan->text, path, strlen(path) + 1);
    for (size_t at = keys.first; at < entry.path && !scan->text.failed;
         at += strlen(scan->text.data + at) + 1)
        add_entry(scan, scan->text.data + at, entry);
    return keys;
}

static void visit(struct scan *scan, const struct scan *last, char path[PATH_MAX]);

/* In order of name, so that of two files with one build id the same always wins. */
static void visit_folder(struct scan *scan, const struct scan *last, char path[PATH_MAX])
{
    struct dirent **names;
    int count = scandir(path, &names, NULL, alphasort);
    scan->text.failed |= count < 0 && errno == ENOMEM;
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    for (int i = count; i-- > 0; free(names[i])) {
        const char *name = names[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            (size_t)snprintf(path + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length)
            visit(scan, last, path);
    }
    if (count >= 0)
        free((void *)names);
}

static void visit(struct scan *scan, const struct scan *last, char path[PATH_MAX])
{
    struct stat status;
    if (scan->text.failed || stat(path, &status) != 0)
        return;
    /* The time of the last change also moves when a file is renamed, or becomes readable. */
    uint64_t identity[] = {(uint64_t)status.st_dev, status.st_ino, (uint64_t)status.st_size,
                           rp_changed_epoch_ns(&status)};
    size_t count = scan->keys_of_identity.count;
    uint32_t id = rp_array_reserve(&scan->keys_of_identity, 1)
                      ? rp_intern_table_add(&scan->identities, identity, sizeof identity)
                      : 0;
    scan->text.failed |= !id;
    if (id <= count)
        return;
    struct keys keys = {0};
    if (S_ISREG(status.st_mode))
        keys =
            add_file(scan, last, rp_intern_table_find(&last->identities, identity, sizeof identity),
                     path, rp_mix64(status.st_ino ^ rp_mix64(identity[2] ^ rp_mix64(identity[3]))));
    scan->keys_of_identity.items[scan->keys_of_identity.count++] = keys;
    if (S_ISDIR(status.st_mode))
        visit_folder(scan, last, path);
}

bool rp_debug_folders_refresh(struct rp_debug_folders *folders)
{
    int64_t start_ns = rp_monotonic_ns();
    if (!folders || start_ns < folders->next_scan_ns)
        return true;
    struct scan scan = {0};
    char path[PATH_MAX];
    for (const char *list = folders->list; (list = take_path(list, path));)
        visit(&scan, &folders->scan, path);
    if (scan.text.failed) {
        free_scan(&scan);
        return false;
    }
    free_scan(&folders->scan);
    folders->scan = scan;
    folders->next_scan_ns = start_ns + SCAN_SHARE * (rp_monotonic_ns() - start_ns);
    return true;
}

const char *rp_debug_folders_next(const struct rp_debug_folders *folders, const char *key,
                                  size_t *cursor)
{
    if (!folders)
        return NULL;
    const struct scan *scan = &folders->scan;
    uint32_t id = rp_intern_table_find(&scan->keys, key, strlen(key));
    if (id)
        *cursor =
            *cursor ? scan->entries.items[*cursor - 1].next : scan->first_entries.items[id - 1];
    return id && *cursor ? scan->text.data + scan->entries.items[*cursor - 1].path : NULL;
}

uint64_t rp_debug_folders_stamp(const struct rp_debug_folders *folders, const char *key)
{
    if (!key)
        return folders ? folders->scan.stamp : 0;
    uint64_t stamp = 0;
    for (size_t cursor = 0; rp_debug_folders_next(folders, key, &cursor);)
        stamp += folders->scan.entries.items[cursor - 1].stamp;
    return stamp;
}
