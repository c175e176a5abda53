/* Runs some work again and again, and fails its Nth call each time. */
#ifndef RP_TESTS_UNIT_FAULTS_INJECTOR_SWEEP_H
#define RP_TESTS_UNIT_FAULTS_INJECTOR_SWEEP_H

#include <stdbool.h>

#include "tests/unit/cmocka.h"

enum fault {
    FAULT_NONE,
    FAULT_MEMORY, /* one allocation or mapping */
    FAULT_IO,     /* one open, read, write, sync, rename, mkdir or unlink gives EIO */
    FAULT_FULL,   /* a write is cut short, and from then on all that needs room gives ENOSPC */
    FAULT_SHORT,  /* a write is cut short, and the next call is interrupted */
};

struct sweep {
    /* Each round has a new spool. Only `work` meets faults, so it must not assert. */
    void (*prepare)(void);
    void (*work)(void);
    /* The first round has no fault, and gives the result to compare the others with. */
    void (*check)(enum fault fault);
    /* With these, the spool lasts and leaks are looked for once, after all rounds. */
    void (*begin)(void), (*end)(void);
    /* Of this library's own allocations, only each `step`th is failed, or with 0 none. */
    const char *library;
    unsigned step;
    bool library_leaks; /* it may lose one block when a fault strikes inside it */
    bool writes_nothing;
};

void sweep_run(const struct sweep *sweep);

/* As a test's teardown: tells which fault it did not survive. */
int sweep_explain(void **state);
#define sweep_test(test) cmocka_unit_test_teardown(test, sweep_explain)

#endif
