#include "flags/plist.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/sys.h"
#include "flags/plist_formats.h"

#define OUR_PREFIX "profiling_"
#define SPARE_ROOM (32 * RP_KIB)

static int refuse_size(const char *name, struct rp_error *error)
{
    return rp_fail(error, -EFBIG, "%s is larger than the limit of 1 MiB", name);
}

int rp_plist_parse(struct rp_plist *plist, const void *bytes, size_t size, const char *name,
                   struct rp_error *error)
{
    if (size > RP_PLIST_MAX_SIZE)
        return refuse_size(name, error);
    struct rp_error cause;
    int result = rp_plist_is_binary(bytes, size)
                     ? rp_plist_read_binary(plist, bytes, size, &cause)
                     : rp_plist_read_xml(plist, bytes, size, NULL, &cause);
    if (result == -ENOMEM)
        return rp_fail(error, result, "%s does not fit in memory", name);
    if (result != 0)
        return rp_fail(error, result, "%s %s", name, cause.message);
    if (!rp_plist_is(plist->root, RP_PLIST_DICT))
        return rp_fail(error, -EBADMSG, "%s must hold a <dict> of flags", name);
    return 0;
}

/* Not strerror, which may allocate and lock to translate its text. */
static int refuse_file(const char *path, int code, struct rp_error *error)
{
    static const char *const causes[] = {
        [ENOENT] = "No such file or directory",
        [EIO] = "Input/output error",
        [EPERM] = "Operation not permitted",
        [EAGAIN] = "Resource temporarily unavailable",
        [EACCES] = "Permission denied",
        [ENOTDIR] = "Not a directory",
        [EMFILE] = "Too many open files",
        [ENOMEM] = "Cannot allocate memory",
        [ELOOP] = "Too many levels of symbolic links",
    };
    if ((size_t)-code < RP_COUNT(causes) && causes[-code])
        return rp_fail(error, code, "cannot open %s: %s", path, causes[-code]);
    return rp_fail(error, code, "cannot open %s: errno %d", path, -code);
}

/* Returns how much was read. */
static long read_file(const char *path, char *bytes, size_t size)
{
    /* A pipe may have taken its place since it was checked. */
    int fd = rp_sys_open(RP_SYS_CURRENT_FOLDER, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fd;
    size_t done = 0;
    long got = 0;
    while (done < size && (got = rp_sys_read_at(fd, bytes + done, size - done, done)) > 0)
        done += (size_t)got;
    rp_sys_close(fd);
    return got < 0 ? got : (long)done;
}

int rp_plist_load(struct rp_plist *plist, const char *path, struct rp_error *error)
{
    struct rp_sys_status status;
    int result = rp_sys_stat(RP_SYS_CURRENT_FOLDER, path, &status);
    if (result != 0)
        return refuse_file(path, result, error);
    if (!status.is_regular)
        return rp_fail(error, -EINVAL, "%s is not a regular file", path);
    if (status.size > RP_PLIST_MAX_SIZE)
        return refuse_size(path, error);
    /* With room to spare, since a larger file may replace it just now. */
    size_t room = status.size + SPARE_ROOM;
    char *bytes = rp_plist_allocate(plist, room);
    long size = bytes ? read_file(path, bytes, room) : -ENOMEM;
    return size < 0 ? refuse_file(path, (int)size, error)
                    : rp_plist_parse(plist, bytes, (size_t)size, path, error);
}

static int set_from_node(struct rp_flag_layer *layer, enum rp_flag flag,
                         const struct rp_plist_node *node, struct rp_error *error)
{
    switch (node->type) {
    case RP_PLIST_BOOLEAN:
        return rp_flag_set_text(layer, flag, node->integer ? "true" : "false", error);
    case RP_PLIST_INTEGER:
        return rp_flag_set(layer, flag, (double)node->integer, error);
    case RP_PLIST_REAL:
        return rp_flag_set(layer, flag, node->real, error);
    case RP_PLIST_TEXT:
        return rp_flag_set_text(layer, flag, node->text, error);
    case RP_PLIST_ARRAY:
        return rp_flag_refuse(flag, "an array", error);
    case RP_PLIST_DICT:
        return rp_flag_refuse(flag, "a dictionary", error);
    default:
        return rp_flag_refuse(flag, "data or a date", error);
    }
}

/* False when it logged a warning. */
static bool read_entry(const struct rp_plist_node *node, const char *name,
                       struct rp_flag_layer *layer, const struct rp_logger *logger)
{
    struct rp_error error;
    const char *key = node->key;
    enum rp_flag flag = rp_flag_find(key);
    if (flag != RP_FLAG_COUNT) {
        layer->is_bad[flag] = set_from_node(layer, flag, node, &error) != 0;
        if (layer->is_bad[flag])
            rp_log(logger, RP_LOG_WARNING, "%s: %s %s; it %s", name, key, error.message,
                   rp_flag_fails_closed(flag) ? "keeps its last good value, or else is off"
                                              : "is ignored");
        return !layer->is_bad[flag];
    }
    flag = rp_flag_find_similar(key);
    if (flag != RP_FLAG_COUNT) {
        layer->is_bad[flag] = !layer->is_set[flag];
        rp_log(logger, RP_LOG_WARNING, "%s: '%s' is not a flag, and is ignored; did you mean %s?",
               name, key, rp_flag_table[flag].key);
        return false;
    }
    if (strncmp(key, OUR_PREFIX, strlen(OUR_PREFIX)) != 0)
        return true;
    rp_log(logger, RP_LOG_WARNING, "%s: '%.64s' is not a flag of this version, and is ignored",
           name, key);
    return false;
}

size_t rp_flag_plist_read_dict(const struct rp_plist_node *dict, const char *name,
                               struct rp_flag_layer *layer, const struct rp_logger *logger)
{
    size_t warnings = 0;
    unsigned counts[RP_FLAG_COUNT + 1] = {0};
    for (const struct rp_plist_node *node = dict->first; node; node = node->next)
        counts[rp_flag_find(node->key)]++;
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        if (counts[flag] < 2)
            continue;
        rp_log(logger, RP_LOG_WARNING, "%s: %s is there %u times; only the last one counts", name,
               rp_flag_table[flag].key, counts[flag]);
        warnings++;
    }
    for (const struct rp_plist_node *node = dict->first; node; node = node->next) {
        enum rp_flag flag = rp_flag_find(node->key);
        if (flag == RP_FLAG_COUNT || --counts[flag] == 0)
            warnings += !read_entry(node, name, layer, logger);
    }
    return warnings;
}

int rp_flag_plist_parse(const void *bytes, size_t size, const char *name,
                        struct rp_flag_layer *layer, const struct rp_logger *logger,
                        struct rp_error *error)
{
    struct rp_plist plist = {0};
    int result = rp_plist_parse(&plist, bytes, size, name, error);
    if (result == 0)
        rp_flag_plist_read_dict(plist.root, name, layer, logger);
    rp_plist_free(&plist);
    return result;
}

int rp_flag_plist_read(const char *path, struct rp_flag_layer *layer,
                       const struct rp_logger *logger, struct rp_error *error)
{
    struct rp_plist plist = {0};
    int result = rp_plist_load(&plist, path, error);
    if (result == 0)
        rp_flag_plist_read_dict(plist.root, path, layer, logger);
    rp_plist_free(&plist);
    return result;
}
