#include "exporter/symbolizer/dwarf/names.h"

#include <string.h>

#define MAX_REFERENCES 8
#define MAX_NESTING 1024
#define MAX_SCOPES 32
#define CALL_OPERATOR "operator()"

enum language { C89 = 0x01, C = 0x02, C99 = 0x0c, GO = 0x16, C11 = 0x1d, SWIFT = 0x1e, C17 = 0x2c };

static void inherit(struct rp_inherited *value, const struct rp_die *die, enum rp_attribute which)
{
    if (!value->unit && rp_die_has(die, which))
        *value = (struct rp_inherited){die->unit, die->values[which]};
}

void rp_declaration_find(const struct rp_die *die, struct rp_declaration *declaration)
{
    *declaration = (struct rp_declaration){.die = *die};
    struct rp_die *at = &declaration->die;
    for (int references = 0;; references++) {
        inherit(&declaration->name, at, RP_AT_NAME);
        inherit(&declaration->linkage_name, at, RP_AT_LINKAGE_NAME);
        inherit(&declaration->file, at, RP_AT_DECL_FILE);
        inherit(&declaration->line, at, RP_AT_DECL_LINE);
        if (references == MAX_REFERENCES ||
            !(rp_die_follow(at, RP_AT_ORIGIN, at) || rp_die_follow(at, RP_AT_SPECIFICATION, at)))
            return;
    }
}

bool rp_inherited_append(struct rp_inherited text, struct rp_buffer *out)
{
    return text.unit && rp_unit_append_text(text.unit, RP_DWARF_INFO, text.value, out);
}

static bool is_type(uint16_t tag)
{
    return tag == RP_TAG_CLASS || tag == RP_TAG_STRUCTURE || tag == RP_TAG_UNION ||
           tag == RP_TAG_ENUMERATION;
}

static bool is_scope(uint16_t tag)
{
    return is_type(tag) || tag == RP_TAG_NAMESPACE || tag == RP_TAG_MODULE ||
           tag == RP_TAG_FUNCTION;
}

/* The innermost namespace, type or function around an entry. If there is none, gives the unit's. */
static bool find_scope(const struct rp_die *inner, struct rp_die *scope)
{
    uint32_t scopes[MAX_NESTING]; /* from the unit's first entry */
    struct rp_unit *unit = inner->unit;
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, rp_unit_span(unit), unit->first_die);
    size_t depth = 0;
    scopes[0] = 0;
    while (cursor.offset < inner->offset && depth + 1 < MAX_NESTING &&
           rp_die_read(unit, &cursor, scope)) {
        uint64_t sibling = rp_die_sibling(scope);
        if (sibling != 0 && sibling <= inner->offset) {
            cursor.offset = sibling;
        } else if (scope->has_children) {
            scopes[depth + 1] =
                is_scope(scope->tag) ? (uint32_t)(scope->offset - unit->first_die) : scopes[depth];
            depth++;
        } else if (scope->tag == 0 && depth > 0) {
            depth--;
        }
    }
    return cursor.offset == inner->offset &&
           rp_die_at(unit, unit->first_die + scopes[depth], scope);
}

static bool is_declared_before(const struct rp_die *a, const struct rp_die *b)
{
    static const enum rp_attribute order[] = {RP_AT_DECL_LINE, RP_AT_DECL_COLUMN};
    if (rp_die_value(a, RP_AT_DECL_FILE).number != rp_die_value(b, RP_AT_DECL_FILE).number)
        return false;
    for (size_t i = 0; i < RP_COUNT(order); i++)
        if (rp_die_value(a, order[i]).number != rp_die_value(b, order[i]).number)
            return rp_die_value(a, order[i]).number < rp_die_value(b, order[i]).number;
    return a->offset < b->offset;
}

/* Counts a scope's classes without a name from 1, in the order of the source. */
static unsigned number_in_scope(const struct rp_die *type, const struct rp_die *scope)
{
    struct rp_cursor cursor;
    struct rp_die die;
    rp_cursor_start(&cursor, rp_unit_span(scope->unit), scope->end);
    unsigned number = 1;
    for (size_t depth = 1, inner_scope = 0; depth > 0 && rp_die_read(scope->unit, &cursor, &die);) {
        number += inner_scope == 0 && die.tag == type->tag && !rp_die_has(&die, RP_AT_NAME) &&
                  is_declared_before(&die, type);
        if (die.has_children && inner_scope == 0 && is_scope(die.tag))
            inner_scope = depth;
        depth += die.has_children;
        depth -= die.tag == 0;
        inner_scope = depth == inner_scope ? 0 : inner_scope;
    }
    return number;
}

static bool is_call_operator(const struct rp_declaration *function)
{
    struct rp_buffer name = {0};
    bool is_operator = rp_inherited_append(function->name, &name) &&
                       strncmp(name.data, CALL_OPERATOR, strlen(CALL_OPERATOR)) == 0;
    rp_dwarf_has_memory(function->die.unit, !name.failed);
    rp_buffer_free(&name);
    return is_operator;
}

void rp_declaration_locate(struct rp_declaration *declaration)
{
    struct rp_die scope;
    if (declaration->line.unit || !is_call_operator(declaration) ||
        !find_scope(&declaration->die, &scope) || !is_type(scope.tag))
        return;
    inherit(&declaration->file, &scope, RP_AT_DECL_FILE);
    inherit(&declaration->line, &scope, RP_AT_DECL_LINE);
}

static void append_scoped(const struct rp_die *die, bool holds_call_operator, const char *separator,
                          int depth, struct rp_buffer *out)
{
    struct rp_declaration declaration;
    struct rp_die scope;
    rp_declaration_find(die, &declaration);
    bool has_scope = depth < MAX_SCOPES && find_scope(&declaration.die, &scope);
    if (has_scope && is_scope(scope.tag)) {
        append_scoped(&scope, is_call_operator(&declaration), separator, depth + 1, out);
        rp_buffer_printf(out, "%s", separator);
    }
    if (rp_inherited_append(declaration.name, out))
        return;
    if (die->tag == RP_TAG_NAMESPACE)
        rp_buffer_printf(out, "(anonymous namespace)");
    else if (has_scope && holds_call_operator)
        rp_buffer_printf(out, "{lambda#%u}", number_in_scope(&declaration.die, &scope));
    else
        rp_buffer_printf(out, "{unnamed}");
}

void rp_die_append_full_name(const struct rp_die *die, struct rp_buffer *out)
{
    struct rp_declaration declaration;
    rp_declaration_find(die, &declaration);
    /* The unit that declares it may differ after link-time optimization. dwz's name no language. */
    uint16_t language =
        declaration.die.unit->language ? declaration.die.unit->language : die->unit->language;
    bool has_scopes = language != C89 && language != C && language != C99 && language != C11 &&
                      language != C17 && language != GO;
    if (has_scopes || !rp_inherited_append(declaration.name, out))
        append_scoped(die, false, language == SWIFT ? "." : "::", 0, out);
}
