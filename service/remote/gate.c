#include "service/remote/gate.h"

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

void rp_gate_open(struct rp_gate *gate, const char *spool, bool has_url, struct rp_logger logger)
{
    int fd = has_url ? open_pin_file(spool, O_CREAT) : -1;
    *gate = (struct rp_gate){.spool = spool, .logger = logger, .has_url = has_url};
    gate->pin = fd >= 0 ? rp_sys_pin_shared_lock(fd) : NULL;
    rp_sys_close(fd);
}

static void store_counts(struct rp_gate *gate)
{
    struct rp_error error;
    if (gate->unstored.spool[RP_COUNTER_BY_FLAGS] > 0 &&
        rp_counters_add(gate->spool, &gate->unstored, &error) != 0)
        rp_log(&gate->logger, RP_LOG_WARNING, "%s", error.message);
}

void rp_gate_close(struct rp_gate *gate)
{
    store_counts(gate);
    rp_sys_unpin(gate->pin);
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

struct rp_source_reading rp_gate_read_flags(const char *spool, bool has_url)
{
    return read_for(spool, has_url, (struct rp_remote_target){0});
}

bool rp_gate_is_shut(const struct rp_gate *gate)
{
    return rp_gate_read_flags(gate->spool, gate->has_url).state == RP_SOURCE_UNKNOWN;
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
static double remote_limit(const struct rp_flag_layer *layers, enum rp_flag flag)
{
    struct rp_flag_decision decision = rp_flag_decide(layers, flag);
    return decision.layer == RP_LAYER_REMOTE ? decision.value : rp_flag_table[flag].most;
}

/* The flag under which the host would not have recorded this, or RP_FLAG_COUNT. */
static enum rp_flag find_objection(const struct rp_flag_layer *layers, const json_t *event,
                                   struct rp_id_hashes id)
{
    if (remote_limit(layers, RP_FLAG_ENABLED) == 0)
        return RP_FLAG_ENABLED;
    enum rp_flag rate = has_tag(event, "operation:launch")   ? RP_FLAG_LAUNCH_RATE
                        : has_tag(event, "operation:custom") ? RP_FLAG_OPERATION_RATE
                                                             : RP_FLAG_CONTINUOUS_RATE;
    /* A launch is picked by chance, and has been already. Every rate but zero picks the seed 0. */
    uint64_t seed = rate == RP_FLAG_LAUNCH_RATE ? 0 : id.seed;
    if (!rp_sampling_picks(seed, (float)remote_limit(layers, rate)))
        return rate;
    if (!has_tag(event, "profiling_cohort:cpu"))
        return RP_FLAG_COUNT;
    if (remote_limit(layers, RP_FLAG_CPU_TIME) == 0)
        return RP_FLAG_CPU_TIME;
    return id.position < remote_limit(layers, RP_FLAG_CPU_TIME_ROLLOUT) ? RP_FLAG_COUNT
                                                                        : RP_FLAG_CPU_TIME_ROLLOUT;
}

static int hold(struct rp_gate *gate)
{
    if (!gate->has_logged_hold)
        rp_log(&gate->logger, RP_LOG_INFO, RP_GATE_HOLDS);
    gate->has_logged_hold = true;
    return RP_ADMISSION_HELD;
}

static int discard(struct rp_gate *gate, const char *path, enum rp_flag objection,
                   struct rp_error *error)
{
    if (unlink(path) != 0)
        return rp_fail_errno(error, "cannot discard %s", path);
    gate->unstored.spool[RP_COUNTER_BY_FLAGS]++;
    store_counts(gate);
    if (!gate->has_logged_discard)
        rp_log(&gate->logger, RP_LOG_WARNING,
               "profiles from before the remote flags were known are discarded, since %s there "
               "rules them out; `rumprof status` counts them",
               rp_flag_table[objection].key);
    gate->has_logged_discard = true;
    return RP_ADMISSION_DISCARDED;
}

static int judge(struct rp_gate *gate, const char *path, const json_t *event,
                 struct rp_error *error)
{
    const char *service = find_tag(event, "service:");
    struct rp_remote_target target = {service ? service : "", find_tag(event, "env:"),
                                      find_tag(event, "version:")};
    struct rp_source_reading remote = read_for(gate->spool, gate->has_url, target);
    if (remote.state == RP_SOURCE_ABSENT)
        return RP_ADMISSION_RELEASED;
    /* A wrong value in a rule of a sound document is as final for us as for its hosts. */
    if (remote.state == RP_SOURCE_UNKNOWN && (remote.layer.version == 0 || rp_gate_is_shut(gate)))
        return hold(gate);
    struct rp_flag_layer layers[RP_LAYER_COUNT] = {[RP_LAYER_REMOTE] = remote.layer};
    rp_source_recall(&(struct rp_flag_source){RP_LAYER_DEFAULTS, NULL, gate->spool, target},
                     &layers[RP_LAYER_DEFAULTS]);
    enum rp_flag objection =
        find_objection(layers, event, hash_id(gate->spool, event, target.service));
    return objection == RP_FLAG_COUNT ? RP_ADMISSION_RELEASED
                                      : discard(gate, path, objection, error);
}

int rp_gate_admit(void *gate, const char *path, const struct rp_entry *entry,
                  struct rp_error *error)
{
    json_t *event = NULL;
    if (rp_json_parse(entry->event.data, entry->event.size, &event, NULL) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    /* The sender sets aside an event that is no JSON. */
    int result = !event || find_tag(event, "profiling_flags_version:")
                     ? RP_ADMISSION_RELEASED
                     : judge(gate, path, event, error);
    json_decref(event);
    return result;
}
