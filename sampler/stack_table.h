/*
 * This table holds the frames already written to a window, so that each is written once. The
 * recorder keeps it, on the sampler's thread. A zeroed one is empty.
 */
#ifndef RP_SAMPLER_STACK_TABLE_H
#define RP_SAMPLER_STACK_TABLE_H

#include "sampler/trace.h"

struct rp_stack_node {
    uint64_t address;
    struct rp_module *module;
    uint32_t caller; /* a node, or 0 */
    uint32_t function_offset;
    uint32_t module_serial;
    uint32_t marker;
};

struct rp_stack_table {
    struct rp_stack_node *nodes; /* node N is nodes[N - 1] */
    uint32_t *slots;
    uint32_t count, capacity;
};

/* Returns the node's number, which is table->count if it is new, or 0 when memory ran out. */
uint32_t rp_stack_table_intern(struct rp_stack_table *table, const struct rp_stack_node *node);

/* The stack that ends in `leaf`. */
void rp_stack_table_trace(const struct rp_stack_table *table, uint32_t leaf,
                          struct rp_trace *trace);

void rp_stack_table_free(struct rp_stack_table *table);

#endif
