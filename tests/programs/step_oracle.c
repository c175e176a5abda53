/*
 * step_oracle BURSTS STEPS COMMAND...
 *
 * Stops the command again and again, and then runs its main thread one instruction at a time. The
 * calls that it so sees are the truth, even in code without tables. Our unwinder must find them at
 * each instruction, or stop short, and at each system call also with only two registers. Prints the
 * counts as JSON, and each disagreement on standard error.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "traced.h"

#define START_NS (100 * RP_MS) /* of CPU time, which sees it past the loader */
#define PAUSE_NS (3 * RP_MS)
#define SYSCALL 0x050f

struct tally {
    long stacks, without_tables, cut_short, wrong;
};

static struct tally running, blocked;
static struct {
    uint64_t slot, return_address;
} calls[RP_MAX_FRAMES];
static size_t depth;

static uint64_t in_file(uint64_t address)
{
    bool is_doubtful;
    const struct rp_module *module = rp_modules_find(unwinder.modules, address, &is_doubtful);
    return address - (module ? module->record.bias : 0);
}

static void report(const struct rp_trace *trace, const char *verdict)
{
    fprintf(stderr, "%s:", verdict);
    for (size_t i = 0; i < trace->count; i++)
        fprintf(stderr, " %lx", in_file(trace->frames[i].address));
    fprintf(stderr, "\nexpected callers:");
    for (size_t i = depth; i-- > 0;)
        fprintf(stderr, " %lx", in_file(calls[i].return_address - 1));
    fputc('\n', stderr);
}

/* libc's tables give longjmp the callers of its destination. */
static bool is_in_longjmp(const struct rp_frame *leaf)
{
    const struct rp_site *site = rp_sites_find(&unwinder.sites, leaf->module, leaf->address, false);
    unsigned base = site->cfi.row.cfa_register;
    return site->has_cfi && base != RP_REG_SP && base != RP_REG_FP && base < RP_REG_COUNT;
}

static void compare(const struct rp_registers *registers, struct tally *tally)
{
    static struct rp_trace trace;
    unwind(registers, &trace);
    if (trace.count > 0 && is_in_longjmp(trace.frames))
        return;
    bool is_wrong = trace.root == RP_MARKER_NONE && trace.count <= depth, lacks_tables = false;
    for (size_t i = 0; i < trace.count && i <= depth; i++) {
        is_wrong |= i > 0 && trace.frames[i].address != calls[depth - i].return_address - 1;
        lacks_tables |= trace.frames[i].function_offset == 0;
    }
    if (is_wrong)
        report(&trace, tally == &blocked ? "wrong when blocked" : "wrong");
    else if (trace.root != RP_MARKER_NONE)
        report(&trace, tally == &blocked ? "cut short when blocked" : "cut short");
    tally->stacks++;
    tally->without_tables += lacks_tables;
    tally->cut_short += trace.root != RP_MARKER_NONE;
    tally->wrong += is_wrong;
}

/* Not by our decoder, which is under test. Compilers give a call at most REX or `notrack`. */
static bool is_call(uint64_t address)
{
    uint8_t bytes[3] = {0};
    rp_memory_read(&memory, address, bytes, sizeof bytes);
    const uint8_t *code = bytes + (bytes[0] >> 4 == 4 || bytes[0] == 0x3e);
    return code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
}

static void follow_calls(const struct user_regs_struct *before, const struct user_regs_struct *now)
{
    uint64_t top = 0;
    while (depth > 0 && now->rsp > calls[depth - 1].slot)
        depth--;
    if (now->rsp == before->rsp - sizeof top && depth < RP_COUNT(calls) && is_call(before->rip) &&
        rp_memory_read_all(&memory, now->rsp, &top, sizeof top)) {
        calls[depth].slot = now->rsp;
        calls[depth++].return_address = top;
    }
}

static bool has_stopped(void)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFSTOPPED(status);
}

static bool step(long steps)
{
    struct user_regs_struct before = {0}, now;
    for (depth = 0; steps-- > 0; before = now) {
        if (ptrace(PTRACE_SINGLESTEP, child, 0, 0) != 0 || !has_stopped() ||
            ptrace(PTRACE_GETREGS, child, 0, &now) != 0)
            return false;
        follow_calls(&before, &now);
        struct rp_registers registers = all_registers(now);
        compare(&registers, &running);
        uint16_t code;
        registers.known = 1u << RP_REG_SP | 1u << RP_REG_PC;
        if (now.rip == before.rip + sizeof code &&
            rp_memory_read_all(&memory, before.rip, &code, sizeof code) && code == SYSCALL)
            compare(&registers, &blocked);
    }
    return true;
}

/* False if it ends first. */
static bool let_run(int64_t cpu_ns)
{
    clockid_t clock;
    struct timespec now;
    for (int64_t until_ns = 0;
         clock_getcpuclockid(child, &clock) == 0 && clock_gettime(clock, &now) == 0 &&
         waitpid(child, NULL, WNOHANG) == 0;
         usleep(1000)) {
        int64_t now_ns = now.tv_sec * RP_SECOND + now.tv_nsec;
        until_ns = until_ns ? until_ns : now_ns + cpu_ns;
        if (now_ns >= until_ns)
            return true;
    }
    return false;
}

static void print(const char *start, const struct tally *tally, const char *end)
{
    printf("%s{\"stacks\":%ld,\"without_tables\":%ld,\"cut_short\":%ld,\"wrong\":%ld}%s", start,
           tally->stacks, tally->without_tables, tally->cut_short, tally->wrong, end);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    child = fork();
    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    if (!let_run(START_NS) || ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL) != 0)
        return 1;
    for (long bursts = strtol(argv[1], NULL, 10); bursts > 0; bursts--) {
        if (ptrace(PTRACE_INTERRUPT, child, 0, 0) != 0 || !has_stopped())
            break;
        if (!unwinder.modules)
            start_unwinder();
        rp_modules_begin_round(unwinder.modules, rp_monotonic_ns());
        if (!step(strtol(argv[2], NULL, 10)) || ptrace(PTRACE_CONT, child, 0, 0) != 0 ||
            !let_run(PAUSE_NS))
            break;
    }
    print("{\"running\":", &running, ",");
    print("\"blocked\":", &blocked, "}\n");
    return 0;
}
