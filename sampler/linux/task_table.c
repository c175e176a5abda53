#include "sampler/linux/task_table.h"

/* Links hold an index plus 1, so that 0 ends a chain. */
static uint16_t link_to(const struct rp_task_table *table, const struct rp_task *task)
{
    return (uint16_t)(task - table->tasks + 1);
}

static uint16_t *find_link(struct rp_task_table *table, enum rp_task_key key, int value)
{
    uint16_t *link = &table->buckets[key][(unsigned)value % RP_TASK_BUCKETS];
    while (*link != 0 && table->tasks[*link - 1].keys[key] != value)
        link = &table->tasks[*link - 1].chain[key];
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
        *find_link(table, key, value) = link_to(table, task);
}

struct rp_task *rp_task_table_add(struct rp_task_table *table, int id)
{
    if (table->count == RP_MAX_TASKS)
        return NULL;
    struct rp_task *task =
        &table->tasks[table->first_free ? table->first_free - 1u : table->used++];
    table->first_free = task->chain[RP_BY_ID];
    table->count++;
    *task = (struct rp_task){
        .keys = {-1, -1, -1}, .syscall_file = -1, .schedstat.file = -1, .blocked_cpu_ns = -1};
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
    table->first_free = link_to(table, task);
    table->count--;
}

struct rp_task *rp_task_table_find(struct rp_task_table *table, enum rp_task_key key, int value)
{
    uint16_t link = *find_link(table, key, value);
    return link ? &table->tasks[link - 1] : NULL;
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
        table->busy[task->busy_slot] = (uint16_t)(task - table->tasks);
    } else if (!is_busy(phase) && is_busy(task->phase)) {
        uint16_t last = table->busy[--table->busy_count];
        table->busy[task->busy_slot] = last;
        table->tasks[last].busy_slot = task->busy_slot;
    }
    task->phase = phase;
}
