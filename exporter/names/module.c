#include "exporter/names/module.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/names/demangle.h"
#include "exporter/names/macho.h"
#include "exporter/names/symbols.h"

struct name {
    uint32_t name, system_name;
};

struct rp_module {
    enum rp_module_state state;
    struct rp_symbols symbols;
    rp_ranges functions; /* of a Mach-O file */
    struct rp_source *source;
    struct rp_profile answers;        /* for its strings, functions and locations */
    struct rp_intern_table addresses; /* id N has the location in locations.items[N - 1] */
    RP_ARRAY(uint32_t) locations;
    struct rp_intern_table
        symbol_keys; /* by the name's address; id N is symbol_names.items[N - 1] */
    RP_ARRAY(struct name) symbol_names;
};

static void read_files(struct rp_module *module, const struct rp_module_record *record,
                       struct rp_elf_file *code, const struct rp_debug_search *search)
{
    struct rp_elf_file debug = {0};
    char debug_path[PATH_MAX];
    bool split = !rp_source_is_in(code->elf) &&
                 rp_debug_file_open(&debug, search, record, code->elf, debug_path);
    if (!split && !code->elf) {
        module->state = RP_MODULE_MISSING;
        return;
    }
    if (!split)
        rp_debug_file_open_embedded(&debug, code->elf);
    rp_symbols_add_tables(&module->symbols, code->elf);
    rp_symbols_add_tables(&module->symbols, debug.elf);
    rp_symbols_add_stubs(&module->symbols, code->elf);

    struct rp_elf_file *dwarf = split ? &debug : code;
    if (rp_source_is_in(dwarf->elf)) {
        module->source = rp_source_open(dwarf, split ? debug_path : record->path, search);
        module->state = module->source ? RP_MODULE_OPEN : RP_MODULE_BAD_DWARF;
    }
    rp_elf_file_close(&debug);
}

/* An unstripped copy comes first. */
static bool read_macho(struct rp_module *module, const struct rp_module_record *record,
                       const struct rp_debug_search *search)
{
    char copy[PATH_MAX];
    return (rp_debug_file_path(copy, search, record->build_id) &&
            rp_macho_read(copy, record->build_id, &module->symbols, &module->functions)) ||
           rp_macho_read(record->path, record->build_id, &module->symbols, &module->functions);
}

static struct rp_module *open_once(const struct rp_module_record *record, uint64_t process_id,
                                   const struct rp_debug_search *search)
{
    struct rp_module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    struct rp_elf_file code = {0};
    if (rp_elf_file_open_module(&code, record, process_id) || !read_macho(module, record, search))
        read_files(module, record, &code, search);
    rp_elf_file_close(&code);
    module->answers.failed = module->symbols.names.failed;
    return module;
}

/*
 * To libelf and libdw, a failed read or allocation is a missing table, which would be cached. A
 * second failure is accepted: a file may never fit in memory, and its windows must still go out.
 */
struct rp_module *rp_module_open(const struct rp_module_record *record, uint64_t process_id,
                                 const struct rp_debug_search *search)
{
    errno = 0;
    struct rp_module *module = open_once(record, process_id, search);
    if (!rp_failure_may_pass(errno))
        return module;
    rp_module_close(module);
    return open_once(record, process_id, search);
}

void rp_module_close(struct rp_module *module)
{
    if (!module)
        return;
    rp_symbols_free(&module->symbols);
    free(module->functions.items);
    rp_source_close(module->source);
    rp_profile_free(&module->answers);
    rp_intern_table_free(&module->addresses);
    rp_intern_table_free(&module->symbol_keys);
    free(module->locations.items);
    free(module->symbol_names.items);
    free(module);
}

enum rp_module_state rp_module_state(const struct rp_module *module)
{
    return module->state;
}

bool rp_module_has_source(const struct rp_module *module)
{
    return module->source != NULL;
}

bool rp_module_failed(const struct rp_module *module)
{
    return module->answers.failed;
}

uint64_t rp_module_function_start(const struct rp_module *module, uint64_t address, uint64_t guess)
{
    const struct rp_range *function = rp_ranges_find(&module->functions, address);
    return function ? function->start : guess;
}

static uint32_t take_text(struct rp_module *module, struct rp_buffer *text)
{
    module->answers.failed |= text->failed;
    uint32_t id = rp_profile_add_bytes(&module->answers, text->data, text->size);
    rp_buffer_free(text);
    return id;
}

