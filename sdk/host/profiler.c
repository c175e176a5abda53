/* The profiler's life: launch, enable, disable, fork and exit. */
#include "sdk/host/profiler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/random.h"
#include "flags/sampling.h"
#include "sampler/os.h"
#include "sampler/sampler.h"
#include "sdk/host/app_options.h"
#include "sdk/host/context.h"
#include "sdk/host/loader.h"
#include "sdk/host/setup.h"
#include "sdk/host/single_instance.h"

#define MAX_LAUNCH_NS (60 * RP_SECOND)

/* Held through enable and disable, which may wait on the disk. It guards the three below. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rp_setup *enabled_setup;
static struct rp_setup *launch_setup; /* kept for good, to tell where a launch looks */
static struct rp_flag_memory flag_memory;

/* The context is not locked while the thread starts: that may call the host's allocator. */
static int start_sampler(bool is_child)
{
    struct rp_plan plan = rp_context_first_plan(rp_context_lock());
    rp_context_unlock();
    plan.repeats_consent |= plan.purpose == RP_PURPOSE_LAUNCH;
    int result = rp_sampler_start(&plan, rp_flag_poll, is_child);
    struct rp_context *context = rp_context_lock();
    if (result == 0)
        rp_context_attach(context);
    else
        rp_context_detach(context);
    rp_context_unlock();
    return result;
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    life_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    rp_sampler_forget_parent();
    rp_context_forget_parent();
    rp_app_options_forget_parent();
    struct rp_context *context = rp_context_lock();
    bool goes_on = context->inputs.is_enabled;
    context->inputs.launch_until_ns = 0;
    context->inputs.follows_stored_consent = context->inputs.consent != RP_CONSENT_UNASKED;
    context->launch_has_finished = true;
    rp_context_forget_open_events(context);
    if (goes_on)
        rp_flag_watch_forget_parent(context->inputs.watch);
    else
        rp_context_detach(context);
    rp_context_unlock();
    if (goes_on)
        start_sampler(true);
    errno = saved_errno;
}

static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* With the context's lock. What the host has set by its own calls stays. */
static void adopt(struct rp_context *context, struct rp_setup *setup)
{
    struct rp_policy_inputs *inputs = &context->inputs;
    const struct rp_settings *settings = &setup->settings;
    for (enum rp_layer layer = 0; layer < RP_LAYER_COUNT; layer++)
        if (layer != RP_LAYER_HOST)
            inputs->layers[layer] = settings->layers[layer];
    context->own_config = setup->own_config.tags ? &setup->own_config : &setup->config;
    /* A launch cannot know whether the app is about to give an application id. */
    bool skips_datadog = setup == launch_setup || context->identity.session_application_id[0];
    inputs->config = skips_datadog ? context->own_config : &setup->config;
    inputs->watch = &setup->watch;
    inputs->install_id = setup->install_id;
    inputs->install_seed = rp_sampling_seed_of_text(setup->install_id);
    if (inputs->has_had_session)
        return;
    if (settings->application_id[0])
        memcpy(inputs->application_id, settings->application_id, RP_UUID_SIZE);
    memcpy(inputs->session_id, settings->session_id, RP_UUID_SIZE);
    inputs->has_had_session = settings->session_id[0] != '\0';
}

static void try_launch(void)
{
    const struct rumprof_options *options = rp_loader_launch_options();
    bool is_opted_in =
        rp_setup_new(options, RP_ROLE_APP_UNSURE, &flag_memory, &launch_setup) == 0 &&
        !rp_loader_is_prewarming() && !rp_single_instance_is_taken() &&
        rp_setup_take_opt_in(launch_setup);
    if (launch_setup)
        rp_flag_watch_remember(&launch_setup->watch, launch_setup->settings.layers, &flag_memory);
    if (!is_opted_in)
        return;
    const struct rp_flag_layer *layers = launch_setup->settings.layers;
    enum rp_consent consent = rp_consent_load(launch_setup->settings.spool);
    float rate = (float)rp_flag_decide(layers, RP_FLAG_LAUNCH_RATE).value;
    if (consent > RP_CONSENT_GRANTED || rp_flag_decide(layers, RP_FLAG_ENABLED).value == 0 ||
        !rp_sampling_picks(rp_random_seed(), rate) || !rp_single_instance_claim())
        return;
    struct rp_context *context = rp_context_lock();
    adopt(context, launch_setup);
    context->inputs.consent = consent;
    context->inputs.launch_until_ns = rp_monotonic_ns() + MAX_LAUNCH_NS;
    rp_context_unlock();
    start_sampler(false);
}

