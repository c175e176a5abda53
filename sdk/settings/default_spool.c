#include "sdk/settings/default_spool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "sdk/settings/paths.h"
#include "spool/unsorted.h"

#define LOCK_FILE ".owner.lock"
#define LOCK_PATIENCE_MS 5000
/* A service outside the app serves this spool, and waits for the app to come. */
#define AWAITED_FILE "awaited"

enum match { MATCH_NONE, MATCH_PROGRAM, MATCH_NAME, MATCH_ID };

void rp_claim_set_program(struct rp_claim *claim, const char *path)
{
    char program[PATH_MAX];
    if (!path)
        rp_system_executable(program);
    else if (!realpath(path, program))
        program[0] = '\0';
    /* Not 0, which is a service's that runs outside the app. */
    claim->owner.executable = rp_owner_hash_program(program[0] ? program : "unknown");
}

static enum match match(const struct rp_claim *claim, const struct rp_owner *owner)
{
    const struct rp_owner *ours = &claim->owner;
    bool is_same_program = ours->executable != 0 && ours->executable == owner->executable;
    if (owner->application_id[0] && ours->application_id[0])
        return strcmp(owner->application_id, ours->application_id) == 0 ? MATCH_ID : MATCH_NONE;
    if (owner->application_id[0])
        return claim->role == RP_ROLE_APP_UNSURE && is_same_program ? MATCH_ID : MATCH_NONE;
    if (ours->is_shared && owner->is_shared)
        return MATCH_NAME;
    /* A program stays the same app when it comes to give an id or a name. */
    return is_same_program ? MATCH_PROGRAM : MATCH_NONE;
}

bool rp_default_spool_find(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           struct rp_owner *owner)
{
    rp_names spools = {0};
    rp_path_list_own_spools(service, &spools);
    enum match best = MATCH_NONE;
    bool is_ambiguous = false;
    for (size_t i = 0; i < spools.count; i++) {
        struct rp_owner each;
        enum match found = rp_owner_read(spools.items[i], &each) ? match(claim, &each) : MATCH_NONE;
        /* An interpreter, say, has run several apps. */
        is_ambiguous |= found == MATCH_ID && best == MATCH_ID && !claim->owner.application_id[0];
        if (found <= best)
            continue;
        best = found;
        *owner = each;
        snprintf(path, PATH_MAX, "%s", spools.items[i]);
    }
    rp_names_free(&spools);
    return best != MATCH_NONE && !is_ambiguous;
}

/* Writes what the spool's record is to become, and returns whether that is a change. */
static bool update(const struct rp_claim *claim, const struct rp_owner *owner,
                   struct rp_owner *next)
{
    const struct rp_owner *ours = &claim->owner;
    *next = *owner;
    if (ours->application_id[0])
        memcpy(next->application_id, ours->application_id, RP_UUID_SIZE);
    next->is_shared = !next->application_id[0] && (owner->is_shared || ours->is_shared);
    /* A launch goes by the program that last enabled, which a command's children must not hide. */
    if (claim->role != RP_ROLE_OPERATOR)
        next->executable = ours->executable;
    return next->is_shared != owner->is_shared || next->executable != owner->executable ||
           strcmp(next->application_id, owner->application_id) != 0;
}

/* -EEXIST when the prepared spool is another's. */
static int take(const char *spool, const struct rp_claim *claim, struct rp_error *error)
{
    char path[PATH_MAX];
    struct rp_owner owner, next;
    if (rp_owner_read(spool, &owner) && match(claim, &owner) && !update(claim, &owner, &next))
        return 0;
    rp_spool_join(path, spool, LOCK_FILE);
    int lock = rp_spool_lock(path, LOCK_PATIENCE_MS, error), result = 0;
    if (lock < 0)
        return lock;
    if (!rp_owner_read(spool, &owner)) {
        result = rp_unsorted_inherit(spool, claim->role != RP_ROLE_OPERATOR, error);
        if (result == 0)
            result = rp_owner_write(spool, NULL, &claim->owner, error);
    } else if (!match(claim, &owner)) {
        result = rp_fail(error, -EEXIST, "%s is another app's spool", spool);
    } else if (update(claim, &owner, &next)) {
        result = rp_owner_write(spool, &owner, &next, error);
    }
    rp_spool_release(lock);
    return result;
}

