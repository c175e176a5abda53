/* `rumprof flags set` and `unset`. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "flags/edit/edit.h"
#include "flags/plist_tree.h"
#include "tools/cli/flags/command.h"
#include "tools/cli/flags/lookup.h"
#include "tools/cli/flags/rewrite.h"
#include "tools/cli/local_files.h"
#include "tools/report/cells.h"

static int parse_settings(char **words, struct rp_flag_changes *changes)
{
    while (*words) {
        char *key = *words++, *value = strchr(key, '=');
        if (value)
            *value++ = '\0';
        enum rp_flag flag = rp_flags_find_typed(key);
        if (flag == RP_FLAG_COUNT)
            return RP_EXIT_USAGE;
        if (!value && *words)
            value = *words++;
        char range[RP_FLAG_TEXT_SIZE];
        struct rp_error error;
        if (!value)
            return rp_cli_fail(RP_EXIT_USAGE, "%s needs a value: %s", key,
                               rp_flag_describe_range(flag, range));
        if (rp_flag_set_text(&changes->set, flag, value, &error) != 0)
            return rp_cli_fail(RP_EXIT_USAGE, "%s %s", key, error.message);
    }
    return RP_EXIT_OK;
}

/* The app that the user picked among the service's, by its id or its spool. NULL for all of them.
 */
static const struct rp_owner *chosen_app(const struct rp_flags_lookup *lookup)
{
    const struct rp_settings *settings = &lookup->settings;
    const char *const *values = lookup->options.values;
    bool is_chosen = values[RP_OPTION_APPLICATION_ID] ||
                     (values[RP_OPTION_SPOOL] && strstr(settings->spool, RP_OWNER_SEPARATOR));
    return is_chosen && lookup->service && !values[RP_OPTION_DEFAULTS] &&
                   !settings->claim.owner.is_shared
               ? &settings->claim.owner
               : NULL;
}

/* A service or an app with no plist gets one in the first place that its programs look. */
static int choose_file(struct rp_flags_lookup *lookup)
{
    char *path = lookup->files[RP_LAYER_DEFAULTS];
    char places[RP_DEFAULTS_PLACES][PATH_MAX] = {""};
    if (path[0] && (!chosen_app(lookup) || strstr(rp_path_base_name(path), RP_OWNER_SEPARATOR)))
        return RP_EXIT_OK;
    if (!lookup->service)
        return rp_cli_fail(RP_EXIT_USAGE,
                           "%s does not say whose spool it is; add --service NAME "
                           "or --defaults FILE",
                           lookup->settings.spool);
    rp_path_list_defaults(places, lookup->service, chosen_app(lookup));
    memcpy(path, places[0], PATH_MAX);
    return RP_EXIT_OK;
}

/* Root's kill switch in root's home would stop nothing that runs as another user. */
static void warn_if_out_of_reach(const struct rp_flags_lookup *lookup, bool is_new)
{
    char places[RP_DEFAULTS_PLACES][PATH_MAX] = {""};
    if (lookup->options.values[RP_OPTION_DEFAULTS])
        return;
    rp_path_list_defaults(places, lookup->service, chosen_app(lookup));
    struct stat spool;
    bool is_anothers = stat(lookup->settings.spool, &spool) == 0 && spool.st_uid != geteuid();
    if (places[1][0] && strcmp(places[0], lookup->files[RP_LAYER_DEFAULTS]) == 0 &&
        (is_new || is_anothers))
        rp_cli_say(
            "%sonly this user's programs read that file; for every user's, give --defaults %s",
            is_anothers ? "the service's spool is another user's, and " : "", places[1]);
}

/* A kill switch for the whole service does not reach an app that has a plist of its own. */
static void warn_of_apps_plists(const struct rp_flags_lookup *lookup)
{
    char path[PATH_MAX];
    rp_names spools = {0};
    if (lookup->service && !lookup->options.values[RP_OPTION_DEFAULTS] && !chosen_app(lookup))
        rp_path_list_spools(lookup->service, &spools);
    for (size_t i = 0; i < spools.count; i++) {
        struct rp_owner app;
        if (rp_owner_read(spools.items[i], &app) &&
            rp_path_find_defaults(path, lookup->service, &app) &&
            strcmp(path, lookup->files[RP_LAYER_DEFAULTS]) != 0)
            rp_cli_say("one app reads %s instead; change that too, with --defaults", path);
    }
    rp_names_free(&spools);
}

/* `before` gets what the file said. A new one starts as a copy of `hidden`, unless that is empty.
 */
static int edit_file(const char *path, const char *hidden, const struct rp_flag_changes *changes,
                     struct rp_flag_layer *before, struct rp_error *error)
{
    struct rp_rewrite rewrite;
    struct rp_buffer edited = {0}, *old = &rewrite.contents;
    int result = rp_rewrite_begin(&rewrite, path, RP_PLIST_MAX_SIZE, error);
    bool is_copy = result == 0 && !rewrite.exists && hidden[0];
    if (is_copy)
        result = rp_file_read(hidden, RP_PLIST_MAX_SIZE, old, error);
    if (result == 0 && (rewrite.exists || is_copy))
        result = rp_flag_plist_parse(old->data, old->size, path, before, NULL, error);
    if (result == 0)
        result = rp_flag_plist_edit(old->data, old->size, path, changes, &edited, error);
    if (result == 0 && (edited.size != old->size || memcmp(edited.data, old->data, old->size) != 0))
        result = rp_rewrite_commit(&rewrite, &edited, error);
    rp_buffer_free(&edited);
    rp_rewrite_end(&rewrite);
    return result;
}

