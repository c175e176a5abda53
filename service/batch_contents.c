#include "service/batch_contents.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool rp_is_unusable_window(int result)
{
    return result == -EBADMSG || result == -ENOTSUP || result == -ENODATA || result == -EFBIG;
}

/* The id points into the name, which is cut up. False when no host would give a window that name.
 */
static bool id_from_name(char *name, struct rp_window_id *id)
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

static int read_member(struct rp_batch_contents *batch, const char *folder, char *name,
                       struct rp_error *error)
{
    if (!rp_array_reserve(&batch->windows, 1) || !rp_array_reserve(&batch->unusable, 1) ||
        !rp_array_reserve(&batch->ids, 1))
        return rp_fail(error, -ENOMEM, "out of memory while reading %s", folder);
    struct rp_unusable_file *file = &batch->unusable.items[batch->unusable.count];
    struct rp_window window = {0};
    rp_spool_join(file->path, folder, name);
    int result = rp_spool_check_regular(file->path, &file->reason);
    if (result == 0)
        result = rp_window_read(file->path, &window, &file->reason);
    if (result == 0) {
        batch->ids.items[batch->ids.count++] = rp_window_id_of(&window);
        batch->windows.items[batch->windows.count++] = window;
        return 0;
    }
    rp_window_free(&window);
    if (!rp_is_unusable_window(result))
        return rp_fail(error, result, "%s", file->reason.message);
    batch->unusable.count++;
    batch->ids.count += id_from_name(name, &batch->ids.items[batch->ids.count]);
    return 0;
}

int rp_batch_contents_read(struct rp_batch_contents *batch, const char *folder,
                           struct rp_error *error)
{
    int result = rp_spool_list(folder, &batch->names, error);
    for (size_t i = 0; result == 0 && i < batch->names.count; i++)
        result = read_member(batch, folder, batch->names.items[i], error);
    return result;
}

void rp_batch_contents_free(struct rp_batch_contents *batch)
{
    for (size_t i = 0; i < batch->windows.count; i++)
        rp_window_free(&batch->windows.items[i]);
    free(batch->windows.items);
    free(batch->unusable.items);
    free(batch->ids.items);
    rp_names_free(&batch->names);
}
