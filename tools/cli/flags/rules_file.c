#include "tools/cli/flags/rules_file.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "flags/plist.h"
#include "flags/plist_tree.h"
#include "flags/remote.h"
#include "sdk/settings/tags.h"

struct renderer {
    struct rp_buffer *out;
    const struct rp_logger *logger;
    struct rp_error place; /* the file, and the rule in it */
    struct rp_flag_layer for_all;
    bool is_refused;
};

#define refuse(renderer, format, ...)                                                              \
    ((renderer)->is_refused = true, rp_log((renderer)->logger, RP_LOG_ERROR, "%s: " format,        \
                                           (renderer)->place.message, __VA_ARGS__))

static void visit_entries(struct renderer *renderer, const struct rp_plist_node *dict,
                          void (*visit)(struct renderer *, const char *key,
                                        const struct rp_plist_node *value))
{
    if (!rp_plist_is(dict, RP_PLIST_DICT))
        return;
    for (const struct rp_plist_node *value = dict->first; value; value = value->next) {
        if (rp_flag_find(value->key) == RP_FLAG_COUNT && rp_plist_find(dict, value->key) != value)
            refuse(renderer, "'%.64s' is there twice", value->key);
        visit(renderer, value->key, value);
    }
}

static void check_flag_key(struct renderer *renderer, const char *key, const char *others)
{
    enum rp_flag similar = rp_flag_find_similar(key);
    if (similar == RP_FLAG_COUNT)
        refuse(renderer, "'%.64s' is not %s or a flag (see `rumprof flags --help`)", key, others);
    else if (rp_flag_find(key) == RP_FLAG_COUNT)
        refuse(renderer, "'%.64s' is not a flag; did you mean %s?", key,
               rp_flag_table[similar].key);
}

static void check_top_key(struct renderer *renderer, const char *key,
                          const struct rp_plist_node *value)
{
    (void)value;
    if (strcmp(key, RP_REMOTE_VERSION_KEY) != 0 && strcmp(key, RP_REMOTE_RULES_KEY) != 0)
        check_flag_key(renderer, key, RP_REMOTE_VERSION_KEY ", " RP_REMOTE_RULES_KEY);
}

static void check_rule_key(struct renderer *renderer, const char *key,
                           const struct rp_plist_node *value)
{
    (void)value;
    if (strcmp(key, RP_REMOTE_MATCH_KEY) != 0)
        check_flag_key(renderer, key, RP_REMOTE_MATCH_KEY);
}

/* A host's reader would say how it does without a wrong value, which here is refused. */
static void refuse_value(void *context, enum rp_log_level level, const char *message)
{
    (void)level;
    struct renderer *renderer = context;
    const char *ending = strstr(message, "; it ");
    if (!ending)
        ending = strstr(message, "; only the last");
    renderer->is_refused = true;
    if (ending)
        rp_log(renderer->logger, RP_LOG_ERROR, "%.*s", (int)(ending - message), message);
}

static struct rp_flag_layer render_flags(struct renderer *renderer,
                                         const struct rp_plist_node *dict, int indent)
{
    struct rp_flag_layer layer = {0};
    rp_flag_plist_read_dict(dict, renderer->place.message, &layer,
                            &(struct rp_logger){refuse_value, renderer});
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        const struct rp_flag_info *info = &rp_flag_table[flag];
        const char *tag = info->type == RP_FLAG_INTEGER ? "integer" : "real";
        double value = layer.values[flag];
        if (!layer.is_set[flag])
            continue;
        rp_buffer_printf(renderer->out, "%*s<key>%s</key>", indent, "", info->key);
        if (info->type != RP_FLAG_BOOLEAN) {
            rp_buffer_printf(renderer->out, "<%s>%.15g</%s>\n", tag, value, tag);
            continue;
        }
        rp_buffer_printf(renderer->out, "<%s/>\n", value != 0 ? "true" : "false");
        if (value != 0 && renderer->for_all.is_set[flag] && renderer->for_all.values[flag] == 0)
            rp_log(renderer->logger, RP_LOG_WARNING,
                   "%s: %s stays false, since no rule undoes the kill switch for all hosts",
                   renderer->place.message, info->key);
    }
    return layer;
}

/* What no tag can be would match no host. That also leaves nothing for XML to escape. */
static void render_pattern(struct renderer *renderer, const char *key,
                           const struct rp_plist_node *node)
{
    const char *pattern = rp_plist_is(node, RP_PLIST_TEXT) ? node->text : NULL;
    if (!pattern) {
        refuse(renderer, "%s must be a <string>, or an <array> of them", key);
        return;
    }
    struct rp_buffer tag = {0};
    rp_tags tags = {0};
    rp_buffer_printf(&tag, "t:%s", pattern);
    if (tag.size > 0 && tag.data[tag.size - 1] == '*')
        tag.data[tag.size - 1] = '_';
    if (tag.failed || !rp_text_is_utf8(tag.data, tag.size) ||
        rp_tags_add(&tags, tag.data, tag.size, NULL) != 0)
        refuse(renderer, "no host's %s can be '%.64s': write a tag's value, or its start and a *",
               key, pattern);
    rp_buffer_printf(renderer->out, "<string>%s</string>", pattern);
    rp_tags_free(&tags);
    rp_buffer_free(&tag);
}

