/*
 * This is a plist in memory, which plist.h reads. Its nodes lie in mapped pages, so that the
 * sampler's thread can build one. libplist, which allocates, has no limits and misreads numbers, is
 * used only to write.
 */
#ifndef RP_FLAGS_PLIST_TREE_H
#define RP_FLAGS_PLIST_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define RP_PLIST_MAX_SIZE RP_MIB
#define RP_PLIST_MAX_DEPTH 16

enum rp_plist_type {
    RP_PLIST_OTHER, /* data, a date and the like */
    RP_PLIST_BOOLEAN,
    RP_PLIST_INTEGER,
    RP_PLIST_REAL,
    RP_PLIST_TEXT, /* also a number in XML, for the caller to read strictly */
    RP_PLIST_ARRAY,
    RP_PLIST_DICT,
};

struct rp_plist_node {
    enum rp_plist_type type;
    const char *key; /* within a dictionary, where the same one may come twice */
    struct rp_plist_node *next;
    union {
        int64_t integer; /* also a boolean */
        double real;
        const char *text;
        struct rp_plist_node *first;
    };
};

/* A zeroed one is empty. Free it whatever the result. */
struct rp_plist {
    struct rp_plist_node *root; /* a dictionary */
    struct rp_plist_block *blocks;
};

/* Zeroed memory that lasts as long as the plist, or NULL. */
void *rp_plist_allocate(struct rp_plist *plist, size_t size);

void rp_plist_free(struct rp_plist *plist);

/* These accept NULL, and a node of any type. */
bool rp_plist_is(const struct rp_plist_node *node, enum rp_plist_type type);
/* The last value under the key, or NULL. */
const struct rp_plist_node *rp_plist_find(const struct rp_plist_node *dict, const char *key);

#endif
