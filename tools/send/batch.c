#include "tools/send/batch.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "exporter/exporter.h"
#include "spool/upload_permission.h"
#include "tools/inputs/list.h"

static void destroy_source(struct rp_source *source)
{
    if (source)
        rp_source_free(source);
    free(source);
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
    enum rp_upload_permission gate = rp_upload_permission_check(dirname(folder));
    return gate == RP_UPLOAD_PENDING || gate == RP_UPLOAD_DENIED
               ? rp_fail(error, -EPERM, "%s may not be sent, since the app's consent is %s", path,
                         gate == RP_UPLOAD_DENIED ? "denied" : "pending")
               : 0;
}

int rp_send_batch_get(struct rp_send_batch *batch, size_t upload, const struct rp_source **source,
                      struct rp_error *error)
{
    const char *path = batch->paths.items[upload];
    int result = 0;
    if (!batch->kept[upload] && (!batch->last || batch->last_upload != upload)) {
        destroy_source(batch->last);
        batch->last = calloc(1, sizeof *batch->last);
        result = batch->last ? rp_source_read(batch->last, path, &batch->defaults, error)
                             : rp_fail(error, -ENOMEM, "out of memory");
        batch->last_upload = result == 0 ? upload : SIZE_MAX;
    }
    *source = batch->kept[upload] ? batch->kept[upload] : batch->last;
    return result == 0 && (*source)->input.kind == RP_INPUT_ENTRY ? check_consent(path, error)
                                                                  : result;
}

static int check_file(struct rp_send_batch *batch, size_t upload, const struct rp_logger *logger,
                      struct rp_error *error)
{
    const char *path = batch->paths.items[upload];
    const struct rp_source *source;
    int result = rp_send_batch_get(batch, upload, &source, error);
    if (result != 0)
        return result;
    batch->slots[upload] = (struct rp_slot){source->start_ns, source->end_ns, upload, 0};
    batch->untagged_count += source->took_default_tags;
    if (rp_compression_detect(source->input.stored) &&
        source->input.stored.size > RP_EXPORT_MAX_PART_SIZE)
        rp_log(logger, RP_LOG_WARNING,
               "%s: Datadog may accept a profile of over %zu MiB and then skip it", path,
               RP_EXPORT_MAX_PART_SIZE / RP_MIB);
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        batch->kept[upload] = batch->last;
        batch->last = NULL;
    }
    return 0;
}

int rp_send_batch_open(struct rp_send_batch *batch, char *const *operands, size_t count,
                       const struct rp_logger *logger, struct rp_error *error)
{
    int result = rp_inputs_list(operands, count, &batch->paths, logger, error);
    if (result != 0)
        return result;
    batch->slots = calloc(batch->paths.count, sizeof *batch->slots);
    batch->kept = calloc(batch->paths.count, sizeof(struct rp_source *));
    if (!batch->slots || !batch->kept)
        return rp_fail(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < batch->paths.count; i++) {
        struct rp_error cause;
        if (check_file(batch, i, logger, &cause) == 0)
            continue;
        rp_log(logger, RP_LOG_ERROR, "%s", cause.message);
        result = rp_fail(error, -EBADMSG, "nothing was sent");
    }
    if (result == 0)
        batch->round_s = rp_schedule(batch->slots, batch->paths.count, batch->defaults.now_ns);
    return result;
}

void rp_send_batch_free(struct rp_send_batch *batch)
{
    for (size_t i = 0; batch->kept && i < batch->paths.count; i++)
        destroy_source(batch->kept[i]);
    destroy_source(batch->last);
    free(batch->kept);
    free(batch->slots);
    rp_names_free(&batch->paths);
}
