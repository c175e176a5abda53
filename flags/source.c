#include "flags/source.h"

#include <errno.h>
#include <string.h>

#include "base/crc32.h"
#include "base/format.h"
#include "base/sys.h"
#include "flags/plist.h"
#include "flags/service_file.h"

#define KIND "last-good"
#define PATH_KEY "path_crc32"
#define HASH_SIZE 16

const char *rp_source_state_name(enum rp_source_state state)
{
    static const char *const names[] = {"absent", "read", "last_good", "unknown"};
    return names[state];
}

static const char *hash_path(const char *path, char hash[HASH_SIZE])
{
    hash[0] = '\0';
    rp_format_number(hash, HASH_SIZE, rp_crc32(path, strlen(path)), 1);
    return hash;
}

static bool recall_defaults(const struct rp_flag_source *source, struct rp_flag_layer *layer)
{
    char path[PATH_MAX], hash[HASH_SIZE];
    rp_service_file_path(path, source->spool, KIND, source->target.service);
    struct rp_plist plist = {0};
    const struct rp_plist_node *origin =
        rp_plist_load(&plist, path, NULL) == 0 ? rp_plist_find(plist.root, PATH_KEY) : NULL;
    bool is_found = origin && rp_plist_is(origin, RP_PLIST_TEXT) &&
                    strcmp(origin->text, hash_path(source->path, hash)) == 0;
    if (is_found)
        rp_flag_plist_read_dict(plist.root, path, layer, NULL);
    rp_plist_free(&plist);
    return is_found;
}

static bool recall_remote(const struct rp_flag_source *source, struct rp_flag_layer *layer)
{
    char path[PATH_MAX] = "";
    rp_format_text(path, sizeof path, source->spool);
    rp_format_text(path, sizeof path, "/" RP_REMOTE_COPY);
    return rp_remote_read(path, &source->target, layer, NULL, NULL) == 0;
}

bool rp_source_recall(const struct rp_flag_source *source, struct rp_flag_layer *layer)
{
    *layer = (struct rp_flag_layer){0};
    bool is_found =
        source->spool[0] && (source->layer == RP_LAYER_REMOTE ? recall_remote(source, layer)
                                                              : recall_defaults(source, layer));
    rp_flag_keep_last_good(layer, &(struct rp_flag_layer){0});
    return is_found;
}

static void append_entry(char text[RP_SERVICE_FILE_MAX_SIZE], const char *key, const char *value)
{
    const char *parts[] = {"<key>", key, "</key><string>", value, "</string>\n"};
    for (size_t i = 0; i < RP_COUNT(parts); i++)
        rp_format_text(text, RP_SERVICE_FILE_MAX_SIZE, parts[i]);
}

void rp_source_remember(const struct rp_flag_source *source, const struct rp_flag_layer *layer)
{
    char path[PATH_MAX], value[RP_FLAG_TEXT_SIZE];
    char text[RP_SERVICE_FILE_MAX_SIZE] = "<plist><dict>\n";
    rp_service_file_path(path, source->spool, KIND, source->target.service);
    append_entry(text, PATH_KEY, hash_path(source->path, value));
    /* "unknown" suits no flag, so it is read back as what it is. */
    for (enum rp_flag flag = 0; layer && flag < RP_FLAG_COUNT; flag++)
        if (layer->is_set[flag])
            append_entry(text, rp_flag_table[flag].key,
                         layer->is_unknown[flag]
                             ? "unknown"
                             : rp_flag_format(flag, layer->values[flag], value));
    rp_format_text(text, sizeof text, "</dict></plist>\n");
    rp_service_file_write(path, layer ? text : NULL, strlen(text));
}

/* A link to nothing is a file that is being replaced, not one that was deleted. */
static bool is_absent(const char *path)
{
    int result = rp_sys_stat_link(RP_SYS_CURRENT_FOLDER, path, &(struct rp_sys_status){0});
    return result == -ENOENT || result == -ENOTDIR;
}

static bool has_any(const bool marks[RP_FLAG_COUNT])
{
    return memchr(marks, true, RP_FLAG_COUNT);
}

static enum rp_source_state state_of(const struct rp_source_reading *reading)
{
    const struct rp_flag_layer *layer = &reading->layer;
    if (has_any(layer->is_unknown))
        return RP_SOURCE_UNKNOWN;
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (layer->is_bad[flag] && layer->is_set[flag])
            return RP_SOURCE_LAST_GOOD;
    return reading->result == 0 ? RP_SOURCE_READ : RP_SOURCE_LAST_GOOD;
}

struct rp_source_reading rp_source_read(const struct rp_flag_source *source,
                                        const struct rp_flag_layer *last_good,
                                        const struct rp_logger *logger)
{
    struct rp_source_reading reading = {0};
    struct rp_flag_layer *layer = &reading.layer, recalled = {0};
    struct rp_error error;
    bool is_remote = source->layer == RP_LAYER_REMOTE;
    reading.result = is_remote
                         ? rp_remote_read(source->path, &source->target, layer, logger, &error)
                         : rp_flag_plist_read(source->path, layer, logger, &error);
    if ((reading.result == -ENOENT || reading.result == -ENOTDIR) && is_absent(source->path)) {
        if (!is_remote)
            rp_log(logger, RP_LOG_WARNING, "%s; the default flags apply", error.message);
        return reading;
    }
    if (!last_good && (reading.result != 0 || has_any(layer->is_bad)) &&
        rp_source_recall(source, &recalled))
        last_good = &recalled;
    if (reading.result != 0) {
        *layer = last_good ? *last_good : (struct rp_flag_layer){.is_bad[RP_FLAG_ENABLED] = true};
        rp_log(logger, RP_LOG_WARNING, "%s; %s", error.message,
               last_good ? "its last good values stay in force"
                         : "profiling stays off until it is repaired or deleted");
    }
    rp_flag_keep_last_good(layer, last_good ? last_good : &recalled);
    reading.state = state_of(&reading);
    return reading;
}
