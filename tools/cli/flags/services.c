#include "tools/cli/flags/services.h"

#include <string.h>
#include <unistd.h>

#include "sdk/settings/paths.h"
#include "service/notes.h"
#include "tools/cli/json_output.h"
#include "tools/report/cells.h"

#define PLIST_SUFFIX ".plist"

bool rp_flags_names_service(const struct rp_options *options)
{
    return options->values[RP_OPTION_SERVICE] || options->values[RP_OPTION_SPOOL] ||
           options->values[RP_OPTION_DEFAULTS];
}

bool rp_flags_name_spool(char name[NAME_MAX + 1], const char *spool)
{
    struct rp_notes notes = {0};
    rp_notes_read(&notes, spool);
    snprintf(name, NAME_MAX + 1, "%s", notes.service);
    char path[PATH_MAX], prefix[32];
    if (name[0] || rp_path_make_absolute(path, spool, NULL) != 0)
        return name[0];
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    char *base = strrchr(path, '/');
    *base++ = '\0';
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "rumprof-%u-", geteuid());
    if (strcmp(rp_path_base_name(path), "rumprof") == 0)
        snprintf(name, NAME_MAX + 1, "%.*s", NAME_MAX, base);
    else if (strncmp(base, prefix, length) == 0)
        snprintf(name, NAME_MAX + 1, "%.*s", NAME_MAX, base + length);
    name[strcspn(name, RP_OWNER_SEPARATOR)] = '\0';
    return name[0];
}

/* Of two paths of one kind, the first is the one that counts. */
static void add_path(json_t *services, const char *name, const char *kind, const char *path)
{
    json_t *service = json_object_get(services, name);
    if (!service &&
        json_object_set_new(services, name, json_pack("{s:n, s:n}", "defaults_file", "spool")) == 0)
        service = json_object_get(services, name);
    if (json_is_null(json_object_get(service, kind)))
        json_object_set_new(service, kind, rp_cli_json_text(path));
}

static void add_plists(json_t *services, const char *folder)
{
    rp_names names = {0};
    rp_spool_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX], *name = names.items[i];
        if (!rp_name_ends_with(name, PLIST_SUFFIX) || rp_spool_join(path, folder, name) != 0)
            continue;
        name[strlen(name) - strlen(PLIST_SUFFIX)] = '\0';
        name[strcspn(name, RP_OWNER_SEPARATOR)] = '\0';
        add_path(services, name, "defaults_file", path);
    }
    rp_names_free(&names);
}

json_t *rp_flags_find_services(void)
{
    json_t *services = json_object();
    char places[RP_DEFAULTS_PLACES][PATH_MAX] = {""}, name[NAME_MAX + 1];
    rp_path_list_defaults(places, "any", NULL);
    for (size_t i = 0; i < RP_DEFAULTS_PLACES && places[i][0]; i++) {
        *strrchr(places[i], '/') = '\0';
        add_plists(services, places[i]);
    }
    rp_names spools = {0};
    rp_path_list_spools(NULL, &spools);
    for (size_t i = 0; i < spools.count; i++)
        if (rp_flags_name_spool(name, spools.items[i]))
            add_path(services, name, "spool", spools.items[i]);
    rp_names_free(&spools);
    return services;
}

static void print_path(FILE *stream, const char *label, const json_t *path)
{
    if (json_is_string(path))
        rp_print_line(stream, "    %-16s%s", label, json_string_value(path));
}

void rp_flags_print_services(FILE *stream)
{
    const char *name;
    json_t *services = rp_flags_find_services(), *service;
    fprintf(stream, "Services (`rumprof flags list --service NAME` shows one's flags)\n");
    json_object_foreach(services, name, service)
    {
        rp_print_line(stream, "  %s", name);
        print_path(stream, "defaults plist", json_object_get(service, "defaults_file"));
        print_path(stream, "spool", json_object_get(service, "spool"));
    }
    if (json_object_size(services) == 0)
        fprintf(stream, "  none has a plist or a spool in the usual places\n");
    json_decref(services);
}