static bool is_awaited(const char *service)
{
    rp_names spools = {0};
    rp_path_list_own_spools(service, &spools);
    bool result = spools.count > 0 && rp_spool_has(spools.items[0], AWAITED_FILE);
    rp_names_free(&spools);
    return result;
}

int rp_default_spool_claim(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           const struct rp_logger *logger, struct rp_error *error)
{
    struct rp_owner owner;
    int result = -EEXIST;
    if (rp_default_spool_find(path, service, claim, &owner) && rp_spool_prepare(path, NULL) == 0)
        result = take(path, claim, error);
    /* An app with no name of its own keeps off the plain spool, which 0.1.0's namesakes still use.
     */
    if (result == -EEXIST && (claim->is_named || is_awaited(service))) {
        result = rp_path_prepare_default_spool(path, service, logger, error);
        if (result == 0)
            result = take(path, claim, error);
        logger = NULL;
    }
    /* A key may be taken by a program that has since been given an id. */
    char key[RP_UUID_SIZE], name[NAME_MAX + 1];
    rp_owner_key(&claim->owner, key);
    for (int repeats = 0; result == -EEXIST && repeats <= 3; repeats++) {
        snprintf(name, sizeof name, "%s" RP_OWNER_SEPARATOR "%s%.*s", service, key, repeats, "+++");
        result = rp_path_prepare_default_spool(path, name, logger, error);
        if (result == 0)
            result = take(path, claim, error);
    }
    return result;
}

int rp_default_spool_look_up(char path[PATH_MAX], const char *service, const char *application_id,
                             struct rp_error *error)
{
    rp_names spools = {0};
    struct rp_buffer list = {0};
    rp_path_list_spools(service, &spools);
    const char *exact = NULL, *owned = NULL, *unowned = NULL;
    size_t apps = 0;
    for (size_t i = 0; i < spools.count; i++) {
        struct rp_owner owner;
        const char *spool = spools.items[i];
        if (!rp_owner_read(spool, &owner)) {
            unowned = unowned ? unowned : spool;
        } else if (application_id[0] ? strcmp(owner.application_id, application_id) == 0
                                     : owner.is_shared) {
            exact = spool;
        } else if (!application_id[0] || !owner.application_id[0]) {
            owned = spool;
            apps++;
            rp_buffer_printf(&list, " %s", spool);
        }
    }
    const char *found = exact ? exact : owned ? owned : unowned;
    int result = found ? 0 : -ENOENT;
    if (!exact && apps > 1)
        result = rp_fail(error, -EEXIST,
                         "several apps are named '%s', so give --application-id, or --spool with "
                         "one of these:%s",
                         service, list.failed ? "" : list.data);
    snprintf(path, PATH_MAX, "%s", result == 0 ? found : "");
    rp_buffer_free(&list);
    rp_names_free(&spools);
    return result;
}

int rp_default_spool_serve(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           const struct rp_logger *logger, struct rp_error *error)
{
    if (claim->owner.application_id[0])
        return rp_default_spool_claim(path, service, claim, logger, error);
    struct rp_owner owner;
    int result = rp_default_spool_look_up(path, service, "", error);
    if (result == -EEXIST)
        return result;
    /* What was found may be the systemd unit's, or another user's. */
    if (result == 0 && rp_owner_read(path, &owner) && rp_spool_prepare(path, NULL) == 0)
        return 0;
    result = rp_path_prepare_default_spool(path, service, logger, error);
    if (result == 0)
        rp_spool_mark(path, AWAITED_FILE, NULL);
    return result;
}
