#include "sampler/linux/task_table.h"

#include "base/sys.h"

#define EARLY_SIZE ((RP_EARLY_TASKS - RP_FIRST_TASKS) * sizeof(struct rp_task))
#define LATER_SIZE ((RP_MAX_TASKS - RP_EARLY_TASKS) * sizeof(struct rp_task))

/* Links hold an index plus 1, so that 0 ends a chain. */
static uint16_t link_to(const struct rp_task *task)
{
    return (uint16_t)(task->index + 1);
}

static uint16_t *find_link(struct rp_task_table *table, enum rp_task_key key, int value)
{
    uint16_t *link = &table->buckets[key][(unsigned)value % RP_TASK_BUCKETS];
    while (*link != 0 && rp_task_table_at(table, *link - 1u)->keys[key] != value)
        link = &rp_task_table_at(table, *link - 1u)->chain[key];
    return link;
}

static void set_key(struct rp_task_table *table, struct rp_task *task, enum rp_task_key key,
                    int value)
{
    if (task->keys[key] >= 0)
        *find_link(table, key, task->keys[key]) = task->chain[key];
    task->keys[key] = value;
    task->chain[key] = 0;
    if (value >= 0)
        *find_link(table, key, value) = link_to(task);
}

void rp_task_table_free(struct rp_task_table *table)
{
    rp_sys_unmap(table->early_tasks, EARLY_SIZE);
    rp_sys_unmap(table->later_tasks, LATER_SIZE);
}

static bool make_room(struct rp_task_table *table)
{
    if (table->count == RP_FIRST_TASKS && !table->early_tasks)
        return (table->early_tasks = rp_sys_map(EARLY_SIZE));
    if (table->count == RP_EARLY_TASKS && !table->later_tasks)
        return (table->later_tasks = rp_sys_map(LATER_SIZE));
    return table->count < RP_MAX_TASKS;
}

struct rp_task *rp_task_table_add(struct rp_task_table *table, int id)
{
    if (!make_room(table))
        return NULL;
    size_t index = table->first_free ? table->first_free - 1u : table->used++;
    struct rp_task *task = rp_task_table_at(table, index);
    table->first_free = task->chain[RP_BY_ID];
    table->count++;
    *task = (struct rp_task){.keys = {-1, -1, -1},
                             .syscall_file = -1,
                             .schedstat.file = -1,
                             .blocked_cpu_ns = -1,
                             .index = (uint16_t)index};
    set_key(table, task, RP_BY_ID, id);
    rp_task_table_set_phase(table, task, RP_TASK_ACTIVE);
    return task;
}

void rp_task_table_remove(struct rp_task_table *table, struct rp_task *task)
{
    for (enum rp_task_key key = 0; key < RP_KEY_COUNT; key++)
        set_key(table, task, key, -1);
    rp_task_table_set_phase(table, task, RP_TASK_FREE);
    task->chain[RP_BY_ID] = table->first_free;
    table->first_free = link_to(task);
    table->count--;
}

struct rp_task *rp_task_table_find(struct rp_task_table *table, enum rp_task_key key, int value)
{
    uint16_t link = *find_link(table, key, value);
    return link ? rp_task_table_at(table, link - 1u) : NULL;
}

void rp_task_table_set_host_id(struct rp_task_table *table, struct rp_task *task, int id)
{
    struct rp_task *earlier = rp_task_table_find(table, RP_BY_HOST_ID, id);
    if (earlier)
        set_key(table, earlier, RP_BY_HOST_ID, -1);
    set_key(table, task, RP_BY_HOST_ID, id);
}

void rp_task_table_set_timer(struct rp_task_table *table, struct rp_task *task, int timer)
{
    set_key(table, task, RP_BY_TIMER, timer);
}

static bool is_busy(enum rp_task_phase phase)
{
    return phase != RP_TASK_FREE && phase != RP_TASK_PARKED;
}

void rp_task_table_set_phase(struct rp_task_table *table, struct rp_task *task,
                             enum rp_task_phase phase)
{
    if (is_busy(phase) && !is_busy(task->phase)) {
        task->busy_slot = (uint16_t)table->busy_count++;
        table->busy[task->busy_slot] = task->index;
    } else if (!is_busy(phase) && is_busy(task->phase)) {
        uint16_t last = table->busy[--table->busy_count];
        table->busy[task->busy_slot] = last;
        rp_task_table_at(table, last)->busy_slot = task->busy_slot;
    }
    task->phase = phase;
}
