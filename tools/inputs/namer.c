#include "tools/inputs/namer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exporter/comments.h"
#include "exporter/stacks.h"
#include "exporter/symbolizer/cache.h"
#include "exporter/symbolizer/debug_folders.h"
#include "exporter/waits.h"

struct rp_namer {
    pthread_mutex_t lock;
    struct rp_symbolizer_cache cache;
    bool trusts_paths;
    char *folders;
    const bool *is_here; /* see rp_name_from_paths */
};

/* What is known of a mapping, once a frame in it has asked. */
struct module {
    bool is_opened, has_gaps, has_changed;
    char *path, *copy; /* the second is a file of that name in the user's folders */
    char build_id[RP_BUILD_ID_SIZE];
    struct rp_module_record record;
    struct rp_symbolizer *symbolizer; /* NULL when it can name nothing */
};

enum role { LEAF, CALLER, ROLE_COUNT };

struct pass {
    struct rp_namer *namer;
    struct rp_profile *profile;
    bool is_ours, has_changed;
    struct module *modules;
    /* New ids, by the old id and the role. */
    uint32_t (*locations)[ROLE_COUNT], (*stacks)[ROLE_COUNT];
};

struct rp_namer *rp_namer_create(const char *folders, bool trusts_paths)
{
    struct rp_namer *namer = calloc(1, sizeof *namer);
    if (!namer)
        return NULL;
    namer->folders = strdup(folders ? folders : "");
    if (!namer->folders || !rp_symbolizer_cache_open(&namer->cache, folders)) {
        free(namer->folders);
        free(namer);
        return NULL;
    }
    pthread_mutex_init(&namer->lock, NULL);
    namer->trusts_paths = trusts_paths;
    return namer;
}

void rp_namer_destroy(struct rp_namer *namer)
{
    if (!namer)
        return;
    rp_symbolizer_cache_close(&namer->cache);
    pthread_mutex_destroy(&namer->lock);
    free(namer->folders);
    free(namer);
}

/* Where the stand-in's offset starts, or NULL for any other name. */
static const char *stand_in_offset(const struct rp_profile *profile, struct rp_location location)
{
    if (location.line_count != 1 || !location.mapping)
        return NULL;
    const char *path =
        rp_profile_string(profile, profile->mappings.items[location.mapping - 1].filename);
    const char *name =
        rp_profile_string(profile, rp_profile_function(profile, location.lines[0].function).name);
    path += rp_folder_length(path);
    size_t length = strlen(path);
    return strncmp(name, path, length) == 0 &&
                   strncmp(name + length, RP_UNNAMED_INFIX, strlen(RP_UNNAMED_INFIX)) == 0
               ? name + length + strlen(RP_UNNAMED_INFIX)
               : NULL;
}

bool rp_location_lacks_name(const struct rp_profile *profile, struct rp_location location)
{
    if (location.line_count == 0)
        return true;
    struct rp_function function = rp_profile_function(profile, location.lines[0].function);
    return (!function.name && !function.system_name) || stand_in_offset(profile, location);
}

bool rp_comment_is_of_naming(const char *comment)
{
    return strncmp(comment, RP_NOTE_ON_DEBUG_INFO, strlen(RP_NOTE_ON_DEBUG_INFO)) == 0;
}

/* Describes the module by that file, which nothing in the profile can confirm. */
static bool adopt_file(struct pass *pass, struct module *module, const char *path)
{
    struct stat status;
    struct rp_buffer build_id = {0};
    int fd = rp_open_regular_file(path, &status);
    bool is_binary = fd >= 0 && rp_elf_identify(fd, (uint64_t)status.st_size, &build_id);
    if (fd >= 0)
        close(fd);
    if (is_binary) {
        rp_normalize_build_id(build_id.data ? build_id.data : "", module->build_id);
        module->record.path = path;
        module->record.file_size = (uint64_t)status.st_size;
        module->record.file_modified_epoch_ns = rp_modified_epoch_ns(&status);
    }
    pass->profile->failed |= build_id.failed;
    rp_buffer_free(&build_id);
    return is_binary;
}

