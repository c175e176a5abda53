#include "exporter/symbolizer/dwarf/functions.h"

#include <stdlib.h>

#include "exporter/symbolizer/dwarf/addresses.h"

#define IN_OTHER_FUNCTION UINT32_MAX

/* An inlined call, or the function itself. */
struct call {
    uint64_t offset;
    uint32_t caller, depth;
};

struct function {
    uint64_t offset;
    struct body {
        RP_ARRAY(struct call) calls;
        rp_ranges ranges; /* each value is the index of a call */
    } * body;
};

struct rp_functions {
    RP_ARRAY(struct function) list;
    rp_ranges ranges; /* each value is an index in the list */
    size_t counted_bytes;
};

static void count_memory(struct rp_unit *unit, size_t size)
{
    unit->functions->counted_bytes += size;
    unit->file->context->index_bytes += size;
}

void rp_functions_forget(struct rp_unit *unit)
{
    struct rp_functions *functions = unit->functions;
    if (!functions)
        return;
    for (size_t i = 0; i < functions->list.count; i++) {
        struct body *body = functions->list.items[i].body;
        if (body) {
            free(body->calls.items);
            free(body->ranges.items);
        }
        free(body);
    }
    unit->file->context->index_bytes -= functions->counted_bytes;
    free(functions->list.items);
    free(functions->ranges.items);
    free(functions);
    unit->functions = NULL;
}

/* Any entry may hold functions, as a lambda's class does, so all are read. */
static void list_functions(struct rp_unit *unit, struct rp_functions *functions)
{
    struct rp_cursor cursor;
    struct rp_die die;
    rp_cursor_start(&cursor, rp_unit_span(unit), unit->first_die);
    while (rp_die_read(unit, &cursor, &die) &&
           rp_dwarf_has_memory(unit, functions->list.count < functions->list.capacity ||
                                         rp_array_reserve(&functions->list, 1)))
        if (die.tag == RP_TAG_FUNCTION &&
            rp_die_add_ranges(&die, functions->list.count, &functions->ranges))
            functions->list.items[functions->list.count++] = (struct function){die.offset, NULL};
    rp_ranges_sort(&functions->ranges);
    count_memory(unit, functions->list.capacity * sizeof(struct function) +
                           rp_ranges_memory(&functions->ranges));
}

/* Returns the index of the call that this entry's children lie in. */
static uint32_t add_call(struct body *body, const struct rp_die *die, uint32_t caller)
{
    if (caller == IN_OTHER_FUNCTION || die->tag == RP_TAG_FUNCTION)
        return IN_OTHER_FUNCTION;
    if (die->tag != RP_TAG_INLINED_CALL)
        return caller;
    uint32_t index = (uint32_t)body->calls.count;
    struct call call = {die->offset, caller, body->calls.items[caller].depth + 1};
    if (!rp_dwarf_has_memory(die->unit, rp_array_push(&body->calls, call)))
        return IN_OTHER_FUNCTION;
    rp_die_add_ranges(die, index, &body->ranges);
    return index;
}

static void list_calls(struct rp_unit *unit, uint64_t offset, struct body *body)
{
    uint32_t callers[RP_MAX_NESTING] = {0};
    struct rp_cursor cursor;
    struct rp_die die;
    rp_cursor_start(&cursor, rp_unit_span(unit), offset);
    if (!rp_dwarf_has_memory(unit, rp_array_push(&body->calls, (struct call){offset, 0, 0})))
        return;
    size_t depth = rp_die_read(unit, &cursor, &die) && die.has_children;
    while (depth > 0 && depth < RP_MAX_NESTING && rp_die_read(unit, &cursor, &die)) {
        uint32_t call = add_call(body, &die, callers[depth - 1]);
        if (die.has_children)
            callers[depth++] = call;
        depth -= die.tag == 0;
    }
    rp_ranges_sort(&body->ranges);
    count_memory(unit,
                 body->calls.capacity * sizeof(struct call) + rp_ranges_memory(&body->ranges));
}

static struct function *find_function(struct rp_unit *unit, uint64_t address, uint64_t symbol_start)
{
    if (!unit->functions) {
        unit->functions = calloc(1, sizeof *unit->functions);
        if (!rp_dwarf_has_memory(unit, unit->functions != NULL) || !unit->functions)
            return NULL;
        list_functions(unit, unit->functions);
    }
    const rp_ranges *ranges = &unit->functions->ranges;
    const struct rp_range *innermost = rp_ranges_find(ranges, address), *range = innermost;
    /* gold leaves a dropped function at its offset in its section, which can be in live code. */
    while (range && range->start != symbol_start)
        range = rp_ranges_find_next(ranges, range, address);
    range = range ? range : innermost;
    return range ? &unit->functions->list.items[range->value] : NULL;
}

size_t rp_functions_find(struct rp_unit *unit, uint64_t address, uint64_t symbol_start,
                         uint64_t *offsets, size_t capacity)
{
    struct function *function = find_function(unit, address, symbol_start);
    if (!function)
        return 0;
    if (!function->body && (function->body = calloc(1, sizeof *function->body)))
        list_calls(unit, function->offset, function->body);
    const struct body *body = function->body;
    if (!rp_dwarf_has_memory(unit, body != NULL) || !body || body->calls.count == 0)
        return 0;
    uint64_t innermost = 0; /* a call is listed after its caller */
    for (const struct rp_range *range = rp_ranges_find(&body->ranges, address); range;
         range = rp_ranges_find_next(&body->ranges, range, address))
        innermost = RP_MAX(innermost, range->value);
    const struct call *call = &body->calls.items[innermost];
    size_t count = call->depth + 1;
    for (size_t i = count; i-- > 0; call = &body->calls.items[call->caller])
        if (i < capacity)
            offsets[i] = call->offset;
    return count;
}
