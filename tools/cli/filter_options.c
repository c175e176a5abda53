#include "tools/cli/filter_options.h"

#include <errno.h>
#include <string.h>

static const struct rp_option_info options[RP_FILTER_KIND_COUNT + 1] = {RP_FILTER_OPTIONS,
                                                                        RP_HIDE_IDLE_OPTION};

int rp_cli_read_filter(const struct rp_invocation *invocation, struct rp_input_filter *filter)
{
    struct rp_error error;
    for (size_t i = 0; i < invocation->given.count; i++) {
        struct rp_given_option given = invocation->given.items[i];
        filter->hides_idle |= strcmp(given.option->name, options[RP_FILTER_KIND_COUNT].name) == 0;
        for (enum rp_input_filter_kind kind = 0; kind < RP_FILTER_KIND_COUNT; kind++) {
            int result = strcmp(given.option->name, options[kind].name) == 0
                             ? rp_input_filter_add(filter, kind, given.value, &error)
                             : 0;
            if (result != 0)
                return rp_cli_fail(result == -EINVAL ? RP_EXIT_USAGE : RP_EXIT_FAILED, "--%s: %s",
                                   given.option->name, error.message);
        }
    }
    return RP_EXIT_OK;
}

int rp_cli_miss_thread(const struct rp_choices *threads, const char *wanted)
{
    rp_cli_say("there is no thread '%s'%s", wanted,
               threads->weights.count ? ". There are:" : ": the samples name no threads");
    rp_choices_print(stderr, threads, "");
    return RP_EXIT_FAILED;
}

int rp_cli_miss_function(const struct rp_choices *functions, const char *relation,
                         const char *wanted)
{
    bool has_similar = rp_choices_have(functions, wanted);
    rp_cli_say("no function %s '%s'%s", relation, wanted,
               has_similar                ? ". These are like it:"
               : functions->weights.count ? ". These are the largest:"
                                          : ": the samples have no stacks");
    rp_choices_print(stderr, functions, has_similar ? wanted : "");
    return RP_EXIT_FAILED;
}

static void miss_tag(const struct rp_input_filter *filter, const struct rp_criterion *criterion)
{
    bool has_key = criterion->values.weights.count > 0;
    rp_cli_say("no sample has the tag or label '%s'%s", criterion->text,
               has_key                      ? ". There are:"
               : filter->keys.weights.count ? ". These are the keys:"
                                            : ", nor any other");
    rp_choices_print(stderr, has_key ? &criterion->values : &filter->keys, "");
}

int rp_cli_check_filter(const struct rp_input_filter *filter)
{
    bool is_explained = false;
    for (size_t i = 0; i < filter->criteria.count; i++) {
        const struct rp_criterion *criterion = &filter->criteria.items[i];
        if (criterion->has_matched)
            continue;
        is_explained |= criterion->kind != RP_FILTER_IGNORE;
        if (criterion->kind == RP_FILTER_THREAD)
            rp_cli_miss_thread(&filter->threads, criterion->text);
        else if (criterion->kind == RP_FILTER_TAG)
            miss_tag(filter, criterion);
        else
            rp_cli_miss_function(&filter->functions, "or file contains", criterion->text);
    }
    if (filter->kept_count > 0 || (filter->sample_count == 0 && !is_explained))
        return RP_EXIT_OK;
    if (is_explained)
        return RP_EXIT_FAILED;
    return rp_cli_fail(RP_EXIT_FAILED, "%s",
                       filter->criteria.count ? "no sample is left by these filters together"
                                              : "all of the time is idle");
}
