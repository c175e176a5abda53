#include "spool/batch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"

int rp_batch_create(const char *windows_folder, char path[PATH_MAX], struct rp_error *error)
{
    snprintf(path, PATH_MAX, "%s/%019" PRId64 "-%016" PRIx64 RP_BATCH_SUFFIX, windows_folder,
             rp_epoch_ns(), rp_random_seed());
    if (mkdir(path, 0700) != 0)
        return rp_fail_errno(error, "cannot create %s", path);
    return rp_spool_claim(path, RP_CLAIM_FOLDER, error);
}

int rp_batch_add(const char *batch, const char *windows_folder, const char *name,
                 struct rp_error *error)
{
    char from[PATH_MAX], to[PATH_MAX];
    rp_spool_join(from, windows_folder, name);
    rp_spool_join(to, batch, name);
    int claim = rp_spool_claim(from, RP_CLAIM_FILE, error);
    if (claim < 0)
        return claim;
    int result = rename(from, to) == 0 ? 0 : rp_fail_errno(error, "cannot move %s", from);
    rp_spool_release(claim);
    return result;
}

int rp_batch_sync(const char *batch, struct rp_error *error)
{
    char inside[PATH_MAX];
    rp_spool_join(inside, batch, ".");
    int result = rp_file_sync_parent(inside, error);
    return result != 0 ? result : rp_file_sync_parent(batch, error);
}

int rp_batch_remove(const char *batch, struct rp_error *error)
{
    char done[PATH_MAX];
    int stem_length = (int)(strrchr(batch, '.') - batch);
    snprintf(done, sizeof done, "%.*s" RP_BATCH_DONE_SUFFIX, stem_length, batch);
    if (rename(batch, done) != 0)
        return rp_fail_errno(error, "cannot rename %s", batch);

    rp_names names = {0};
    int result = rp_file_sync_parent(done, error);
    if (result == 0)
        result = rp_spool_list(done, &names, error);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        bool is_window = rp_name_ends_with(names.items[i], RP_WINDOW_SEALED_SUFFIX) ||
                         rp_name_ends_with(names.items[i], RP_WINDOW_OPEN_SUFFIX);
        if (is_window && rp_spool_join(path, done, names.items[i]) == 0)
            unlink(path);
    }
    rp_names_free(&names);
    if (result == 0 && rmdir(done) != 0)
        result = rp_fail_errno(error, "cannot remove %s", done);
    return result;
}