static void render_condition(struct renderer *renderer, const char *key,
                             const struct rp_plist_node *value)
{
    static const char *const keys[] = {RP_REMOTE_CONDITIONS};
    size_t known = 0;
    while (known < RP_COUNT(keys) && strcmp(key, keys[known]) != 0)
        known++;
    if (known == RP_COUNT(keys)) {
        refuse(renderer, "a rule can match service, env and app_version, but not '%.64s'", key);
        return;
    }
    bool is_list = rp_plist_is(value, RP_PLIST_ARRAY) && value->first;
    rp_buffer_printf(renderer->out, "        <key>%s</key>%s", key, is_list ? "<array>" : "");
    if (!is_list)
        render_pattern(renderer, key, value);
    for (const struct rp_plist_node *item = is_list ? value->first : NULL; item; item = item->next)
        render_pattern(renderer, key, item);
    rp_buffer_printf(renderer->out, "%s\n", is_list ? "</array>" : "");
}

static void render_rule(struct renderer *renderer, const struct rp_plist_node *rule)
{
    const struct rp_plist_node *match = rp_plist_find(rule, RP_REMOTE_MATCH_KEY);
    if (!rp_plist_is(match, RP_PLIST_DICT))
        refuse(renderer, "must be a <dict> with a <dict> under the key %s", RP_REMOTE_MATCH_KEY);
    visit_entries(renderer, rule, check_rule_key);
    rp_buffer_printf(renderer->out,
                     "    <dict>\n      <key>" RP_REMOTE_MATCH_KEY "</key>\n      <dict>\n");
    visit_entries(renderer, match, render_condition);
    rp_buffer_printf(renderer->out, "      </dict>\n");
    if (rp_plist_is(rule, RP_PLIST_DICT))
        render_flags(renderer, rule, 6);
    rp_buffer_printf(renderer->out, "    </dict>\n");
}

static void render_rules(struct renderer *renderer, const struct rp_plist_node *rules,
                         const char *path)
{
    if (!rp_plist_is(rules, RP_PLIST_ARRAY)) {
        refuse(renderer, "%s must be an <array>", RP_REMOTE_RULES_KEY);
        return;
    }
    rp_buffer_printf(renderer->out, "  <key>" RP_REMOTE_RULES_KEY "</key>\n  <array>\n");
    uint32_t number = 1;
    for (const struct rp_plist_node *rule = rules->first; rule; rule = rule->next) {
        rp_error_set(&renderer->place, "%s, rule %" PRIu32, path, number++);
        render_rule(renderer, rule);
    }
    rp_buffer_printf(renderer->out, "  </array>\n");
}

static void render_root(struct renderer *renderer, const struct rp_plist_node *root,
                        uint64_t version, const char *path)
{
    rp_error_set(&renderer->place, "%s", path);
    visit_entries(renderer, root, check_top_key);
    rp_buffer_printf(renderer->out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n"
                     "  <key>" RP_REMOTE_VERSION_KEY "</key><integer>%" PRIu64 "</integer>\n",
                     version);
    renderer->for_all = render_flags(renderer, root, 2);
    const struct rp_plist_node *rules = rp_plist_find(root, RP_REMOTE_RULES_KEY);
    if (rules)
        render_rules(renderer, rules, path);
    rp_buffer_printf(renderer->out, "</dict>\n</plist>\n");
}

bool rp_rules_render(const char *path, uint64_t version, struct rp_buffer *document,
                     const struct rp_logger *logger)
{
    struct renderer renderer = {.out = document, .logger = logger};
    struct rp_buffer file = {0};
    struct rp_flag_layer own = {.version = version};
    struct rp_error error;
    struct rp_plist plist = {0};
    int result = rp_file_read(path, RP_PLIST_MAX_SIZE, &file, &error);
    if (result == 0)
        result = rp_plist_parse(&plist, file.data, file.size, path, &error);
    if (result == 0 && rp_plist_find(plist.root, RP_REMOTE_VERSION_KEY))
        result = rp_remote_parse(file.data, file.size, path, &(struct rp_remote_target){0}, &own,
                                 NULL, &error);
    if (result == 0)
        render_root(&renderer, plist.root, own.version, path);
    else
        rp_log(logger, RP_LOG_ERROR, "%s", error.message);
    rp_plist_free(&plist);
    rp_buffer_free(&file);
    return result == 0 && !renderer.is_refused;
}
