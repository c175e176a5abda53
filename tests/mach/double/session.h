/* Runs the real loop over the made-up process, and exports its windows with the real exporter. */
#ifndef RP_TESTS_MACH_DOUBLE_SESSION_H
#define RP_TESTS_MACH_DOUBLE_SESSION_H

#include "exporter/exporter.h"
#include "sampler/plan.h"
#include "tests/mach/double/space.h"
#include "tests/unit/spool/temporary_spool.h"

#define STACK_OF(...) ((const uint64_t[]){__VA_ARGS__, 0})
#define SCRIPT(...) ((const struct step[]){__VA_ARGS__, {0}})

/* Some stacks, and how a profile shows them. */
#define WORKING STACK_OF(FUNCTION(APP, 2) + AFTER_CALL, FUNCTION(APP, 1), FUNCTION(DYLD, 0))
#define WORKING_TEXT "app.2 app.1 dyld.0"
#define SLEEPING                                                                                   \
    STACK_OF(FUNCTION(SYSTEM, 7) + IN_KERNEL, FUNCTION(APP, 3), FUNCTION(APP, 1), FUNCTION(DYLD, 0))
#define SLEEPING_TEXT "kernel.7 app.3 app.1 dyld.0"
#define BUSY SCRIPT({RUNS, FOREVER, WORKING})
#define IDLE SCRIPT({WAITS, FOREVER, SLEEPING})
#define BURSTS SCRIPT({RUNS, 2 * RP_MS, WORKING}, {WAITS, 8 * RP_MS, SLEEPING})

#define PERIOD_NS (RP_SECOND / 101)

extern struct session {
    struct rp_plan plan; /* may be changed before the start */
    struct rp_export export;
    size_t window_count;
    int64_t duration_ns;
    bool has_threads;
} session;

#define session_test(test) cmocka_unit_test_setup_teardown(test, session_set_up, session_tear_down)
int session_set_up(void **state);
int session_tear_down(void **state);

void session_start(void);
void session_run(int64_t duration_ns);
/* Fails the test if a rule was broken, a right or list is still held, or a thread is suspended. */
void session_finish(void);
/* All three. */
void session_profile(int64_t duration_ns);

/* What is left out matches every sample. */
struct query {
    const struct thread *thread;
    const char *stack; /* leaf first, each frame as IMAGE.NUMBER or by its name in brackets */
    const char *key, *value;
};
int64_t session_sum(const char *type, struct query query);
#define wall_of(...) session_sum("wall-time", (struct query){.thread = __VA_ARGS__})
#define cpu_of(...) session_sum("cpu-time", (struct query){.thread = __VA_ARGS__})

bool session_has_note(const char *words);

#define assert_near(value, expected, error)                                                        \
    assert_in_range((value) + (error), (expected), (expected) + 2 * (error))

#endif
