#include "tools/cli/run/environment.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/crc32.h"
#include "sdk/stub/hello.h"
#include "tools/cli/local_files.h"

/* LD_PRELOAD is split at spaces and colons, expands dollars, and has no escapes. */
#define UNSAFE_IN_PRELOAD " :$"

/* AddressSanitizer refuses to start behind a preloaded library. The user's own options win. */
#define ASAN_OPTION "verify_asan_link_order=0"

/*
 * Replaces the library's path with one through a link to its folder. The link is kept for later
 * runs, and for daemons that outlive this one; children that change their user must reach it too.
 */
static int link_to_library(char path[PATH_MAX], const char *name, struct rp_error *error)
{
    char target[PATH_MAX], folder[PATH_MAX - 2 * NAME_MAX], link[PATH_MAX - NAME_MAX];
    snprintf(target, sizeof target, "%s", dirname(path));
    const char *parent = rp_path_temporary_folder();
    snprintf(folder, sizeof folder, "%s/rumprof-links-%u",
             strpbrk(parent, UNSAFE_IN_PRELOAD) ? "/tmp" : parent, geteuid());
    snprintf(link, sizeof link, "%s/%08x", folder, rp_crc32(target, strlen(target)));
    snprintf(path, PATH_MAX, "%s/%s", link, name);
    if (mkdir(folder, 0711) == 0)
        chmod(folder, 0711);
    struct stat status;
    char found[PATH_MAX];
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
        (symlink(target, link) == 0 || (realpath(link, found) && strcmp(found, target) == 0)))
        return 0;
    return rp_fail(error, -EPERM,
                   "LD_PRELOAD cannot name a library in '%s', and %s cannot hold a safe link to "
                   "it: move rumprof to a path without spaces, colons or dollars",
                   target, folder);
}

struct builder {
    rp_names *environment;
    bool failed;
};

static void add(struct builder *builder, char *variable)
{
    if (variable && rp_array_push(builder->environment, variable))
        return;
    free(variable);
    builder->failed = true;
}

/* Sets the variable to the parts that are not NULL, with a colon between two. None unsets it. */
static void set_joined(struct builder *builder, const char *name, const char *first,
                       const char *second)
{
    rp_names *environment = builder->environment;
    size_t kept = 0, length = strlen(name);
    for (size_t i = 0; i < environment->count; i++) {
        char *variable = environment->items[i];
        if (strncmp(variable, name, length) == 0 && variable[length] == '=')
            free(variable);
        else
            environment->items[kept++] = variable;
    }
    environment->count = kept;
    if (!first && !second)
        return;
    struct rp_buffer variable = {0};
    rp_buffer_printf(&variable, "%s=%s%s%s", name, first ? first : "", first && second ? ":" : "",
                     second ? second : "");
    add(builder, variable.data);
}

static void set_option(struct builder *builder, enum rp_option option, const char *value)
{
    if (value && *value)
        set_joined(builder, rp_option_table[option].variable, value, NULL);
}

static void set_tags(struct builder *builder, const char *tags)
{
    const char *inherited = rp_environment_get(rp_option_table[RP_OPTION_TAG].variable);
    struct rp_buffer list = {0};
    size_t length = 0;
    for (const char *tag = inherited; inherited && rp_tags_next(inherited, &tag, &length);)
        rp_buffer_printf(&list, "%.*s,", (int)length, tag);
    rp_buffer_printf(&list, "%s", tags);
    builder->failed |= list.failed;
    set_option(builder, RP_OPTION_TAG, list.data);
    rp_buffer_free(&list);
}

/* Flags go as they were given, not as decided: each process reads the plist for itself. */
static void set_settings(struct builder *builder, const struct rp_options *options,
                         const struct rp_settings *settings)
{
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++) {
        const char *value = options->values[option];
        if (!(RP_SETTINGS_OPTIONS >> option & 1) || !value || options->variables[option])
            continue;
        if (option == RP_OPTION_TAG)
            set_tags(builder, value);
        else
            set_option(builder, option, value);
    }
    set_option(builder, RP_OPTION_SERVICE, settings->service);
    set_option(builder, RP_OPTION_SPOOL, settings->spool);
    /* Unless a file was named, each process watches both places in which one may appear. */
    char folder[PATH_MAX];
    if (options->values[RP_OPTION_DEFAULTS])
        set_option(builder, RP_OPTION_DEFAULTS, settings->defaults);
    else if (!rp_environment_get(RP_RUN_CONFIG_VARIABLE) && rp_path_config_folder(folder))
        set_joined(builder, RP_RUN_CONFIG_VARIABLE, folder, NULL);
}

static bool is_named(const char *path, const char *name)
{
    return strcmp(rp_path_base_name(path), name) == 0;
}

/* Keeps the user's own libraries. `library` may be NULL. */
static void set_preloads(struct builder *builder, const char *library)
{
    const char *inherited = rp_environment_get("LD_PRELOAD");
    char *list = strdup(inherited ? inherited : ""), *rest = list;
    struct rp_buffer kept = {0};
    for (const char *path; (path = strsep(&rest, " :"));)
        if (*path && !is_named(path, RP_PRELOAD_LIBRARY) && !is_named(path, RP_STUB_LIBRARY))
            rp_buffer_printf(&kept, "%s%s", kept.size ? ":" : "", path);
    builder->failed |= !list || kept.failed;
    set_joined(builder, "LD_PRELOAD", kept.data, library);
    if (library)
        set_joined(builder, "ASAN_OPTIONS", ASAN_OPTION, rp_environment_get("ASAN_OPTIONS"));
    rp_buffer_free(&kept);
    free(list);
}

int rp_run_environment_build(rp_names *environment, const struct rp_options *options,
                             const struct rp_settings *settings,
                             const struct rp_run_variables *variables, struct rp_error *error)
{
    char library[PATH_MAX] = "";
    int result = variables->library ? rp_cli_locate(library, variables->library, error) : 0;
    if (result == 0 && strpbrk(library, UNSAFE_IN_PRELOAD))
        result = link_to_library(library, variables->library, error);
    if (result != 0)
        return result;

    struct builder builder = {.environment = environment};
    for (char **variable = environ; *variable; variable++)
        add(&builder, strdup(*variable));
    set_preloads(&builder, library[0] ? library : NULL);
    set_joined(&builder, RP_OBSERVER_VARIABLE, variables->observer, NULL);
    set_joined(&builder, RP_RUN_ID_VARIABLE, variables->run_id, NULL);
    set_settings(&builder, options, settings);
    if (builder.failed || !rp_array_push(environment, NULL))
        return rp_fail(error, -ENOMEM, "out of memory");
    return 0;
}