/* Demangles each symbol once. */
static struct name name_symbol(struct rp_module *module, const char *symbol)
{
    uint32_t id = 0;
    if (rp_array_reserve(&module->symbol_names, 1))
        id = rp_intern_table_add(&module->symbol_keys, (const void *)&symbol, sizeof symbol);
    module->answers.failed |= !id;
    if (id > module->symbol_names.count) {
        struct rp_buffer text = {0};
        rp_demangle(&text, symbol);
        struct name *name = &module->symbol_names.items[module->symbol_names.count++];
        name->name = take_text(module, &text);
        name->system_name = rp_profile_add_string(&module->answers, symbol);
    }
    return id ? module->symbol_names.items[id - 1] : (struct name){0};
}

static uint32_t add_file(struct rp_module *module, const struct rp_source_frame *frame)
{
    if (!frame->file)
        return 0;
    if (frame->file[0] == '/' || !frame->folder || frame->folder[0] != '/')
        return rp_profile_add_string(&module->answers, frame->file);
    struct rp_buffer path = {0};
    rp_buffer_printf(&path, "%s/%s", frame->folder, frame->file);
    return take_text(module, &path);
}

static struct rp_line add_line(struct rp_module *module, struct rp_source_frame *frame,
                               const char *symbol)
{
    struct name name = {0};
    symbol = symbol ? symbol : frame->linkage_name;
    if (symbol) {
        name = name_symbol(module, symbol);
    } else {
        struct rp_buffer text = {0};
        rp_source_append_name(module->source, &frame->function, &text);
        name.name = take_text(module, &text);
    }
    struct rp_function function = {name.name, name.system_name, add_file(module, frame),
                                   frame->start_line};
    return (struct rp_line){rp_profile_add_function(&module->answers, function), frame->line};
}

/* Returns a location in the answers, or 0. A symbol names the outermost function best. */
static uint32_t look_up(struct rp_module *module, uint64_t address, uint64_t function_start)
{
    struct rp_source_frame frames[RP_SOURCE_MAX_DEPTH];
    struct rp_line lines[RP_SOURCE_MAX_DEPTH];
    errno = 0;
    int count = module->source ? rp_source_find(module->source, address, frames) : 0;
    module->answers.failed |= count < 0 || errno == ENOMEM;
    if (count <= 0) {
        frames[0] = (struct rp_source_frame){0};
        count = 1;
    }
    const char *symbol = rp_symbols_find(&module->symbols, address, function_start);
    if (!symbol && !frames[0].function.addr)
        return 0;
    struct rp_location location = {.lines = lines};
    while (count-- > 0)
        lines[location.line_count++] = add_line(module, &frames[count], count ? NULL : symbol);
    return rp_profile_add_location(&module->answers, location);
}

static uint32_t copy_string(struct rp_profile *profile, const struct rp_module *module, uint32_t id)
{
    return rp_profile_add_string(profile, rp_profile_string(&module->answers, id));
}

uint32_t rp_module_describe(struct rp_module *module, uint64_t address, uint64_t function_start,
                            struct rp_profile *profile, struct rp_line lines[RP_SOURCE_MAX_DEPTH])
{
    uint64_t key[] = {address, function_start};
    uint32_t id = 0;
    if (rp_array_reserve(&module->locations, 1))
        id = rp_intern_table_add(&module->addresses, key, sizeof key);
    if (id > module->locations.count)
        module->locations.items[module->locations.count++] =
            look_up(module, address, function_start);
    if (!id || module->answers.failed) {
        module->answers.failed = profile->failed = true;
        return 0;
    }
    if (!module->locations.items[id - 1])
        return 0;
    struct rp_location answer =
        rp_profile_location(&module->answers, module->locations.items[id - 1]);
    for (size_t i = 0; i < answer.line_count; i++) {
        struct rp_function function =
            rp_profile_function(&module->answers, answer.lines[i].function);
        function.name = copy_string(profile, module, function.name);
        function.system_name = copy_string(profile, module, function.system_name);
        function.filename = copy_string(profile, module, function.filename);
        lines[i] =
            (struct rp_line){rp_profile_add_function(profile, function), answer.lines[i].line};
    }
    return answer.line_count;
}

size_t rp_module_memory(const struct rp_module *module)
{
    const struct rp_intern_table *tables[] = {&module->answers.strings, &module->answers.functions,
                                              &module->answers.locations, &module->addresses,
                                              &module->symbol_keys};
    size_t size = sizeof *module + rp_symbols_memory(&module->symbols) +
                  rp_source_memory(module->source) +
                  module->functions.capacity * sizeof *module->functions.items +
                  module->locations.capacity * sizeof *module->locations.items +
                  module->symbol_names.capacity * sizeof *module->symbol_names.items;
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        size += rp_intern_table_memory(tables[i]);
    return size;
}