static bool is_unproven(const struct rp_profile *profile, const char *path)
{
    size_t cursor = 0, length = strlen(path);
    for (const char *note; (note = rp_export_next_note(profile, &cursor));)
        if (strncmp(note, path, length) == 0 && strcmp(note + length, RP_NOTE_UNPROVEN_END) == 0)
            return true;
    return false;
}

/* Each of the user's folders may also be the file itself. */
static bool adopt_copy(struct pass *pass, struct module *module)
{
    const char *name = module->path + rp_folder_length(module->path);
    for (const char *rest = pass->namer->folders; *(rest += strspn(rest, "\r\n"));) {
        int length = (int)strcspn(rest, "\r\n");
        for (int is_folder = 1; is_folder >= 0; is_folder--) {
            char *copy;
            if (asprintf(&copy, "%.*s%s%s", length, rest, is_folder ? "/" : "",
                         is_folder ? name : "") < 0) {
                pass->profile->failed = true;
                return false;
            }
            if (strcmp(copy + rp_folder_length(copy), name) == 0 &&
                adopt_file(pass, module, copy)) {
                module->copy = copy;
                return true;
            }
            free(copy);
        }
        rest += length;
    }
    return false;
}

/* For a mapping without a build id. It gets that of the file, by which debug files are found. */
static bool find_file(struct pass *pass, struct module *module, uint32_t id)
{
    const bool *is_here = pass->namer->is_here;
    if (is_here ? !is_here[id] || !adopt_file(pass, module, module->path)
                : !is_unproven(pass->profile, module->path) || !adopt_copy(pass, module))
        return false;
    uint32_t build_id = rp_profile_add_string(pass->profile, module->build_id);
    pass->profile->mappings.items[id - 1].build_id = build_id;
    return true;
}

static struct module *open_module(struct pass *pass, uint32_t id)
{
    struct module *module = &pass->modules[id];
    if (module->is_opened)
        return module;
    module->is_opened = true;
    struct rp_profile *profile = pass->profile;
    struct rp_mapping mapping = profile->mappings.items[id - 1];
    rp_normalize_build_id(rp_profile_string(profile, mapping.build_id), module->build_id);
    module->path = strdup(rp_profile_string(profile, mapping.filename));
    profile->failed |= !module->path;
    module->record = (struct rp_module_record){
        .path = pass->namer->trusts_paths ? module->path : "", .build_id = module->build_id};
    if (!module->path || (!*module->build_id && !find_file(pass, module, id)))
        return module;
    struct rp_symbolizer *symbolizer =
        rp_symbolizer_cache_get(&pass->namer->cache, &module->record, 0);
    profile->failed |= !symbolizer;
    if (!symbolizer || rp_symbolizer_binary(symbolizer)->is_missing)
        return module;
    if (rp_layout_find_bias(&rp_symbolizer_binary(symbolizer)->layout, mapping.start, mapping.limit,
                            mapping.file_offset, &module->record.bias))
        module->symbolizer = symbolizer;
    else
        rp_profile_add_comment(
            profile,
            RP_NOTE_ON_DEBUG_INFO
            "%s does not fit its mapping. An unstripped copy of the file itself may name it.",
            module->path);
    return module;
}

static bool can_improve(const struct pass *pass, struct rp_location location)
{
    if (!location.mapping || !location.address)
        return false;
    /* Other tools that name frames may give addresses another meaning. */
    unsigned has = pass->profile->mappings.items[location.mapping - 1].has;
    return rp_location_lacks_name(pass->profile, location) ||
           (pass->is_ours && !(has & RP_HAS_LINE_NUMBERS) && location.lines[0].line == 0);
}

