#include "sdk/host/app_options.h"

#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/uuid.h"
#include "sdk/host/context.h"
#include "sdk/settings/size.h"
#include "sdk/settings/tags.h"

#define FLAG_PREFIX "profiling_"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rp_text_options options;

enum rp_flag rp_app_option_flag(const char *key)
{
    enum rp_flag flag = 0;
    while (flag < RP_FLAG_COUNT &&
           (flag == RP_FLAG_ENABLED ||
            strcmp(rp_flag_table[flag].key + strlen(FLAG_PREFIX), key) != 0))
        flag++;
    return flag;
}

void rp_app_options_forget_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool is_enabled_by_app(void)
{
    const struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    bool is_enabled = inputs->is_enabled && !inputs->is_unattended;
    rp_context_unlock();
    return is_enabled;
}

__attribute__((used)) bool rp_app_options_visit(rp_option_taker *take, void *context)
{
    /* The loader lists a copy before it can call libc. Setting an option takes that lock. */
    if (!rp_context_was_ever_locked())
        return false;
    pthread_mutex_lock(&lock);
    rp_text_options_visit(&options, take, context);
    pthread_mutex_unlock(&lock);
    return is_enabled_by_app();
}

static int check_tags(const char *list)
{
    rp_tags tags = {0};
    int result = 0;
    size_t length = 0;
    for (const char *tag = list; result == 0 && rp_tags_next(list, &tag, &length);)
        result = rp_tags_add(&tags, tag, length, NULL);
    rp_tags_free(&tags);
    return result == 0 || result == -ENOMEM ? result : -EINVAL;
}

/* A binding has no log to say which option was bad, so each is checked as far as it can be now. */
static int check(const char *key, char *const *field, const char *value)
{
    enum rp_flag flag = rp_app_option_flag(key);
    char uuid[RP_UUID_SIZE];
    uint64_t size;
    bool is_on;
    if (flag != RP_FLAG_COUNT)
        return rp_flag_set_text(&(struct rp_flag_layer){0}, flag, value, NULL);
    if (field == &options.tags)
        return check_tags(value);
    bool is_good = field == &options.application_id ? rp_uuid_parse(value, uuid)
                   : field == &options.spool_size   ? rp_size_parse(value, &size) && size > 0
                   : field == &options.debuginfod || field == &options.allow_unencrypted_secrets
                       ? rp_flag_parse_switch(value, &is_on)
                       : true;
    return is_good ? 0 : -EINVAL;
}

/* The service's options stand after the profiler's, and may be set until it starts. */
static bool comes_too_late(char *const *field)
{
    return is_enabled_by_app() && (size_t)((const char *)field - (const char *)&options) <
                                      offsetof(struct rp_text_options, endpoint);
}

static int set_option(const char *key, const char *value)
{
    char **field = rp_text_options_field(&options, key), *copy = NULL;
    if (!field)
        return -ENOENT;
    int result = comes_too_late(field) ? -EALREADY : value && *value ? check(key, field, value) : 0;
    if (result == 0 && value && *value && !(copy = strdup(value)))
        result = -ENOMEM;
    if (result != 0)
        return result;
    pthread_mutex_lock(&lock);
    char *old = *field;
    *field = copy;
    pthread_mutex_unlock(&lock);
    free(old);
    return 0;
}

RP_EXPORT int rumprof_set_option(const char *key, const char *value)
{
    int saved_errno = errno;
    int result = key ? set_option(key, value) : -EINVAL;
    errno = saved_errno;
    return result;
}