static bool launch_looks_elsewhere(const char *spool)
{
    char found[PATH_MAX];
    struct stat one, other;
    return launch_setup &&
           !(rp_setup_find_spool(launch_setup, found) && stat(found, &one) == 0 &&
             stat(spool, &other) == 0 && one.st_dev == other.st_dev && one.st_ino == other.st_ino);
}

static int enable_with(struct rp_setup *setup, enum rp_consent consent, bool is_unattended)
{
    bool differs = launch_looks_elsewhere(setup->config.spool);
    struct rp_context *context = rp_context_lock();
    bool is_launching = context->inputs.config != NULL;
    adopt(context, setup);
    context->inputs.consent = consent;
    context->inputs.follows_stored_consent = false;
    context->inputs.is_enabled = true;
    context->inputs.is_unattended = is_unattended;
    context->inputs.enabled_ns = rp_monotonic_ns();
    context->launch_spool_differs = differs;
    rp_context_unlock();
    int result = is_launching ? 0 : start_sampler(false);
    enabled_setup = result == 0 ? setup : NULL;
    return result;
}

/*
 * The first allocation has made the host's allocator register its own handlers for fork, and its
 * must run before ours in the child.
 */
static void prepare_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *volatile first = malloc(1);
    free(first);
    pthread_once(&once, follow_forks);
}

static void note_launch_time(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    /* The loader has been running, and hardly waiting, since the process began. */
    rp_context_lock()->launch_epoch_ns = rp_epoch_ns() - used.tv_sec * RP_SECOND - used.tv_nsec;
    rp_context_unlock();
}

/* As early as a program that links the static library allows. */
__attribute__((constructor(101))) static void start_launch(void)
{
    int saved_errno = errno;
    rp_os_prepare_library();
    if (!rp_loader_is_prewarming())
        note_launch_time();
    prepare_for_forks();
    if (!rp_loader_has_wrappers())
        try_launch();
    errno = saved_errno;
}

static bool is_enabled(void)
{
    bool result = rp_context_lock()->inputs.is_enabled;
    rp_context_unlock();
    return result;
}

/* Such an app decides for itself, whatever its user's DD_PROFILING_ENABLED asks for. */
static bool gives_application_id(void)
{
    struct rp_setup *setup;
    rp_setup_new(rp_loader_launch_options(), RP_ROLE_APP_UNSURE, &flag_memory, &setup);
    bool result = setup && setup->options.skips_datadog;
    rp_setup_free(setup);
    return result;
}

bool rp_profiler_start_from_outside(bool is_wrapped)
{
    struct rp_setup *setup;
    if (is_enabled() || rp_setup_new(NULL, RP_ROLE_OPERATOR, &flag_memory, &setup) == -ENOMEM)
        return false;
    bool is_asked = rp_settings_ask_for_profiling(&setup->settings) &&
                    (rp_is_preloaded() || !gives_application_id());
    bool starts = is_asked && rp_setup_join_run(setup) && rp_setup_prepare_spool(setup) == 0;
    /* An app that links the wrappers may enable the profiler at any time. */
    bool may_start_later = !is_asked && !rp_is_preloaded();
    bool is_needed = (starts || may_start_later) && rp_single_instance_claim();
    bool wraps = is_needed && is_wrapped && rp_sampler_expect_wrappers();
    if (is_needed && starts) {
        rp_setup_read_flags(setup);
        rp_setup_pass_to_children(setup);
        enable_with(setup, RP_CONSENT_UNASKED, true);
    } else if (is_needed && is_wrapped) {
        try_launch();
    }
    if (setup != enabled_setup)
        rp_setup_free(setup);
    return wraps;
}

/* So that a plist that is faulty at the next enable lifts no kill switch. */
static void remember_flags(void)
{
    const struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    if (inputs->watch)
        rp_flag_watch_remember(inputs->watch, inputs->layers, &flag_memory);
    rp_context_unlock();
}

/* Even if enabling fails, a service that the app starts is this app's. */
static void note_identity(const struct rp_setup *setup)
{
    struct rp_app_identity *identity = &rp_context_lock()->identity;
    identity->was_enabled = true;
    identity->application_id[0] = '\0';
    if (setup->options.skips_datadog)
        memcpy(identity->application_id, setup->settings.application_id, RP_UUID_SIZE);
    rp_context_unlock();
}