static uint32_t name_location(struct pass *pass, uint32_t id, enum role role)
{
    struct rp_profile *profile = pass->profile;
    struct rp_location location = rp_profile_location(profile, id);
    struct module *module =
        can_improve(pass, location) ? open_module(pass, location.mapping) : NULL;
    if (!module || !module->symbolizer)
        return id;
    const char *offset = stand_in_offset(profile, location);
    bool lacked_name = rp_location_lacks_name(profile, location);
    /* A return address is past its call. One byte less is inside it, even if a tool took one off.
     */
    uint64_t address = location.address - module->record.bias - (role == CALLER && !pass->is_ours);
    uint64_t start = offset ? strtoull(offset, NULL, 16) : 0;
    struct rp_symbolizer_query query = {&module->record, 0, module->path, address,
                                        start < address ? start : 0};
    struct rp_line lines[RP_MAX_INLINE_DEPTH];
    location.line_count = rp_symbolizer_describe(module->symbolizer, &query, profile, lines);
    location.lines = lines;
    module->has_gaps |= location.line_count == 0 && lacked_name;
    uint32_t named = location.line_count > 0 ? rp_profile_add_location(profile, location) : id;
    module->has_changed |= named != id;
    pass->has_changed |= named != id;
    return named;
}

static int compare_locations(const void *left, const void *right, void *profile)
{
    struct rp_location a = rp_profile_location(profile, *(const uint32_t *)left);
    struct rp_location b = rp_profile_location(profile, *(const uint32_t *)right);
    if (a.mapping != b.mapping)
        return a.mapping < b.mapping ? -1 : 1;
    return (a.address > b.address) - (a.address < b.address);
}

/* In order of address, each part of a debug file is read once. */
static void name_locations(struct pass *pass)
{
    uint32_t count = rp_intern_table_count(&pass->profile->locations);
    uint32_t *ids = calloc(count + 1, sizeof *ids);
    pass->profile->failed |= !ids;
    if (!ids)
        return;
    for (uint32_t i = 0; i < count; i++)
        ids[i] = i + 1;
    qsort_r(ids, count, sizeof *ids, compare_locations, pass->profile);
    for (uint32_t i = 0; i < count && !pass->profile->failed; i++)
        for (enum role role = LEAF; role < ROLE_COUNT; role++)
            if (pass->locations[ids[i]][role])
                pass->locations[ids[i]][role] = name_location(pass, ids[i], role);
    free(ids);
}

/* A stack's callers always have a lower id. */
static void name_stacks(struct pass *pass)
{
    struct rp_profile *profile = pass->profile;
    uint32_t count = rp_intern_table_count(&profile->stacks);
    for (size_t i = 0; i < profile->samples.count; i++)
        pass->stacks[profile->samples.items[i].stack][LEAF] = true;
    for (uint32_t id = count; id > 0; id--)
        if (pass->stacks[id][LEAF] || pass->stacks[id][CALLER])
            pass->stacks[rp_profile_stack(profile, id).callers][CALLER] = true;
    pass->stacks[0][LEAF] = pass->stacks[0][CALLER] = 0;
    for (uint32_t id = 1; id <= count; id++)
        for (enum role role = LEAF; role < ROLE_COUNT; role++)
            pass->locations[rp_profile_stack(profile, id).location][role] |= pass->stacks[id][role];
    name_locations(pass);
    for (uint32_t id = 1; id <= count && !profile->failed; id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        for (enum role role = LEAF; role < ROLE_COUNT; role++)
            if (pass->stacks[id][role])
                pass->stacks[id][role] =
                    rp_profile_add_stack(profile, pass->stacks[stack.callers][CALLER],
                                         pass->locations[stack.location][role]);
    }
    for (size_t i = 0; i < profile->samples.count && !profile->failed; i++)
        profile->samples.items[i].stack = pass->stacks[profile->samples.items[i].stack][LEAF];
}

