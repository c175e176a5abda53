#include "sdk/settings/text_options.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define KEY(key) {#key, offsetof(struct rp_text_options, key)},
static const struct {
    char name[32];
    size_t offset;
} keys[] = {RP_TEXT_OPTIONS(KEY)};

static char **field_at(const struct rp_text_options *options, size_t index)
{
    return (char **)((char *)options + keys[index].offset);
}

char **rp_text_options_field(struct rp_text_options *options, const char *key)
{
    for (size_t i = 0; i < RP_COUNT(keys); i++)
        if (strcmp(keys[i].name, key) == 0)
            return field_at(options, i);
    return NULL;
}

void rp_text_options_visit(const struct rp_text_options *options, rp_option_taker *take,
                           void *context)
{
    for (size_t i = 0; i < RP_COUNT(keys); i++)
        if (*field_at(options, i))
            take(context, keys[i].name, *field_at(options, i));
}

void rp_text_options_take(void *context, const char *key, const char *value)
{
    struct rp_text_options *options = context;
    char **field = rp_text_options_field(options, key);
    options->has_any = true;
    options->has_unknown_key |= !field;
    if (field && !*field && !(*field = strdup(value)))
        options->is_out_of_memory = true;
}

void rp_text_options_free(struct rp_text_options *options)
{
    for (size_t i = 0; i < RP_COUNT(keys); i++)
        free(*field_at(options, i));
    *options = (struct rp_text_options){0};
}
