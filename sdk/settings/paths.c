#include "sdk/settings/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "sdk/settings/options.h"
#include "spool/spool.h"

#define FILE_NAME_SIZE (NAME_MAX + 1)
#define UNIT_SPOOLS "/var/lib/rumprof"

const char *rp_path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The XDG specification has a relative path ignored. */
static const char *folder_from(const char *variable)
{
    const char *folder = rp_environment_get(variable);
    return folder && folder[0] == '/' ? folder : NULL;
}

const char *rp_path_temporary_folder(void)
{
    const char *folder = folder_from("TMPDIR");
    if (folder)
        return folder;
    return access("/tmp", W_OK) != 0 && access(RP_SHARED_MEMORY, W_OK) == 0 ? RP_SHARED_MEMORY
                                                                            : "/tmp";
}

/* A service's name may hold slashes and dots, but must not lead out of the folder. */
static void name_file(char name[FILE_NAME_SIZE], const char *service)
{
    snprintf(name, FILE_NAME_SIZE, "%s", service);
    for (char *at = name; *at; at++)
        if (*at == '/' || (at == name && *at == '.'))
            *at = '_';
}

/* Writes $VARIABLE/rumprof/NAME, else $HOME/IN_HOME/rumprof/NAME. */
static bool in_user_folder(char path[PATH_MAX], const char *variable, const char *in_home,
                           const char *name, const char *suffix)
{
    const char *folder = folder_from(variable);
    const char *root = folder ? folder : folder_from("HOME");
    return root && snprintf(path, PATH_MAX, "%s%s/rumprof/%s%s", root, folder ? "" : in_home, name,
                            suffix) < PATH_MAX;
}

bool rp_path_config_folder(char path[PATH_MAX])
{
    const char *folder = folder_from("XDG_CONFIG_HOME"), *home = folder_from("HOME");
    return (folder || home) && snprintf(path, PATH_MAX, "%s%s", folder ? folder : home,
                                        folder ? "" : rp_system_folders.config_in_home) < PATH_MAX;
}

/* Returns how many places it wrote. */
static size_t list_plists(char (*places)[PATH_MAX], const char *service, const char *key)
{
    char name[FILE_NAME_SIZE], ending[RP_UUID_SIZE + 8];
    name_file(name, service);
    snprintf(ending, sizeof ending, "%s%s.plist", key[0] ? RP_OWNER_SEPARATOR : "", key);
    const char *variable =
        folder_from(RP_RUN_CONFIG_VARIABLE) ? RP_RUN_CONFIG_VARIABLE : "XDG_CONFIG_HOME";
    bool has_user_place =
        in_user_folder(places[0], variable, rp_system_folders.config_in_home, name, ending);
    snprintf(places[has_user_place], PATH_MAX, "%s/rumprof/%s%s", rp_system_folders.config, name,
             ending);
    return has_user_place ? 2 : 1;
}

void rp_path_list_defaults(char places[RP_DEFAULTS_PLACES][PATH_MAX], const char *service,
                           const struct rp_owner *app)
{
    size_t count = 0;
    if (app && !app->is_shared) {
        char key[RP_UUID_SIZE];
        rp_owner_key(app, key);
        count = list_plists(places, service, key);
    }
    list_plists(places + count, service, "");
}

bool rp_path_find_defaults(char path[PATH_MAX], const char *service, const struct rp_owner *app)
{
    char places[RP_DEFAULTS_PLACES][PATH_MAX] = {""};
    struct stat status;
    rp_path_list_defaults(places, service, app);
    for (size_t i = 0; i < RP_DEFAULTS_PLACES; i++) {
        if (lstat(places[i], &status) == 0) {
            memcpy(path, places[i], PATH_MAX);
            return true;
        }
    }
    path[0] = '\0';
    return false;
}

static bool in_state_folder(char path[PATH_MAX], const char *name)
{
    /* systemd lists a unit's state folders with colons between them. */
    const char *list = folder_from("STATE_DIRECTORY");
    if (list)
        return snprintf(path, PATH_MAX, "%.*s/rumprof/%s", (int)strcspn(list, ":"), list, name) <
               PATH_MAX;
    return in_user_folder(path, "XDG_STATE_HOME", rp_system_folders.state_in_home, name, "");
}

