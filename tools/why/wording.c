#include "tools/why/wording.h"

#include <math.h>
#include <stdlib.h>

#include "tools/report/cells.h"
#include "tools/why/steps.h"

#define NAME_WIDTH 80

const char *rp_why_phrase(enum rp_phrase phrase)
{
#define X(id, name, text) text,
    static const char *const phrases[] = {RP_PHRASES(X)};
#undef X
    return phrases[phrase];
}

const char *rp_why_event_noun(enum rp_why_event_kind kind)
{
    static const char *const nouns[] = {"hang", "long task", "launch", "operation"};
    return nouns[kind];
}

void rp_why_word_time(struct rp_buffer *out, double time_ns)
{
    double step = 1;
    time_ns = RP_MIN(time_ns, (double)RP_WHY_MAX_NS);
    while (time_ns >= 1000 * step)
        step *= 10;
    int64_t rounded_ns = (int64_t)(floor(time_ns / step + 0.5) * step);
    rp_buffer_printf(out, "%s", rp_format_amount(rounded_ns, RP_UNIT_NANOSECONDS).text);
}

static void word_text(struct rp_buffer *out, const char *before, const char *name,
                      const char *after)
{
    rp_buffer_printf(out, "%s" RP_SLOT_NAME, before);
    rp_append_name(out, name, NAME_WIDTH);
    rp_buffer_printf(out, RP_SLOT_NAME "%s", after);
}

static void word_name(struct rp_buffer *out, const struct rp_why *why, const char *before,
                      uint32_t name, const char *after)
{
    word_text(out, before, rp_why_string(why, name), after);
}

void rp_why_word_place(struct rp_buffer *out, const struct rp_why *why, uint32_t id)
{
    const struct rp_why_cause *cause = rp_why_cause(why, id);
    if (cause->function)
        word_text(out, "", rp_function_label(&why->functions, cause->function), "");
    else
        rp_buffer_printf(out, RP_SLOT_COUNT " scattered places");
    if (cause->call)
        word_text(out, " (", rp_function_label(&why->functions, cause->call), ")");
}

void rp_why_word_cause(struct rp_buffer *out, const struct rp_why *why, uint32_t id)
{
    static const struct {
        const char *timed_verb, *verb, *object;
    } words[RP_ACTIVITY_COUNT] = {
        [RP_ACTIVITY_RUNNING] = {"computed for", "computed", ""},
        [RP_ACTIVITY_QUEUED] = {"waited", "waited", " for a core"},
        [RP_ACTIVITY_LOCK] = {"waited", "waited", " for a lock"},
        [RP_ACTIVITY_CONDITION] = {"waited", "waited", " on a condition"},
        [RP_ACTIVITY_DISK] = {"waited", "waited", " for the disk"},
        [RP_ACTIVITY_NETWORK] = {"waited", "waited", " on a socket"},
        [RP_ACTIVITY_PIPE] = {"waited", "waited", " on a pipe"},
        [RP_ACTIVITY_POLL] = {"waited", "waited", " for an event"},
        [RP_ACTIVITY_SLEEP] = {"slept for", "slept", ""},
        [RP_ACTIVITY_CHILD] = {"waited", "waited", " for a child process"},
        [RP_ACTIVITY_OTHER] = {"waited", "waited", ""},
        [RP_ACTIVITY_BLOCKED] = {"waited", "waited", ""},
        [RP_ACTIVITY_OFF_CPU] = {"spent", "was", " off a CPU"},
        [RP_ACTIVITY_UNKNOWN] = {"spent", "was", ""},
    };
    const struct rp_why_cause *cause = rp_why_cause(why, id);
    rp_buffer_printf(out, RP_SLOT_WHO " ");
    if (cause->activity == RP_ACTIVITY_DEADLOCK) {
        rp_buffer_printf(out, "held that lock%s. This is a deadlock.",
                         rp_why_cause(why, cause->parent)->parent ? "" : " itself");
    } else if (cause->activity == RP_ACTIVITY_UNSEEN) {
        rp_buffer_printf(out,
                         "held it for " RP_SLOT_TIME " of that, but no sample shows what it did.");
    } else if (cause->parent) {
        /* The time is the waiters', and with several it is more than the holder's own. */
        rp_buffer_printf(out, "held it, and %s%s in ", words[cause->activity].verb,
                         words[cause->activity].object);
        rp_why_word_place(out, why, id);
        rp_buffer_printf(out, " for " RP_SLOT_TIME " of that.");
    } else {
        bool has_local_share = cause->activity == RP_ACTIVITY_QUEUED && cause->function;
        rp_buffer_printf(out, "%s " RP_SLOT_TIME " (" RP_SLOT_SHARE ")%s in ",
                         words[cause->activity].timed_verb, words[cause->activity].object);
        rp_why_word_place(out, why, id);
        rp_buffer_printf(out, "%s.",
                         has_local_share ? ", " RP_SLOT_LOCAL " of the time there" : "");
    }
}

void rp_why_word_event(struct rp_buffer *out, const struct rp_why *why,
                       const struct rp_why_event *event)
{
    if (event->kind == RP_WHY_OPERATION && event->name)
        word_name(out, why, "The operation ", event->name, " took ");
    else if (event->kind == RP_WHY_OPERATION)
        rp_buffer_printf(out, "An operation took ");
    else if (event->kind == RP_WHY_LAUNCH && !event->thread)
        rp_buffer_printf(out, "The launch took ");
    else
        rp_buffer_printf(out, "%s %s ",
                         event->thread
                             ? rp_why_string(why, rp_why_thread(why, event->thread)->title)
                             : "A thread",
                         event->kind == RP_WHY_HANG        ? "hung for"
                         : event->kind == RP_WHY_LONG_TASK ? "ran a long task for"
                                                           : "launched the app in");
    rp_why_word_time(out, (double)(event->end_ns - event->start_ns));
    rp_buffer_printf(out, "%s.",
                     event->is_fatal  ? ", until the process died: the hang was fatal"
                     : event->is_open ? " or more: the profile ends first"
                                      : "");
}

/* The id is left out where the name is enough. */
static void word_thread(struct rp_buffer *out, const struct rp_why *why,
                        const struct rp_why_thread *thread, const uint32_t *namesakes,
                        bool has_other_processes)
{
    bool names_process = has_other_processes && thread->process_id;
    if (thread->is_main)
        rp_buffer_printf(out, "The main thread");
    else if (!thread->id && !thread->name)
        rp_buffer_printf(out, "The program");
    else
        word_name(out, why, "Thread ", thread->name ? thread->name : thread->id, "");
    if (thread->is_main && names_process && thread->process_name)
        word_name(out, why, " of ", thread->process_name, "");
    if (thread->id &&
        (thread->is_main ? names_process : thread->name && namesakes[thread->name] > 1))
        word_name(out, why, " (", thread->id, ")");
}

void rp_why_title_threads(struct rp_why *why)
{
    uint32_t *namesakes =
        rp_why_allocate(why, rp_intern_table_count(&why->text.strings), sizeof *namesakes);
    for (size_t i = 0; namesakes && i < why->threads.count; i++)
        namesakes[why->threads.items[i].name]++;
    for (size_t i = 0; namesakes && i < why->threads.count; i++) {
        struct rp_buffer title = {0};
        word_thread(&title, why, &why->threads.items[i], namesakes,
                    rp_intern_table_count(&why->processes) > 1);
        why->threads.items[i].title = rp_profile_add_bytes(&why->text, title.data, title.size);
        why->text.failed |= title.failed;
        rp_buffer_free(&title);
    }
    free(namesakes);
}
