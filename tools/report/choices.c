#include "tools/report/choices.h"

#include <stdlib.h>
#include <string.h>

#include "tools/report/cells.h"

#define MAX_LISTED 20

void rp_choices_add(struct rp_choices *choices, const char *text, double weight)
{
    uint32_t id = rp_array_reserve(&choices->weights, 1)
                      ? rp_intern_table_add(&choices->texts, text, strlen(text) + 1)
                      : 0;
    if (id > choices->weights.count)
        choices->weights.items[choices->weights.count++] = 0;
    if (id)
        choices->weights.items[id - 1] += weight;
    choices->failed |= !id;
}

static const char *text_at(const struct rp_choices *choices, size_t index)
{
    return rp_intern_table_key(&choices->texts, (uint32_t)index + 1);
}

bool rp_choices_have(const struct rp_choices *choices, const char *part)
{
    for (size_t i = 0; i < choices->weights.count; i++)
        if (strcasestr(text_at(choices, i), part))
            return true;
    return false;
}

void rp_choices_print(FILE *stream, const struct rp_choices *choices, const char *part)
{
    const double *weights = choices->weights.items;
    size_t listed[MAX_LISTED + 1], count = 0;
    for (size_t i = 0; i < choices->weights.count; i++) {
        if (!strcasestr(text_at(choices, i), part))
            continue;
        size_t at = RP_MIN(count, MAX_LISTED);
        for (; at > 0 && weights[listed[at - 1]] < weights[i]; at--)
            listed[at] = listed[at - 1];
        listed[at] = i;
        count++;
    }
    for (size_t i = 0; i < RP_MIN(count, MAX_LISTED); i++)
        rp_print_line(stream, "  %s", text_at(choices, listed[i]));
    if (count > MAX_LISTED)
        fprintf(stream, "  and %zu more\n", count - MAX_LISTED);
}

void rp_choices_free(struct rp_choices *choices)
{
    rp_intern_table_free(&choices->texts);
    free(choices->weights.items);
    *choices = (struct rp_choices){0};
}
