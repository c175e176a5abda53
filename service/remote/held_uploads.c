#include "service/remote/held_uploads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding/json.h"
#include "base/sys.h"
#include "base/uuid.h"
#include "flags/install.h"
#include "flags/rollout.h"
#include "flags/sampling.h"
#include "spool/counters.h"
#include "spool/spool.h"

#define PIN_FILE ".remote.wanted"

static int open_pin_file(const char *spool, int flags)
{
    char path[PATH_MAX];
    rp_spool_join(path, spool, PIN_FILE);
    return rp_sys_open(RP_SYS_CURRENT_FOLDER, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | flags);
}

void rp_held_uploads_open(struct rp_held_uploads *held, const char *spool, bool has_url,
                          struct rp_logger logger)
{
    int fd = has_url ? open_pin_file(spool, O_CREAT) : -1;
    *held = (struct rp_held_uploads){.spool = spool, .logger = logger, .has_url = has_url};
    held->pin = fd >= 0 ? rp_sys_pin_shared_lock(fd) : NULL;
    rp_sys_close(fd);
}

static void store_counts(struct rp_held_uploads *held)
{
    struct rp_error error;
    if (held->unstored.spool[RP_COUNTER_BY_FLAGS] > 0 &&
        rp_counters_add(held->spool, &held->unstored, &error) != 0)
        rp_log(&held->logger, RP_LOG_WARNING, "%s", error.message);
}

void rp_held_uploads_close(struct rp_held_uploads *held)
{
    store_counts(held);
    rp_sys_unpin(held->pin);
}

static bool any_service_has_url(const char *spool)
{
    int fd = open_pin_file(spool, 0);
    bool is_pinned = fd >= 0 && rp_sys_is_pinned(fd);
    rp_sys_close(fd);
    return is_pinned;
}

static struct rp_source_reading read_for(const char *spool, bool has_url,
                                         struct rp_remote_target target)
{
    char path[PATH_MAX];
    rp_spool_join(path, spool, RP_REMOTE_PLIST);
    struct rp_source_reading reading =
        rp_source_read(&(struct rp_flag_source){RP_LAYER_REMOTE, path, spool, target}, NULL, NULL);
    if (reading.state == RP_SOURCE_ABSENT && (has_url || any_service_has_url(spool)))
        reading.state = RP_SOURCE_UNKNOWN;
    return reading;
}

struct rp_source_reading rp_held_uploads_read_flags(const char *spool, bool has_url)
{
    return read_for(spool, has_url, (struct rp_remote_target){0});
}

static bool lacks_document(struct rp_source_reading remote)
{
    return remote.state == RP_SOURCE_UNKNOWN && remote.layer.version == 0;
}

bool rp_held_uploads_await_document(const struct rp_held_uploads *held)
{
    return lacks_document(rp_held_uploads_read_flags(held->spool, held->has_url));
}

/* `start` is a key and its colon. */
static const char *find_tag(const json_t *event, const char *start)
{
    const json_t *tags = json_object_get(event, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (tag && strncmp(tag, start, strlen(start)) == 0)
            return tag + strlen(start);
    }
    return NULL;
}

static bool has_tag(const json_t *event, const char *tag)
{
    const char *rest = find_tag(event, tag);
    return rest && !rest[0];
}

static struct rp_id_hashes hash_id(const char *spool, const json_t *event, const char *service)
{
    const char *text = json_string_value(json_object_get(event, "session_id"));
    char session[RP_UUID_SIZE];
    if (!text || !rp_uuid_parse(text, session))
        return rp_install_recall(spool, service);
    return (struct rp_id_hashes){rp_sampling_seed_of_uuid(session), rp_rollout_position(session)};
}

/* The host has applied every other layer itself, so only the remote one can forbid more. */
static bool applies(const struct rp_flag_layer *remote, enum rp_flag flag, const json_t *sampling)
{
    /* 0.1.0 did not store what outranked the document, so only a kill switch is sure to hold. */
    json_int_t overridden = json_integer_value(json_object_get(sampling, "overridden_flags"));
    bool is_switch = rp_flag_table[flag].type == RP_FLAG_BOOLEAN;
    return remote->is_set[flag] && (is_switch || (sampling && !(overridden & (1 << flag))));
}