static void print_change(const char *path, enum rp_flag flag, const struct rp_flag_layer *before,
                         const struct rp_flag_layer *after)
{
    char old[RP_FLAG_TEXT_SIZE] = "unset", new[RP_FLAG_TEXT_SIZE] = "unset";
    if (before->is_set[flag])
        rp_flag_format(flag, before->values[flag], old);
    else if (before->is_bad[flag])
        snprintf(old, sizeof old, "wrong");
    if (after->is_set[flag])
        rp_flag_format(flag, after->values[flag], new);
    if (strcmp(old, new) == 0)
        rp_print_line(stdout, "%s: %s is %s, as before", path, rp_flag_table[flag].key, new);
    else
        rp_print_line(stdout, "%s: %s is %s, was %s", path, rp_flag_table[flag].key, new, old);
}

static void say_with_cause(const struct rp_flags_lookup *lookup, const char *start,
                           enum rp_flag cause)
{
    struct rp_buffer text = {0};
    rp_flags_lookup_explain(lookup, cause, &text);
    rp_cli_say("%s %s", start, text.failed ? rp_flag_table[cause].key : text.data);
    rp_buffer_free(&text);
}

static void say_effect(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                       const struct rp_flag_changes *changes)
{
    const struct rp_flag_decision *flags = lookup->settings.flags;
    if (changes->is_removed[flag])
        say_with_cause(lookup, "now", flag);
    else if (flags[flag].layer != RP_LAYER_DEFAULTS &&
             flags[flag].value != changes->set.values[flag])
        say_with_cause(lookup, "this is overridden:", flag);
    else if (flags[flag].killed)
        rp_cli_say("this is a kill switch: it beats every other layer until it is unset or true");
    else if (flags[RP_FLAG_ENABLED].value == 0)
        say_with_cause(lookup, "this has no effect while", RP_FLAG_ENABLED);
    else if (flag == RP_FLAG_CPU_TIME_ROLLOUT && flags[RP_FLAG_CPU_TIME].value == 0)
        say_with_cause(lookup, "this has no effect while", RP_FLAG_CPU_TIME);
}

static int apply(struct rp_flags_lookup *lookup, const struct rp_flag_changes *changes,
                 bool may_create)
{
    int status = choose_file(lookup);
    if (status != RP_EXIT_OK)
        return status;
    const char *path = lookup->files[RP_LAYER_DEFAULTS];
    bool is_new = access(path, F_OK) != 0 && errno == ENOENT;
    /* An app's first plist of its own hides the service's, whose kill switch must not be lost. */
    const char *hidden = strcmp(path, lookup->settings.defaults) ? lookup->settings.defaults : "";
    if (is_new && !may_create && !hidden[0]) {
        rp_print_line(stdout, "%s does not exist, so nothing is set in it", path);
        return RP_EXIT_OK;
    }
    /* The profiled programs, and other writers, may be other users. */
    umask(022);
    struct rp_flag_layer before = {0};
    struct rp_error error;
    char folder[PATH_MAX];
    rp_cli_folder_of(folder, path);
    int result = is_new ? rp_file_make_folders(folder, 0755, &error) : 0;
    if (result == 0)
        result = edit_file(path, hidden, changes, &before, &error);
    if (result != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s; nothing was changed%s", error.message,
                           result == -EBADMSG ? ": repair or remove the file first" : "");
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (changes->set.is_set[flag] || changes->is_removed[flag])
            print_change(path, flag, &before, &changes->set);
    fflush(stdout);
    warn_if_out_of_reach(lookup, is_new);
    warn_of_apps_plists(lookup);
    rp_flags_lookup_read(lookup);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (changes->set.is_set[flag] || changes->is_removed[flag])
            say_effect(lookup, flag, changes);
    return RP_EXIT_OK;
}

static int set(struct rp_flags_lookup *lookup, char **operands)
{
    struct rp_flag_changes changes = {0};
    int status = parse_settings(operands, &changes);
    return status == RP_EXIT_OK ? apply(lookup, &changes, true) : status;
}

static int unset(struct rp_flags_lookup *lookup, char **operands)
{
    struct rp_flag_changes changes = {0};
    for (; *operands; operands++) {
        enum rp_flag flag = rp_flags_find_typed(*operands);
        if (flag == RP_FLAG_COUNT)
            return RP_EXIT_USAGE;
        changes.is_removed[flag] = true;
    }
    return apply(lookup, &changes, false);
}

static int run_set(const struct rp_invocation *invocation)
{
    return rp_flags_with_lookup(invocation, set);
}

static int run_unset(const struct rp_invocation *invocation)
{
    return rp_flags_with_lookup(invocation, unset);
}

const struct rp_command rp_flags_set_command = {
    .name = "flags set",
    .usage = "KEY VALUE [KEY VALUE]... --service NAME",
    .summary = "set flags in a service's defaults plist",
    .description =
        "Sets the flags in the defaults plist, all in one step, and names the file. The file "
        "keeps\n"
        "its format, its permissions and its other keys. Running programs follow within 2 s.\n"
        "KEY=VALUE works too.\n",
    .options = RP_FLAGS_FILE_OPTIONS,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_set,
    .print_reference = rp_flags_print_reference,
};

const struct rp_command rp_flags_unset_command = {
    .name = "flags unset",
    .usage = "KEY... --service NAME",
    .summary = "take flags out of that plist",
    .description =
        "Takes the flags out of the defaults plist, so that the other layers decide them.\n",
    .options = RP_FLAGS_FILE_OPTIONS,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_unset,
    .print_reference = rp_flags_print_reference,
};
