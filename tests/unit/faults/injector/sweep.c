#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "tests/unit/faults/injector/injector.h"
#include "tests/unit/spool/temporary_spool.h"

static const char *const fault_names[] = {"none", "memory", "io", "full", "short"};

static _Atomic enum fault armed;
static _Atomic long calls, library_calls;
static unsigned library_step;

static struct code {
    const char *name;
    uintptr_t start, end;
} library, loader = {.name = "/ld-linux"};

static struct {
    enum fault fault;
    long number;
    void *stack[24];
    _Atomic int depth; /* not 0 once it has struck */
} trial;

UNCHECKED static bool holds(const struct code *code, const void *address)
{
    return (uintptr_t)address >= code->start && (uintptr_t)address < code->end;
}

UNCHECKED bool injector_is_loader(const void *caller)
{
    return holds(&loader, caller);
}

static bool passes_through_library(int depth)
{
    for (int i = 0; i < depth; i++)
        if (holds(&library, trial.stack[i]))
            return true;
    return false;
}

UNCHECKED bool injector_strikes(enum fault fault, const void *caller)
{
    if (fault != armed || !injector_thread_has_begun || holds(&loader, caller))
        return false;
    if (holds(&library, caller) && (library_step == 0 || ++library_calls % library_step != 0))
        return false;
    if (++calls != trial.number)
        return false;
    int depth = backtrace(trial.stack, RP_COUNT(trial.stack));
    if (fault == FAULT_MEMORY && library_step == 0 && passes_through_library(depth)) {
        calls--;
        return false;
    }
    trial.depth = depth;
    return true;
}

bool injector_has_struck(enum fault fault)
{
    return fault == armed && trial.depth > 0;
}

static void explain(void)
{
    armed = FAULT_NONE;
    if (trial.fault == FAULT_NONE)
        return;
    // NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): after SIGABRT the process is lost anyway
    fprintf(stderr, "TEST_FAULT=%s:%ld repeats the fault, which struck at:\n",
            fault_names[trial.fault], trial.number);
    backtrace_symbols_fd(trial.stack, trial.depth, STDERR_FILENO);
    // NOLINTEND(bugprone-signal-handler,cert-sig30-c)
    trial.fault = FAULT_NONE;
}

int sweep_explain(void **state)
{
    (void)state;
    explain();
    return 0;
}

static void explain_abort(int number)
{
    (void)number;
    explain();
}

__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

/* It leaves out the loader's blocks by their caller, which is now our malloc. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:ld-linux\n";
}

__attribute__((visibility("default"))) const char *__lsan_default_options(void);
const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

static int find_code(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct code *code = context;
    if (!strstr(module->dlpi_name, code->name))
        return 0;
    code->start = module->dlpi_addr;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        code->end = RP_MAX(code->end, module->dlpi_addr + module->dlpi_phdr[i].p_vaddr +
                                          module->dlpi_phdr[i].p_memsz);
    return 1;
}

struct resources {
    long allocated;
    size_t descriptors;
};

static struct resources count_resources(void)
{
    size_t descriptors = folder_count("/proc/self/fd");
    return (struct resources){injector_count_allocated(), descriptors};
}

/* A library may free what it kept, which must not hide a later leak. */
static void assert_no_leak(struct resources *before)
{
    struct resources after = count_resources();
    assert_true(after.allocated <= before->allocated);
    assert_int_equal(after.descriptors, before->descriptors);
    *before = after;
}

/* Returns whether the work got as far as that call. */
static bool run_round(const struct sweep *sweep, enum fault fault, long number)
{
    trial.fault = fault;
    trial.number = number;
    calls = 0;
    library_calls = 0;
    trial.depth = 0;
    if (!sweep->begin)
        assert_int_equal(spool_create(NULL), 0);
    if (sweep->prepare)
        sweep->prepare();
    armed = fault;
    sweep->work();
    armed = FAULT_NONE;
    sweep->check(fault);
    if (!sweep->begin)
        assert_int_equal(spool_remove(NULL), 0);
    return trial.depth > 0;
}

static void begin(const struct sweep *sweep)
{
    if (!sweep->begin)
        return;
    assert_int_equal(spool_create(NULL), 0);
    sweep->begin();
}

static void end(const struct sweep *sweep)
{
    if (!sweep->begin)
        return;
    sweep->end();
    assert_int_equal(spool_remove(NULL), 0);
}

static long sweep_fault(const struct sweep *sweep, enum fault fault)
{
    const char *only = getenv("TEST_FAULT"), *name = fault_names[fault];
    if (only && strncmp(only, name, strlen(name)) != 0)
        return 0;
    struct resources before = count_resources();
    begin(sweep);
    long number = only ? strtol(only + strlen(name) + 1, NULL, 10) : 1, struck = 0;
    for (bool goes_on = true; goes_on; number++) {
        bool has_struck = run_round(sweep, fault, number);
        struck += has_struck;
        goes_on = has_struck && !only;
        if (sweep->library_leaks && passes_through_library(trial.depth) &&
            injector_count_allocated() == before.allocated + 1)
            before.allocated++;
        if (!sweep->begin)
            assert_no_leak(&before);
    }
    trial.fault = FAULT_NONE;
    end(sweep);
    assert_no_leak(&before);

    if (!only && struck == 0 && (fault <= FAULT_IO || !sweep->writes_nothing))
        fail_msg("no fault of the kind '%s' was injected", name);
    return struck;
}

void sweep_run(const struct sweep *sweep)
{
    backtrace(trial.stack, 1); /* the first call loads a library */
    signal(SIGABRT, explain_abort);
    if (__sanitizer_set_death_callback)
        __sanitizer_set_death_callback(explain);
    injector_thread_has_begun = true;
    assert_true(dl_iterate_phdr(find_code, &loader));
    library = (struct code){.name = sweep->library};
    library_step = sweep->step > 0 && getenv("TEST_EVERY_FAULT") ? 1 : sweep->step;
    if (sweep->library)
        assert_true(dl_iterate_phdr(find_code, &library));

    /* It also lets libraries allocate what they keep for good. */
    begin(sweep);
    run_round(sweep, FAULT_NONE, 0);
    end(sweep);
    long struck[FAULT_SHORT + 1];
    for (enum fault fault = FAULT_MEMORY; fault <= FAULT_SHORT; fault++)
        struck[fault] = sweep_fault(sweep, fault);
    print_message("faults survived: %ld memory, %ld io, %ld full, %ld short\n",
                  struck[FAULT_MEMORY], struck[FAULT_IO], struck[FAULT_FULL], struck[FAULT_SHORT]);
}
