#include "transport/pyroscope_series.h"

#include <stdlib.h>
#include <string.h>

#define MAX_VALUES 32
/* A series is active for 10 minutes: ten windows of two types then stay below 5,000. */
#define MAX_SETS 200
#define MIN_ID_DIGITS 5
#define MIN_HEX_ID_LENGTH 8
#define UUID_LENGTH 36
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* In the order in which they run. Each takes away more than the one before. */
enum step { MASK_IDS, MASK_NUMBERED, LIMIT_VALUES, DROP_STATES, LIMIT_SETS, STEP_COUNT };

/* A value, among the others of its group. */
struct member {
    struct group {
        uint32_t key, pattern;
    } group;
    uint32_t value;
};

struct candidate {
    struct member member;
    double weight;
};

struct pass {
    struct rp_profile *profile;
    enum step step;
    struct rp_intern_table members; /* numbers the candidates, until they are sorted */
    RP_ARRAY(struct candidate) candidates;
    struct rp_intern_table crowded, surplus; /* groups past their limit, and their lightest */
    struct rp_buffer text;
};

/* Pyroscope stores these with the sample, to link it to a trace. */
static bool starts_series(const struct rp_profile *profile, uint32_t key)
{
    const char *name = rp_profile_string(profile, key);
    return strcmp(name, "span_id") != 0 && strcmp(name, "profile_id") != 0 &&
           strcmp(name, "trace_id") != 0;
}

static bool names_a_worker(const struct rp_profile *profile, uint32_t key)
{
    const char *name = rp_profile_string(profile, key);
    return strcmp(name, RP_LABEL_NATIVE_THREAD_NAME) == 0 ||
           strcmp(name, RP_LABEL_PROCESS_NAME) == 0;
}

/* The length of the UUID or long hexadecimal number that the word is, or 0. */
static size_t hex_id_length(const char *word)
{
    size_t length = strspn(word, HEX_DIGITS);
    if (length == 8 && strspn(word, HEX_DIGITS "-") >= UUID_LENGTH && word[13] == '-')
        return UUID_LENGTH;
    if (strncmp(word, "0x", 2) == 0)
        length = 2 + strspn(word + 2, HEX_DIGITS);
    bool is_whole = strspn(word + length, LETTERS) == 0, has_digit = strspn(word, LETTERS) < length;
    return length >= MIN_HEX_ID_LENGTH && is_whole && has_digit ? length : 0;
}

/* Writes N for each id, and for each number that counts workers or is a segment of a path. */
static uint32_t mask(struct pass *pass, struct rp_label label, bool every_number)
{
    const char *text = rp_profile_string(pass->profile, label.text);
    bool is_worker = names_a_worker(pass->profile, label.key);
    bool is_path = text[0] == '/' || strstr(text, " /");
    pass->text.size = 0;
    for (const char *next = text; *next;) {
        int before = next == text ? ' ' : next[-1];
        bool starts_word = !strchr(LETTERS DIGITS, before);
        size_t id = starts_word ? hex_id_length(next) : 0, digits = strspn(next, DIGITS);
        /* Not the numbers of python3.11. */
        bool counts = (is_worker && starts_word && before != '.') || (is_path && before == '/');
        if (!id && (every_number || counts || digits >= MIN_ID_DIGITS))
            id = digits;
        size_t length = id ? id : RP_MAX(digits, 1);
        rp_buffer_append(&pass->text, id ? "N" : next, id ? 1 : length);
        next += length;
    }
    pass->profile->failed |= pass->text.failed;
    return rp_profile_add_bytes(pass->profile, pass->text.data, pass->text.size);
}

/* A copy, since the profile's own moves as sets are added. */
static size_t copy_labels(const struct rp_profile *profile, uint32_t set, bool of_series,
                          struct rp_label copy[RP_PYROSCOPE_MAX_SAMPLE_LABELS])
{
    size_t count, copied = 0;
    const struct rp_label *labels = rp_profile_labels(profile, set, &count);
    for (size_t i = 0; i < count; i++)
        if (!of_series || starts_series(profile, labels[i].key))
            copy[copied++] = labels[i];
    return copied;
}

static struct member member_of_label(struct pass *pass, struct rp_label label)
{
    uint32_t pattern = pass->step == MASK_NUMBERED ? mask(pass, label, true) : 0;
    return (struct member){{label.key, pattern}, label.text};
}

static struct member member_of_set(struct pass *pass, uint32_t set)
{
    struct rp_label labels[RP_PYROSCOPE_MAX_SAMPLE_LABELS];
    size_t count = copy_labels(pass->profile, set, true, labels);
    return (struct member){.value = rp_profile_add_labels(pass->profile, labels, count)};
}

static void add_weight(struct pass *pass, struct member member, double weight)
{
    uint32_t id = rp_intern_table_add(&pass->members, &member, sizeof member);
    if (id && id <= pass->candidates.count)
        pass->candidates.items[id - 1].weight += weight;
    else if (!id || !rp_array_push(&pass->candidates, (struct candidate){member, weight}))
        pass->profile->failed = true;
}

static void add_candidates(struct pass *pass, uint32_t set, double weight)
{
    if (pass->step >= DROP_STATES) {
        add_weight(pass, member_of_set(pass, set), weight);
        return;
    }
    struct rp_label labels[RP_PYROSCOPE_MAX_SAMPLE_LABELS];
    size_t count = copy_labels(pass->profile, set, true, labels);
    for (size_t i = 0; i < count; i++)
        add_weight(pass, member_of_label(pass, labels[i]), weight);
}

