#include "transport/name_queue.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A listing costs a pass over the folder, which this many uploads share. */
#define KEPT_NAMES ((size_t)1024)

void rp_name_queue_restart(struct rp_name_queue *queue, const char *origin)
{
    rp_names_free(&queue->names);
    *queue = (struct rp_name_queue){0};
    snprintf(queue->origin, sizeof queue->origin, "%s", origin);
    snprintf(queue->position, sizeof queue->position, "%s", origin);
}

/* Sorts them. Returns the last that is kept when others had to go, else `limit`. */
static const char *keep_first(rp_names *names, const char *limit)
{
    rp_names_sort(names);
    if (names->count <= KEPT_NAMES)
        return limit;
    while (names->count > KEPT_NAMES)
        free(names->items[--names->count]);
    return names->items[KEPT_NAMES - 1];
}

static int refill(struct rp_name_queue *queue, const char *folder, struct rp_error *error)
{
    rp_names_free(&queue->names);
    queue->taken = 0;
    DIR *stream = opendir(folder);
    if (!stream)
        return rp_fail_errno(error, "cannot list %s", folder);
    const char *const end = queue->wrapped ? queue->origin : NULL, *limit = end;
    for (const struct dirent *file; errno = 0, (file = readdir(stream));) {
        const char *name = file->d_name;
        if (name[0] == '.' || strcmp(name, queue->position) <= 0 ||
            (limit && strcmp(name, limit) > 0))
            continue;
        if (!rp_names_add(&queue->names, name))
            break;
        if (queue->names.count == KEPT_NAMES + KEPT_NAMES / 4)
            limit = keep_first(&queue->names, limit);
    }
    int result = errno ? rp_fail_errno(error, "cannot list %s", folder) : 0;
    closedir(stream);
    queue->listed_to_end = keep_first(&queue->names, limit) == end;
    return result;
}

int rp_name_queue_next(struct rp_name_queue *queue, const char *folder, const char **name,
                       struct rp_error *error)
{
    while (queue->taken == queue->names.count) {
        if (queue->listed_to_end) {
            if (queue->wrapped || !queue->origin[0])
                return 0;
            queue->wrapped = true;
            queue->position[0] = '\0';
        }
        int result = refill(queue, folder, error);
        if (result != 0)
            return result;
    }
    snprintf(queue->position, sizeof queue->position, "%s", queue->names.items[queue->taken++]);
    *name = queue->position;
    return 1;
}
