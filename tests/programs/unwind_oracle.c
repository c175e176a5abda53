/*
 * unwind_oracle STOPS COMMAND...
 *
 * Stops the command's threads again and again, and unwinds each with libdw and with our unwinder:
 * once with every register, and once with the two that /proc gives for a blocked thread. Prints
 * the counts as JSON, and each disagreement on standard error.
 */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sys.h"
#include "traced.h"

struct expected {
    size_t count;
    uint64_t addresses[RP_MAX_FRAMES];
};

static struct {
    long stacks, frames, blocked, beyond_libdw, different, different_without_registers;
} counts;

static Dwfl *dwfl;

static int add_expected(Dwfl_Frame *frame, void *context)
{
    struct expected *expected = context;
    Dwarf_Addr pc;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &pc, &is_exact) || expected->count == RP_MAX_FRAMES)
        return DWARF_CB_ABORT;
    expected->addresses[expected->count++] = pc - !is_exact;
    return DWARF_CB_OK;
}

static const char *name_of(uint64_t address)
{
    const char *name = dwfl_module_addrname(dwfl_addrmodule(dwfl, address), address);
    return name ? name : "?";
}

static bool agrees(const struct rp_registers *registers, const struct expected *expected)
{
    static struct rp_trace trace;
    unwind(registers, &trace);
    bool is_same = trace.count == expected->count && trace.root == RP_MARKER_NONE;
    for (size_t i = 0; is_same && i < trace.count; i++)
        is_same = trace.frames[i].address == expected->addresses[i];
    for (size_t i = 0; !is_same && i < RP_MAX(trace.count, expected->count); i++) {
        uint64_t ours = i < trace.count ? trace.frames[i].address : 0;
        uint64_t theirs = i < expected->count ? expected->addresses[i] : 0;
        fprintf(stderr, "%3zu %lx %-30s libdw: %lx %s\n", i, ours, name_of(ours), theirs,
                name_of(theirs));
    }
    return is_same;
}

static void compare(pid_t thread)
{
    struct user_regs_struct r;
    struct expected expected = {0};
    if (ptrace(PTRACE_GETREGS, thread, 0, &r) != 0)
        return;
    /* libdw gives up, or guesses, where there are no tables. */
    if (dwfl_getthread_frames(dwfl, thread, add_expected, &expected) != 0) {
        counts.beyond_libdw++;
        return;
    }
    struct rp_registers registers = all_registers(r);
    counts.stacks++;
    counts.frames += (long)expected.count;
    counts.different += !agrees(&registers, &expected);
    if ((long)r.orig_rax >= 0) {
        registers.known = 1u << RP_REG_SP | 1u << RP_REG_PC;
        counts.blocked++;
        counts.different_without_registers += !agrees(&registers, &expected);
    }
}

static void stop_and_compare(void *unused, const char *name)
{
    (void)unused;
    pid_t thread = (pid_t)strtol(name, NULL, 10);
    int status;
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
        waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status))
        return;
    compare(thread);
    long signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    ptrace(PTRACE_DETACH, thread, 0, signal);
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

int main(int argc, char **argv)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_debug_file};
    int output[2];
    char first_byte;
    if (argc < 3 || pipe2(output, O_CLOEXEC) != 0)
        return 2;
    child = fork();
    if (child == 0) {
        dup2(output[1], STDOUT_FILENO);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    /* The command writes something once it has loaded its libraries. */
    close(output[1]);
    if (read(output[0], &first_byte, 1) != 1)
        return 1;
    dwfl = dwfl_begin(&callbacks);
    if (dwfl_linux_proc_report(dwfl, child) != 0 || dwfl_report_end(dwfl, NULL, NULL) != 0 ||
        dwfl_linux_proc_attach(dwfl, child, true) != 0)
        return 1;
    start_unwinder();

    int threads = open_in_proc("task");
    for (long stops = strtol(argv[1], NULL, 10); stops > 0; stops--) {
        rp_sys_list(threads, stop_and_compare, NULL);
        usleep(200);
    }
    kill(child, SIGKILL);
    printf("{\"stacks\":%ld,\"frames\":%ld,\"blocked\":%ld,\"beyond_libdw\":%ld,\"different\":%ld,"
           "\"different_without_registers\":%ld}\n",
           counts.stacks, counts.frames, counts.blocked, counts.beyond_libdw, counts.different,
           counts.different_without_registers);
    return 0;
}
