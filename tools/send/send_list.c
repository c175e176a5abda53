#include "tools/send/send_list.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "exporter/exporter.h"
#include "spool/upload_permission.h"
#include "tools/inputs/list.h"

#define LONGEST_PAUSE_S 600

static void destroy_file(struct rp_send_file *file)
{
    if (file)
        rp_send_file_free(file);
    free(file);
}

/* What an app's user has not agreed to send stays where it is. */
static int check_consent(const char *path, struct rp_error *error)
{
    char whole[PATH_MAX];
    if (!realpath(path, whole))
        return 0;
    char *folder = dirname(whole);
    if (!rp_name_ends_with(folder, "/" RP_OUTBOX_FOLDER) &&
        !rp_name_ends_with(folder, "/" RP_ASIDE_FOLDER))
        return 0;
    enum rp_upload_permission permission = rp_upload_permission_check(dirname(folder));
    return permission == RP_UPLOAD_PENDING || permission == RP_UPLOAD_DENIED
               ? rp_fail(error, -EPERM, "%s may not be sent, since the app's consent is %s", path,
                         permission == RP_UPLOAD_DENIED ? "denied" : "pending")
               : 0;
}

int rp_send_list_get(struct rp_send_list *list, size_t upload, const struct rp_send_file **file,
                     struct rp_error *error)
{
    const char *path = list->paths.items[upload];
    int result = 0;
    if (!list->kept[upload] && (!list->last || list->last_upload != upload)) {
        destroy_file(list->last);
        list->last = calloc(1, sizeof *list->last);
        result = list->last ? rp_send_file_read(list->last, path, &list->defaults, error)
                            : rp_fail(error, -ENOMEM, "out of memory");
        list->last_upload = result == 0 ? upload : SIZE_MAX;
    }
    *file = list->kept[upload] ? list->kept[upload] : list->last;
    return result == 0 && (*file)->input.kind == RP_INPUT_ENTRY ? check_consent(path, error)
                                                                : result;
}

static int check_file(struct rp_send_list *list, size_t upload, const struct rp_logger *logger,
                      struct rp_error *error)
{
    const char *path = list->paths.items[upload];
    const struct rp_send_file *file;
    int result = rp_send_list_get(list, upload, &file, error);
    if (result != 0)
        return result;
    list->slots[upload] = (struct rp_slot){file->start_ns, file->end_ns, upload, 0};
    list->untagged_count += file->took_default_tags;
    if (rp_compression_detect(file->input.stored) &&
        file->input.stored.size > RP_EXPORT_MAX_PART_SIZE)
        rp_log(logger, RP_LOG_WARNING,
               "%s: Datadog may accept a profile of over %zu MiB and then skip it", path,
               RP_EXPORT_MAX_PART_SIZE / RP_MIB);
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        list->kept[upload] = list->last;
        list->last = NULL;
    }
    return 0;
}

static int compare_slots(const void *left, const void *right)
{
    const struct rp_slot *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->upload > b->upload) - (a->upload < b->upload);
}

/*
 * Sorts the slots by time, and sets the shifts that make the last end just before now_ns. Uploads
 * keep their distance, so that a series stays one, except that a pause over LONGEST_PAUSE_S
 * shrinks to about a second. Returns how many seconds earlier another round must be, not to
 * overlap.
 */
static int64_t schedule(struct rp_slot *slots, size_t count, int64_t now_ns)
{
    if (count == 0)
        return 1;
    qsort(slots, count, sizeof *slots, compare_slots);
    int64_t first_s = slots[0].start_ns / RP_SECOND, end_s = first_s, removed_s = 0;
    for (struct rp_slot *slot = slots; slot < slots + count; slot++) {
        int64_t pause_s = slot->start_ns / RP_SECOND - end_s;
        if (pause_s > LONGEST_PAUSE_S)
            removed_s += pause_s - 1;
        slot->shift_s = -removed_s;
        end_s = RP_MAX(end_s, slot->end_ns / RP_SECOND + (slot->end_ns % RP_SECOND > 0));
    }
    end_s -= removed_s;
    for (size_t i = 0; i < count; i++)
        slots[i].shift_s += now_ns / RP_SECOND - end_s;
    return RP_MAX(end_s - first_s, 1);
}

int rp_send_list_open(struct rp_send_list *list, char *const *operands, size_t count,
                      const struct rp_logger *logger, struct rp_error *error)
{
    int result = rp_inputs_list_uploads(operands, count, &list->paths, logger, error);
    if (result != 0)
        return result;
    list->slots = calloc(list->paths.count, sizeof *list->slots);
    list->kept = calloc(list->paths.count, sizeof(struct rp_send_file *));
    if (!list->slots || !list->kept)
        return rp_fail(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < list->paths.count; i++) {
        struct rp_error cause;
        if (check_file(list, i, logger, &cause) == 0)
            continue;
        rp_log(logger, RP_LOG_ERROR, "%s", cause.message);
        result = rp_fail(error, -EBADMSG, "nothing was sent");
    }
    if (result == 0)
        list->round_s = schedule(list->slots, list->paths.count, list->defaults.now_ns);
    return result;
}

void rp_send_list_free(struct rp_send_list *list)
{
    for (size_t i = 0; list->kept && i < list->paths.count; i++)
        destroy_file(list->kept[i]);
    destroy_file(list->last);
    free(list->kept);
    free(list->slots);
    rp_names_free(&list->paths);
}