static int enable(enum rumprof_consent consent, const struct rumprof_options *options)
{
    if (is_enabled())
        return -EALREADY;
    remember_flags();
    struct rp_setup *setup;
    int result = rp_setup_new(options, RP_ROLE_APP, &flag_memory, &setup);
    if (!setup)
        return -ENOMEM;
    note_identity(setup);
    /* An app that does not grant consent is heeded, whatever else is wrong. */
    if (result == 0 || consent != RUMPROF_CONSENT_GRANTED)
        rp_loader_dismiss_stub(consent == RUMPROF_CONSENT_DENIED);
    if (result == 0 && !rp_single_instance_claim())
        result = -EBUSY;
    if (result == 0 && rp_is_preloaded())
        rp_setup_join_run(setup);
    if (result == 0)
        result = rp_setup_prepare_spool(setup);
    if (result == 0) {
        rp_setup_resolve_spool(setup);
        rp_setup_read_flags(setup);
        rp_flag_set(&setup->settings.layers[RP_LAYER_APPLICATION], RP_FLAG_ENABLED, true, NULL);
        /* Finishes an earlier denial's purge now, or it would take the new opt-in with it. */
        if (consent != RUMPROF_CONSENT_DENIED &&
            rp_consent_load(setup->settings.spool) == RP_CONSENT_DENIED) {
            rp_consent_purge(setup->settings.spool);
            rp_consent_store(setup->settings.spool, RP_CONSENT_PENDING);
        }
        if (consent != RUMPROF_CONSENT_DENIED)
            rp_setup_opt_in(setup);
        result = enable_with(setup, (enum rp_consent)consent, false);
    }
    if (result == 0)
        rp_sampler_catch_up();
    else
        rp_setup_free(setup);
    return result;
}

/* With the life lock, which keeps the callback from being withdrawn meanwhile. */
static void log_problems(void)
{
    for (size_t i = 0; enabled_setup && i < RP_WATCHED_FILES; i++) {
        struct rp_watched_file *file = &enabled_setup->watch.files[i];
        struct rp_file_problems problems;
        rp_context_lock();
        bool is_unlogged = file->is_unlogged;
        if (is_unlogged)
            problems = file->problems;
        file->is_unlogged = false;
        rp_context_unlock();
        if (is_unlogged)
            rp_file_problems_log(&problems, &enabled_setup->app_logger);
    }
}

static int disable(void)
{
    log_problems();
    remember_flags();
    struct rp_context *context = rp_context_lock();
    bool was_running = context->inputs.config != NULL;
    rp_context_detach(context);
    rp_context_unlock();
    /* A sampler that is stuck on the disk still reads it. */
    if (was_running && rp_sampler_stop())
        rp_setup_free(enabled_setup);
    enabled_setup = NULL;
    return was_running ? 0 : -ESRCH;
}

struct call {
    int saved_errno, cancel_state;
};

static struct call begin_call(void)
{
    struct call call = {errno, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    pthread_mutex_lock(&life_lock);
    return call;
}

static int end_call(struct call call, int result)
{
    pthread_mutex_unlock(&life_lock);
    pthread_setcancelstate(call.cancel_state, NULL);
    errno = call.saved_errno;
    return result;
}

void rp_profiler_log_problems(void)
{
    if (pthread_mutex_trylock(&life_lock) != 0)
        return;
    struct call call = {errno, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    log_problems();
    end_call(call, 0);
}

RP_EXPORT int rumprof_enable(enum rumprof_consent consent, const struct rumprof_options *options)
{
    if ((unsigned)consent > RUMPROF_CONSENT_DENIED)
        return -EINVAL;
    struct call call = begin_call();
    int result = enable(consent, options);
    /* A profiler that started without the app heeds its refusal, whatever else went wrong. */
    struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    if (result != 0 && consent != RUMPROF_CONSENT_GRANTED && inputs->config &&
        (!inputs->is_enabled || inputs->is_unattended))
        inputs->consent = (enum rp_consent)consent;
    rp_context_unlock();
    return end_call(call, result);
}

RP_EXPORT int rumprof_disable(void)
{
    struct call call = begin_call();
    return end_call(call, disable());
}

RP_EXPORT int rumprof_flush(int timeout_ms)
{
    rp_profiler_log_problems();
    if (rp_sampler_flush(RP_MAX(timeout_ms, 0) * RP_MS))
        return 0;
    return rp_sampler_is_running() ? -ETIMEDOUT : -ESRCH;
}

__attribute__((destructor)) static void stop_at_exit(void)
{
    rp_sampler_stop();
}