static bool in_temporary_folder(char path[PATH_MAX], const char *name)
{
    return snprintf(path, PATH_MAX, "%s/rumprof-%u-%s", rp_path_temporary_folder(), geteuid(),
                    name) < PATH_MAX;
}

static bool in_unit_folder(char path[PATH_MAX], const char *name)
{
    return rp_spool_join(path, UNIT_SPOOLS, name) == 0;
}

int rp_path_prepare_default_spool(char path[PATH_MAX], const char *service,
                                  const struct rp_logger *logger, struct rp_error *error)
{
    char name[FILE_NAME_SIZE];
    struct stat status;
    struct rp_error cause = {"HOME is not set"};
    name_file(name, service);
    if (in_state_folder(path, name)) {
        int result = rp_spool_prepare(path, &cause);
        /* One that exists may hold a backlog, which another spool would leave behind. */
        if (result == 0 || lstat(path, &status) == 0)
            return result == 0 ? 0 : rp_fail(error, result, "%s", cause.message);
    }
    if (!in_temporary_folder(path, name))
        return rp_fail(error, -ENAMETOOLONG, "TMPDIR is too long");
    if (lstat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return rp_fail(error, -ENOTDIR, "%s is not a folder; choose a spool with --spool", path);
    struct rp_error failure;
    int result = rp_spool_prepare(path, &failure);
    if (result != 0)
        return rp_fail(error, result, "%s; name a writable folder with --spool", failure.message);
    rp_log(logger, RP_LOG_WARNING,
           "the spool is %s, which a reboot may empty (%s); choose one with --spool", path,
           cause.message);
    return 0;
}

static bool (*const spool_places[])(char path[PATH_MAX], const char *name) = {
    in_state_folder, in_unit_folder, in_temporary_folder};

/* Another user's counts too, so that its owner can be named as the fix. */
static bool is_spool(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && rp_spool_inspect(path, NULL) != -ENOENT;
}

/* `start` is what the paths begin with: a folder, a slash, and perhaps a part of the name. */
static void list_spools_at(char start[PATH_MAX], bool is_whole_name, rp_names *paths)
{
    char *prefix = strrchr(start, '/'), path[PATH_MAX];
    *prefix++ = '\0';
    size_t length = strlen(prefix);
    rp_names names = {0};
    rp_spool_list(start, &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        if (strncmp(names.items[i], prefix, length) == 0 &&
            (!is_whole_name || strcspn(names.items[i] + length, RP_OWNER_SEPARATOR) == 0) &&
            rp_spool_join(path, start, names.items[i]) == 0 && is_spool(path))
            rp_names_add(paths, path);
    rp_names_free(&names);
}

void rp_path_list_spools(const char *service, rp_names *paths)
{
    char start[PATH_MAX], name[FILE_NAME_SIZE];
    name_file(name, service ? service : "");
    for (size_t i = 0; i < RP_COUNT(spool_places) && !(service && paths->count); i++)
        if (spool_places[i](start, name))
            list_spools_at(start, service, paths);
}

/* Whether the nearest folder that exists can be written to. Cuts the path down to that. */
static bool can_be_made(char *folder)
{
    while (access(folder[0] ? folder : "/", W_OK) != 0) {
        char *slash = strrchr(folder, '/');
        if (errno != ENOENT || !slash)
            return false;
        *slash = '\0';
    }
    return true;
}

void rp_path_list_own_spools(const char *service, rp_names *paths)
{
    char start[PATH_MAX], name[FILE_NAME_SIZE];
    name_file(name, service);
    bool has_state = in_state_folder(start, name);
    if (has_state)
        list_spools_at(start, true, paths);
    /* Every app asks as it starts, and the temporary folder may be large. */
    if (paths->count == 0 && !(has_state && can_be_made(start)) && in_temporary_folder(start, name))
        list_spools_at(start, true, paths);
}
