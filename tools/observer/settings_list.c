#include "tools/observer/settings_list.h"

#include <string.h>

#include "sdk/stub/hello.h"
#include "spool/files.h"

const char *rp_settings_list_find(const char *list, size_t size, const char *name)
{
    size_t length = strlen(name);
    RP_EACH_ENTRY(entry, list, size)
    {
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry[length + 1] ? entry + length + 1 : NULL;
    }
    return NULL;
}

void rp_settings_list_filter(struct rp_buffer *settings, const char *list, size_t size)
{
    rp_names entries = {0};
    bool needs_folders = !rp_settings_list_find(list, size, "RUMPROF_SPOOL") ||
                         (!rp_settings_list_find(list, size, "RUMPROF_DEFAULTS") &&
                          !rp_settings_list_find(list, size, "RUMPROF_RUN_CONFIG_HOME"));
    RP_EACH_ENTRY(entry, list, size)
    {
        if (rp_hello_is_setting(entry) && (needs_folders || !rp_hello_is_folder(entry)) &&
            !rp_names_add(&entries, entry))
            settings->failed = true;
    }
    rp_names_sort(&entries);
    rp_buffer_append(settings, "", 0);
    for (size_t i = 0; i < entries.count; i++)
        rp_buffer_append(settings, entries.items[i], strlen(entries.items[i]) + 1);
    rp_names_free(&entries);
}