/* The flag under which the host would not have recorded this, or RP_FLAG_COUNT. */
static enum rp_flag find_objection(const struct rp_flag_layer *remote, const json_t *event,
                                   struct rp_id_hashes id)
{
    const json_t *sampling = json_object_get(event, "sampling");
    const double *values = remote->values;
    if (applies(remote, RP_FLAG_ENABLED, sampling) && values[RP_FLAG_ENABLED] == 0)
        return RP_FLAG_ENABLED;
    enum rp_flag rate = has_tag(event, "operation:launch")   ? RP_FLAG_LAUNCH_RATE
                        : has_tag(event, "operation:custom") ? RP_FLAG_OPERATION_RATE
                                                             : RP_FLAG_CONTINUOUS_RATE;
    float percent = (float)values[rate];
    /* A launch is picked by chance, and has been already. Every rate but zero picks the seed 0. */
    if (rate == RP_FLAG_LAUNCH_RATE)
        id.seed = 0;
    else if (json_object_get(event, "session_id"))
        percent = rp_sampling_combine(
            (float)json_number_value(json_object_get(sampling, "session_rate")), percent);
    if (applies(remote, rate, sampling) && !rp_sampling_picks(id.seed, percent))
        return rate;
    if (!has_tag(event, "profiling_cohort:cpu"))
        return RP_FLAG_COUNT;
    if (applies(remote, RP_FLAG_CPU_TIME, sampling) && values[RP_FLAG_CPU_TIME] == 0)
        return RP_FLAG_CPU_TIME;
    bool is_left_out = applies(remote, RP_FLAG_CPU_TIME_ROLLOUT, sampling) &&
                       id.position >= values[RP_FLAG_CPU_TIME_ROLLOUT];
    return is_left_out ? RP_FLAG_CPU_TIME_ROLLOUT : RP_FLAG_COUNT;
}

static int hold(struct rp_held_uploads *held)
{
    if (!held->has_logged_hold)
        rp_log(&held->logger, RP_LOG_INFO, RP_HELD_UPLOADS_MESSAGE);
    held->has_logged_hold = true;
    return RP_ADMISSION_HELD;
}

static int defer(struct rp_held_uploads *held, enum rp_flag objection)
{
    if (!held->has_logged_deferral)
        rp_log(&held->logger, RP_LOG_WARNING,
               "profiles from before the remote flags were known wait, since %s there is wrong; "
               "publish a corrected document",
               rp_flag_table[objection].key);
    held->has_logged_deferral = true;
    held->has_deferred = true;
    return RP_ADMISSION_DEFERRED;
}

static int discard(struct rp_held_uploads *held, const char *path, enum rp_flag objection,
                   struct rp_error *error)
{
    if (unlink(path) != 0)
        return rp_fail_errno(error, "cannot discard %s", path);
    held->unstored.spool[RP_COUNTER_BY_FLAGS]++;
    store_counts(held);
    if (!held->has_logged_discard)
        rp_log(&held->logger, RP_LOG_WARNING,
               "profiles from before the remote flags were known are discarded, since %s there "
               "rules them out; `rumprof status` counts them",
               rp_flag_table[objection].key);
    held->has_logged_discard = true;
    return RP_ADMISSION_DISCARDED;
}

static int judge(struct rp_held_uploads *held, const char *path, const json_t *event,
                 struct rp_error *error)
{
    const char *service = find_tag(event, "service:");
    struct rp_remote_target target = {service ? service : "", find_tag(event, "env:"),
                                      find_tag(event, "version:")};
    struct rp_source_reading remote = read_for(held->spool, held->has_url, target);
    if (remote.state == RP_SOURCE_ABSENT)
        return RP_ADMISSION_RELEASED;
    if (lacks_document(remote))
        return hold(held);
    struct rp_id_hashes id = hash_id(held->spool, event, target.service);
    enum rp_flag objection = find_objection(&remote.layer, event, id);
    if (objection == RP_FLAG_COUNT)
        return RP_ADMISSION_RELEASED;
    /* A wrong value stands for zero, which is no reason to delete what its correction may want. */
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        remote.layer.is_set[flag] &= !remote.layer.is_bad[flag];
    enum rp_flag sound = find_objection(&remote.layer, event, id);
    return sound == RP_FLAG_COUNT ? defer(held, objection) : discard(held, path, sound, error);
}

int rp_held_uploads_admit(void *held, const char *path, const struct rp_entry *entry,
                          struct rp_error *error)
{
    json_t *event = NULL;
    if (rp_json_parse(entry->event.data, entry->event.size, &event, NULL) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    /* The sender sets aside an event that is no JSON. */
    int result = !event || find_tag(event, "profiling_flags_version:")
                     ? RP_ADMISSION_RELEASED
                     : judge(held, path, event, error);
    json_decref(event);
    return result;
}
