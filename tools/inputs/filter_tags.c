/* A sample's value for a key is that of its label, or else that of its profile's tag. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/inputs/filter_steps.h"
#include "tools/inputs/tags.h"

/* The viewer's names, which may be typed as well. */
static const struct {
    const char *key, *plain;
} plain_names[] = {
    {"profiling_cohort", "cohort"},
    {RP_LABEL_SESSION_ID, "session"},
    {RP_LABEL_STATE, "thread state"},
    {RP_LABEL_WAIT, "kind of wait"},
    {RP_LABEL_NATIVE_THREAD_NAME, RP_LABEL_THREAD_NAME},
    {RP_LABEL_VIEW_NAME, "view"},
};

struct judge {
    struct rp_input_filter *filter;
    const struct rp_profile *profile;
    rp_names tags;
    bool *is_used; /* by label set */
    struct rp_buffer text;
};

static bool is_word(struct rp_bytes text, const char *word)
{
    return strlen(word) == text.size && memcmp(text.data, word, text.size) == 0;
}

static struct rp_bytes key_of(const char *tag)
{
    return (struct rp_bytes){tag, strcspn(tag, ":")};
}

static struct rp_bytes plain_name(struct rp_bytes key)
{
    for (size_t i = 0; i < RP_COUNT(plain_names); i++)
        if (is_word(key, plain_names[i].key))
            return (struct rp_bytes){plain_names[i].plain, strlen(plain_names[i].plain)};
    return key;
}

static bool has_key(const struct rp_criterion *criterion, struct rp_bytes key)
{
    struct rp_bytes own = plain_name(key_of(criterion->text));
    key = plain_name(key);
    return criterion->kind == RP_FILTER_TAG && own.size == key.size &&
           memcmp(own.data, key.data, key.size) == 0;
}

static void offer(struct judge *judge, struct rp_choices *choices, struct rp_bytes key,
                  const char *value)
{
    judge->text.size = 0;
    rp_buffer_printf(&judge->text, "%.*s%s%s", (int)key.size, key.data, value ? ":" : "",
                     value ? value : "");
    if (!judge->text.failed)
        rp_choices_add(choices, judge->text.data, 0);
    judge->text.failed |= choices->failed;
}

/* Criteria with one key are alternatives. */
static bool is_wanted(struct judge *judge, struct rp_bytes key, const char *value)
{
    bool is_found = false;
    for (size_t i = 0; i < judge->filter->criteria.count; i++) {
        struct rp_criterion *criterion = &judge->filter->criteria.items[i];
        if (!has_key(criterion, key))
            continue;
        bool matches = strcmp(strchr(criterion->text, ':') + 1, value) == 0;
        criterion->has_matched |= matches;
        is_found |= matches;
        if (!criterion->has_matched)
            offer(judge, &criterion->values, key_of(criterion->text), value);
    }
    return is_found;
}

/* How many values a profile or a sample has for a key, and how many of them are wanted. */
struct verdict {
    size_t count, wanted_count;
};

static struct verdict judge_tags(struct judge *judge, const struct rp_criterion *criterion)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < judge->tags.count; i++) {
        struct rp_bytes key = key_of(judge->tags.items[i]);
        if (!has_key(criterion, key))
            continue;
        verdict.count++;
        verdict.wanted_count += is_wanted(judge, key, key.data + key.size + 1);
    }
    return verdict;
}

static struct rp_bytes key_of_label(const struct judge *judge, const struct rp_label *label)
{
    const char *key = rp_profile_string(judge->profile, label->key);
    return (struct rp_bytes){key, strlen(key)};
}

static struct verdict judge_labels(struct judge *judge, const struct rp_criterion *criterion,
                                   uint32_t id)
{
    struct verdict verdict = {0};
    size_t count;
    const struct rp_label *labels = rp_profile_labels(judge->profile, id, &count);
    for (size_t i = 0; i < count; i++) {
        struct rp_bytes key = key_of_label(judge, &labels[i]);
        if (!has_key(criterion, key))
            continue;
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, labels[i].number);
        verdict.count++;
        verdict.wanted_count +=
            is_wanted(judge, key,
                      labels[i].text ? rp_profile_string(judge->profile, labels[i].text) : number);
    }
    return verdict;
}

static void offer_keys(struct judge *judge)
{
    for (size_t i = 0; i < judge->tags.count; i++)
        offer(judge, &judge->filter->keys, key_of(judge->tags.items[i]), NULL);
    for (uint32_t id = 1; id <= rp_intern_table_count(&judge->profile->label_sets); id++) {
        size_t count;
        const struct rp_label *labels = rp_profile_labels(judge->profile, id, &count);
        for (size_t i = 0; judge->is_used[id] && i < count; i++)
            if (!rp_label_is_of_sampling(judge->profile, &labels[i]))
                offer(judge, &judge->filter->keys, key_of_label(judge, &labels[i]), NULL);
    }
}

/* Returns as rp_input_filter_apply. */
static int judge_key(struct judge *judge, const struct rp_criterion *criterion, bool *dropped)
{
    struct verdict of_tags = judge_tags(judge, criterion);
    bool is_possible = of_tags.wanted_count > 0, is_divided = false;
    for (uint32_t id = 0; id <= rp_intern_table_count(&judge->profile->label_sets); id++) {
        if (!judge->is_used[id])
            continue;
        struct verdict own = judge_labels(judge, criterion, id);
        is_possible |= own.count > 0;
        is_divided |= !own.count && of_tags.wanted_count && of_tags.wanted_count < of_tags.count;
        dropped[id] |= (own.count ? own : of_tags).wanted_count == 0;
    }
    return is_divided ? -EINVAL : is_possible;
}

static int judge_keys(struct judge *judge, bool *dropped, struct rp_error *error)
{
    const struct rp_criterion *dividing = NULL;
    bool is_possible = true;
    for (size_t i = 0; i < judge->filter->criteria.count; i++) {
        const struct rp_criterion *criterion = &judge->filter->criteria.items[i];
        int result = criterion->kind == RP_FILTER_TAG ? judge_key(judge, criterion, dropped) : 1;
        is_possible &= result != 0;
        dividing = result < 0 ? criterion : dividing;
    }
    offer_keys(judge);
    if (!is_possible || !dividing)
        return is_possible;
    return rp_fail(error, -EINVAL,
                   "it was merged from profiles with different values of the tag %.*s, and its "
                   "samples do not say which is theirs; name the files that it was made from",
                   (int)key_of(dividing->text).size, dividing->text);
}

int rp_input_filter_judge_tags(struct rp_input_filter *filter, const struct rp_input *input,
                               const struct rp_profile *profile, bool *dropped,
                               struct rp_error *error)
{
    struct judge judge = {
        filter, profile,
        .is_used = calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof(bool))};
    int result = -ENOMEM;
    if (judge.is_used && rp_input_tags(input, profile, &judge.tags)) {
        for (size_t i = 0; i < profile->samples.count; i++)
            judge.is_used[profile->samples.items[i].labels] = true;
        result = judge_keys(&judge, dropped, error);
    }
    result = judge.text.failed ? -ENOMEM : result;
    rp_names_free(&judge.tags);
    rp_buffer_free(&judge.text);
    free(judge.is_used);
    return result;
}