static int compare_groups(struct group a, struct group b)
{
    return a.key != b.key ? ORDER(a.key, b.key) : ORDER(a.pattern, b.pattern);
}

static int by_group_then_heaviest(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_groups(a->member.group, b->member.group);
    order = order ? order : ORDER(b->weight, a->weight);
    return order ? order : ORDER(a->member.value, b->member.value);
}

static size_t limit_of(const struct pass *pass, struct group group)
{
    if (pass->step >= DROP_STATES)
        return MAX_SETS;
    return pass->step == MASK_NUMBERED && names_a_worker(pass->profile, group.key) ? 1 : MAX_VALUES;
}

static void find_surplus(struct pass *pass)
{
    struct candidate *all = pass->candidates.items;
    if (!all)
        return;
    qsort(all, pass->candidates.count, sizeof *all, by_group_then_heaviest);
    for (size_t first = 0, i = 0; i < pass->candidates.count; i++) {
        const struct member *member = &all[i].member;
        if (compare_groups(all[first].member.group, member->group) != 0)
            first = i;
        if (i - first >= limit_of(pass, member->group))
            pass->profile->failed |=
                !rp_intern_table_add(&pass->crowded, &member->group, sizeof member->group) ||
                !rp_intern_table_add(&pass->surplus, member, sizeof *member);
    }
}

static bool is_surplus(const struct pass *pass, struct member member)
{
    return rp_intern_table_find(&pass->surplus, &member, sizeof member) != 0;
}

static uint32_t new_value(struct pass *pass, struct rp_label label)
{
    if (pass->step == MASK_IDS)
        return mask(pass, label, false);
    struct member member = member_of_label(pass, label);
    if (pass->step == LIMIT_VALUES)
        return is_surplus(pass, member) ? rp_profile_add_string(pass->profile, "[other]")
                                        : label.text;
    return rp_intern_table_find(&pass->crowded, &member.group, sizeof member.group)
               ? member.group.pattern
               : label.text;
}

/* Each of the user's series has about ten with these, so they go before any of those does. */
static uint32_t without_state(struct pass *pass, uint32_t set)
{
    struct rp_label labels[RP_PYROSCOPE_MAX_SAMPLE_LABELS];
    size_t count = copy_labels(pass->profile, set, false, labels), kept = 0;
    for (size_t i = 0; i < count; i++) {
        const char *key = rp_profile_string(pass->profile, labels[i].key);
        if (strcmp(key, "rumprof_state") != 0 && strcmp(key, "rumprof_wait") != 0)
            labels[kept++] = labels[i];
    }
    return rp_profile_add_labels(pass->profile, labels, kept);
}

static uint32_t new_set(struct pass *pass, uint32_t set)
{
    struct rp_label labels[RP_PYROSCOPE_MAX_SAMPLE_LABELS];
    if (pass->step == DROP_STATES)
        return rp_intern_table_count(&pass->surplus) > 0 ? without_state(pass, set) : set;
    if (pass->step == LIMIT_SETS) {
        if (!is_surplus(pass, member_of_set(pass, set)))
            return set;
        labels[0] = rp_profile_text_label(pass->profile, "rumprof_overflow", "true");
        return rp_profile_add_labels(pass->profile, labels, 1);
    }
    size_t count = copy_labels(pass->profile, set, false, labels);
    for (size_t i = 0; i < count; i++)
        if (starts_series(pass->profile, labels[i].key))
            labels[i].text = new_value(pass, labels[i]);
    return rp_profile_add_labels(pass->profile, labels, count);
}

struct set {
    double weight;
    uint32_t replacement;
    bool is_used;
};

/* By shares, so that a set with much of the CPU time stays however little wall time it has. */
static void weigh(const struct rp_profile *profile, struct set *sets)
{
    for (size_t type = 0; type < profile->types.count; type++) {
        double total = (double)RP_MAX(rp_profile_sum(profile, (int)type), 1);
        for (size_t i = 0; i < profile->samples.count; i++) {
            struct set *set = &sets[profile->samples.items[i].labels];
            set->weight += (double)rp_profile_values(profile, i)[type] / total;
            set->is_used = true;
        }
    }
}

static void run_step(struct rp_profile *profile, enum step step)
{
    struct pass pass = {.profile = profile, .step = step};
    uint32_t count = rp_intern_table_count(&profile->label_sets);
    struct set *sets = calloc(count + 1, sizeof *sets);
    profile->failed |= !sets;
    if (!sets)
        return;
    weigh(profile, sets);
    for (uint32_t id = 1; id <= count && step != MASK_IDS && !profile->failed; id++)
        if (sets[id].is_used)
            add_candidates(&pass, id, sets[id].weight);
    find_surplus(&pass);
    for (uint32_t id = 1; id <= count && !profile->failed; id++)
        if (sets[id].is_used)
            sets[id].replacement = new_set(&pass, id);
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].labels = sets[profile->samples.items[i].labels].replacement;
    free(sets);
    free(pass.candidates.items);
    rp_intern_table_free(&pass.members);
    rp_intern_table_free(&pass.crowded);
    rp_intern_table_free(&pass.surplus);
    rp_buffer_free(&pass.text);
}

void rp_pyroscope_limit_series(struct rp_profile *profile)
{
    for (enum step step = 0; step < STEP_COUNT && !profile->failed; step++)
        run_step(profile, step);
}
