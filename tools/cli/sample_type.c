#include "tools/cli/sample_type.h"

#include <string.h>

#include "proto/sample_types.h"
#include "tools/report/tally.h"

#define WORD(id, name, unit, word, ...) " " word ","
static const char words[] = RP_SAMPLE_TYPES(WORD);

int rp_cli_choose_type(const struct rp_options *options, const struct rp_profile *profile,
                       int *type)
{
    const char *by = options->values[RP_OPTION_BY];
    if (!by) {
        *type = rp_tally_default_type(profile);
        return RP_EXIT_OK;
    }
    int id = 0;
    while (id < RP_SAMPLE_TYPE_COUNT && strcmp(by, rp_sample_types[id].word) != 0)
        id++;
    const struct rp_sample_type *known = id < RP_SAMPLE_TYPE_COUNT ? &rp_sample_types[id] : NULL;
    *type = known ? rp_sample_type_index(profile, id) : rp_profile_find_type(profile, by);
    if (*type >= 0)
        return RP_EXIT_OK;
    struct rp_buffer types = {0};
    for (size_t i = 0; i < profile->types.count; i++)
        rp_buffer_printf(&types, "%s%s", i ? ", " : "",
                         rp_profile_string(profile, profile->types.items[i].type));
    const char *present = types.data ? types.data : "none";
    if (known)
        rp_cli_say("the profile has no %s (its sample types: %s)%s", known->title, present,
                   known->needs_cpu_time ? "; record it with rumprof run --cpu-time" : "");
    else
        rp_cli_say("%s must be%.*s or one of the profile's sample types (%s), not '%s'",
                   rp_option_source(options, RP_OPTION_BY), (int)strlen(words) - 1, words, present,
                   by);
    rp_buffer_free(&types);
    return known ? RP_EXIT_FAILED : RP_EXIT_USAGE;
}
