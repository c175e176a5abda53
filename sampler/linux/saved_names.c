/*
 * As a window ends, this writes into it the names that the exporter may be unable to find: those of
 * files and perf maps that are gone, or that only the sampler can reach.
 */
#include "sampler/linux/kept_file.h"
#include "sampler/linux/observer_state.h"

#define SEARCH_BUDGET (128 * RP_MIB)
#define MAX_WRITTEN_SIZE (4 * RP_MIB)

static bool is_before(const struct rp_sought_address *a, const struct rp_sought_address *b)
{
    return a->module != b->module ? (uintptr_t)a->module < (uintptr_t)b->module
                                  : a->address < b->address;
}

/* Shell's sort, since qsort may allocate. */
static void sort(struct rp_sought_address *items, size_t count)
{
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < count; i++) {
            struct rp_sought_address moved = items[i];
            size_t at = i;
            for (; at >= gap && is_before(&moved, &items[at - gap]); at -= gap)
                items[at] = items[at - gap];
            items[at] = moved;
        }
    }
}

static size_t collect(const struct rp_stack_table *table, bool with_generated,
                      struct rp_sought_address *items)
{
    size_t count = 0;
    for (const struct rp_stack_node *node = table->nodes; node < table->nodes + table->count;
         node++)
        if (node->module ? node->module->needs_names && node->module->serial == node->module_serial
                         : with_generated && !node->marker)
            items[count++] = (struct rp_sought_address){node->module, node->address, {0}};
    return count;
}

/* Neighbours with one name share a record. */
static void write_found(struct rp_window_writer *writer, const struct rp_name_search *search,
                        struct rp_kept_bytes *bytes, uint64_t most_written)
{
    const struct rp_sought_address *items = search->items;
    for (size_t first = 0, end; first < search->count && writer->written < most_written;
         first = end) {
        struct rp_found_name name = items[first].name;
        for (end = first + 1; end < search->count && items[end].name.offset == name.offset;)
            end++;
        if (name.length == 0)
            continue;
        search->scratch[rp_memory_read(&bytes->memory, name.offset, search->scratch, name.length)] =
            '\0';
        rp_window_write(writer, symbol, items->module ? items->module->id : 0, items[first].address,
                        items[end - 1].address + 1, search->scratch);
    }
}

static void save_all(struct rp_observer *observer, struct rp_name_search all)
{
    struct rp_window_writer *writer = &observer->recorder->output.writer;
    uint64_t most_written = writer->written + MAX_WRITTEN_SIZE;
    struct rp_name_search search = all;
    for (; search.items < all.items + all.count && search.budget >= 0;
         search.items += search.count) {
        struct rp_module *module = search.items->module;
        for (search.count = 1; search.items + search.count < all.items + all.count &&
                               search.items[search.count].module == module;)
            search.count++;
        struct rp_kept_bytes opened = rp_kept_bytes_of(-1);
        struct rp_kept_bytes *bytes =
            module ? &module->kept->bytes : rp_kept_perf_map_search(observer, &search, &opened);
        if (module)
            rp_kept_file_search(module->kept, module->record.bias, &search);
        /* What was not read might have given other names. */
        if (search.budget >= 0)
            write_found(writer, &search, bytes, most_written);
        rp_kept_bytes_free(&opened);
    }
}

void rp_saved_names_write(struct rp_observer *observer)
{
    const struct rp_recorder *recorder = observer->recorder;
    /* `run` and `attach` export before they let their observer go. */
    const char *run_id = observer->plan->config->run_id;
    bool is_awaited = observer->own_id == 0 && run_id && run_id[0];
    bool with_generated =
        recorder->has_generated_code && rp_kept_perf_map_needs_names(&observer->perf_map);
    if (!rp_modules_end_window(observer->unwinder.modules, recorder->window, is_awaited) &&
        !with_generated)
        return;
    size_t size =
        RP_SEARCH_SCRATCH_SIZE + ((size_t)recorder->table.count + recorder->earlier.count) *
                                     sizeof(struct rp_sought_address);
    char *memory = rp_sys_map(size);
    if (!memory)
        return;
    struct rp_sought_address *items = (void *)(memory + RP_SEARCH_SCRATCH_SIZE);
    size_t count = collect(&recorder->table, with_generated, items);
    count += collect(&recorder->earlier, with_generated, items + count);
    sort(items, count);
    save_all(observer, (struct rp_name_search){items, count, memory, SEARCH_BUDGET});
    rp_sys_unmap(memory, size);
}
