/*
 * Choices are what the user could have named, such as the threads or the functions that there are.
 * A command lists them, on its main thread, when an option has matched nothing.
 */
#ifndef RP_TOOLS_REPORT_CHOICES_H
#define RP_TOOLS_REPORT_CHOICES_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/intern_table.h"

/* A zeroed one is empty. */
struct rp_choices {
    struct rp_intern_table texts;
    RP_ARRAY(double) weights;
    bool failed; /* memory ran out */
};

/* The weights of a repeated one add up. */
void rp_choices_add(struct rp_choices *choices, const char *text, double weight);

/* Whether any contains that text, in either case. */
bool rp_choices_have(const struct rp_choices *choices, const char *part);

/* Prints the 20 heaviest of those that contain `part`, and how many more there are. */
void rp_choices_print(FILE *stream, const struct rp_choices *choices, const char *part);

void rp_choices_free(struct rp_choices *choices);

#endif
