#include "spool/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/format.h"
#include "base/random.h"
#include "base/sys.h"

#define PREFIX "owner."
#define SHARED "service"
#define NAME_SIZE 64
#define DIGITS "0123456789"
#define APPIMAGE_RANDOM_LENGTH 6
#define NIX_HASH_LENGTH 32

static bool follows(const char *path, const char *at, const char *text)
{
    return (size_t)(at - path) >= strlen(text) &&
           strncmp(at - strlen(text), text, strlen(text)) == 0;
}

/* How much of `folder`'s name, from `at` on, names a release. A bare number may name an app. */
static size_t measure_release(const char *path, const char *folder, const char *at)
{
    size_t rest = strcspn(at, "/"), digits = strspn(at, DIGITS);
    if (strncmp(folder, ".mount_", strlen(".mount_")) == 0)
        return rest == APPIMAGE_RANDOM_LENGTH ? rest : 0;
    if (follows(path, at, "/nix/store/") && rest > NIX_HASH_LENGTH)
        return NIX_HASH_LENGTH;
    /* A count, a time or a commit. */
    if (follows(path, at, "/releases/") && strspn(at, DIGITS "abcdef-_.:TZ") == rest &&
        strcspn(at, DIGITS) < rest)
        return rest;
    const char *snap = strstr(path, "/snap/");
    if (snap && digits == rest && strchr(snap + strlen("/snap/"), '/') == at - 1)
        return rest;
    bool is_version = digits > 0 && at[digits] == '.' && strspn(at + digits + 1, DIGITS) > 0;
    return is_version ? strspn(at, DIGITS ".") : 0;
}

uint64_t rp_owner_hash_program(const char *path)
{
    uint64_t hash = 0;
    for (const char *at = path, *folder = path; *at;) {
        size_t skipped = strchr(at, '/') ? measure_release(path, folder, at) : 0;
        hash = rp_mix64(hash + (skipped ? 0x100 : (unsigned char)*at));
        folder = *at == '/' ? at + 1 : folder;
        at += skipped ? skipped : 1;
    }
    return hash;
}

static void name_record(const struct rp_owner *owner, char name[NAME_SIZE])
{
    const char *kind = owner->is_shared ? SHARED : "program";
    snprintf(name, NAME_SIZE, PREFIX "%s.%016" PRIx64,
             owner->application_id[0] ? owner->application_id : kind, owner->executable);
}

static void keep_record(void *record, const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) == 0 && !*(char *)record)
        rp_format_text(record, NAME_SIZE, name);
}

bool rp_owner_read(const char *spool, struct rp_owner *owner)
{
    char record[NAME_SIZE] = "", kind[RP_UUID_SIZE];
    int folder = rp_sys_open(RP_SYS_CURRENT_FOLDER, spool, O_RDONLY | O_DIRECTORY);
    if (folder >= 0)
        rp_sys_list(folder, keep_record, record);
    rp_sys_close(folder);
    *owner = (struct rp_owner){0};
    const char *last_dot = strrchr(record, '.'), *start = record + strlen(PREFIX);
    if (!last_dot)
        return false;
    snprintf(kind, sizeof kind, "%.*s", (int)strcspn(start, "."), start);
    if (!rp_uuid_parse(kind, owner->application_id))
        owner->application_id[0] = '\0';
    owner->is_shared = strcmp(kind, SHARED) == 0;
    owner->executable = strtoull(last_dot + 1, NULL, 16);
    return true;
}

int rp_owner_write(const char *spool, const struct rp_owner *before, const struct rp_owner *owner,
                   struct rp_error *error)
{
    char name[NAME_SIZE], from[PATH_MAX], to[PATH_MAX];
    name_record(owner, name);
    rp_spool_join(to, spool, name);
    if (!before) {
        int result = rp_spool_mark(spool, name, error);
        /* After a power cut, the spool's data must not be there without its owner. */
        if (result == 0)
            rp_file_sync_parent(to, NULL);
        return result;
    }
    name_record(before, name);
    rp_spool_join(from, spool, name);
    return rename(from, to) == 0 ? 0 : rp_fail_errno(error, "cannot rename %s", from);
}

void rp_owner_key(const struct rp_owner *owner, char key[RP_UUID_SIZE])
{
    if (owner->application_id[0] || owner->is_shared)
        snprintf(key, RP_UUID_SIZE, "%s", owner->is_shared ? SHARED : owner->application_id);
    else
        snprintf(key, RP_UUID_SIZE, "%016" PRIx64, owner->executable);
}

int rp_spool_mark(const char *spool, const char *name, struct rp_error *error)
{
    char path[PATH_MAX];
    rp_spool_join(path, spool, name);
    int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return rp_fail_errno(error, "cannot create %s", path);
    close(fd);
    return 0;
}
