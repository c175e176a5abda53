/*
 * This works out what a function is called. Its entry often only refers to the one that declares
 * it, and a function without a symbol has its namespaces and classes only as the entries around
 * that one.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_NAMES_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_NAMES_H

#include "exporter/symbolizer/dwarf/unit.h"

/* A value, and the unit that gives it its meaning. Zeroed when it is absent. */
struct rp_inherited {
    struct rp_unit *unit;
    struct rp_value value;
};

/* What an entry and those that it refers to say of a function or a type. */
struct rp_declaration {
    struct rp_die die; /* the last of them, which stands in its scope */
    struct rp_inherited name, linkage_name, file, line;
};

void rp_declaration_find(const struct rp_die *die, struct rp_declaration *declaration);

/* gcc says where a lambda stands only of its class. This adds that, where it is needed. */
void rp_declaration_locate(struct rp_declaration *declaration);

bool rp_inherited_append(struct rp_inherited text, struct rp_buffer *out);

/* As in ui::View::draw::{lambda#1}::operator(). */
void rp_die_append_full_name(const struct rp_die *die, struct rp_buffer *out);

#endif
