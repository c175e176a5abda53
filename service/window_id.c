#include "service/window_id.h"

#include <stdlib.h>
#include <string.h>

#include "spool/window_file.h"

struct rp_window_id rp_window_id_of(const struct rp_window *window)
{
    const struct rp_begin_record *begin = &window->begin;
    return (struct rp_window_id){begin->runtime_id, begin->sequence, begin->start_epoch_ns};
}

bool rp_window_id_from_name(char *name, struct rp_window_id *id)
{
    char *first_dash, *last_dash = strrchr(name, '-'), *suffix;
    id->start_epoch_ns = strtoull(name, &first_dash, 10);
    if (*first_dash != '-' || last_dash == first_dash)
        return false;
    id->runtime_id = first_dash + 1;
    id->sequence = strtoull(last_dash + 1, &suffix, 10);
    *last_dash = '\0';
    return strcmp(suffix, RP_WINDOW_SEALED_SUFFIX) == 0 ||
           strcmp(suffix, RP_WINDOW_OPEN_SUFFIX) == 0;
}
