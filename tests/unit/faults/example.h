/* One small window that has a record of nearly every kind, and what it exports to. */
#ifndef RP_TESTS_UNIT_FAULTS_EXAMPLE_H
#define RP_TESTS_UNIT_FAULTS_EXAMPLE_H

#include "base/clock.h"
#include "spool/format/entry.h"

#define EXAMPLE_DURATION_NS (100 * RP_MS)
#define EXAMPLE_CPU_NS (40 * RP_MS)

struct example {
    int process;
    bool is_young;  /* its process's only one, which waits for a batch */
    bool has_names; /* its module is there to be read */
};

/* Seals it in the temporary spool. The same example always has the same bytes. */
void example_write_window(struct example example);

/* It lasts as long as the process. */
const struct rp_entry *example_entry(void);

/* Appends the name and the bytes of each file in a folder of the spool. */
void example_read_folder(const char *folder, struct rp_buffer *contents);

/* Takes `found`. Keeps it when it is the first, and else asserts that it equals that one. */
void assert_as_at_first(bool is_first, struct rp_buffer *found);

#endif