/* As the exporter would have left it, had it found the file. */
static void update_mapping(struct rp_profile *profile, uint32_t id, const struct module *module)
{
    bool has_lines = rp_symbolizer_binary(module->symbolizer)->debug_info;
    profile->mappings.items[id - 1].has = has_lines          ? RP_HAS_EVERYTHING
                                          : module->has_gaps ? 0
                                                             : RP_HAS_FUNCTIONS;
    struct rp_buffer note = {0};
    rp_buffer_printf(&note, RP_COMMENT_NOTE "%s%s", module->path,
                     module->copy ? RP_NOTE_UNPROVEN_END : RP_NOTE_MISSING_END);
    profile->failed |= note.failed;
    if (!note.failed)
        rp_profile_remove_comment(profile, note.data);
    rp_buffer_free(&note);
    if (module->copy)
        rp_profile_add_comment(profile,
                               RP_COMMENT_NOTE "The names in %s come from %s. They are wrong if "
                                               "that is another build than the one that ran.",
                               module->path, module->copy);
}

static void settle_waits(struct pass *pass)
{
    size_t count = pass->profile->mappings.count;
    bool *lacks_file = calloc(count + 1, sizeof *lacks_file);
    pass->profile->failed |= !lacks_file;
    for (size_t id = 1; lacks_file && id <= count; id++)
        lacks_file[id] = pass->modules[id].is_opened && !pass->modules[id].symbolizer;
    pass->has_changed |= lacks_file && rp_settle_raw_waits(pass->profile, lacks_file);
    free(lacks_file);
}

/* Returns whether any frame or label has changed. */
static bool name_profile(struct rp_namer *namer, struct rp_profile *profile)
{
    size_t cursor = 0;
    struct pass pass = {
        namer,
        profile,
        .is_ours = rp_next_comment(profile, RP_COMMENT_PROCESS, &cursor) ||
                   rp_export_totals(profile).windows > 0,
        .modules = calloc(profile->mappings.count + 1, sizeof *pass.modules),
        .locations = calloc(rp_intern_table_count(&profile->locations) + 1, sizeof *pass.locations),
        .stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *pass.stacks),
    };
    if (pass.modules && pass.locations && pass.stacks &&
        rp_debug_folders_refresh(namer->cache.search.folders))
        name_stacks(&pass);
    else
        profile->failed = true;
    if (pass.is_ours && !profile->failed)
        settle_waits(&pass);
    for (uint32_t id = 1; pass.modules && id <= profile->mappings.count; id++) {
        if (pass.modules[id].has_changed)
            update_mapping(profile, id, &pass.modules[id]);
        free(pass.modules[id].path);
        free(pass.modules[id].copy);
    }
    rp_symbolizer_cache_trim(&namer->cache);
    free(pass.modules);
    free(pass.locations);
    free(pass.stacks);
    return pass.has_changed;
}

int rp_namer_apply(struct rp_namer *namer, struct rp_profile *profile, struct rp_error *error)
{
    if (!namer)
        return 0;
    pthread_mutex_lock(&namer->lock);
    bool has_changed = name_profile(namer, profile);
    pthread_mutex_unlock(&namer->lock);
    if (has_changed && !profile->failed) {
        /* A copy leaves the old frames behind. */
        struct rp_profile named = {0};
        named.failed = rp_profile_merge(&named, profile, NULL, NULL) != 0;
        rp_profile_free(profile);
        *profile = named;
    }
    return profile->failed ? rp_fail(error, -ENOMEM, "out of memory while naming frames") : 0;
}

int rp_name_from_paths(struct rp_profile *profile, const bool *is_here, struct rp_error *error)
{
    struct rp_namer *namer = rp_namer_create(NULL, true);
    if (!namer)
        return rp_fail(error, -ENOMEM, "out of memory while naming frames");
    namer->is_here = is_here;
    int result = rp_namer_apply(namer, profile, error);
    rp_namer_destroy(namer);
    return result;
}
