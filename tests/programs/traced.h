/* What the oracles share: our unwinder, on a child that they stop with ptrace. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/user.h>
#include <unistd.h>

#include "sampler/unwind/unwinder.h"

static pid_t child;
static struct rp_memory memory;
static struct rp_unwinder unwinder;

static int open_in_proc(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child, name);
    return open(path, O_RDONLY);
}

static struct rp_module_roots find_roots(void)
{
    static int folder;
    folder = open_in_proc(".");
    uint64_t values[64] = {0}, pair[2];
    int fd = open_in_proc("auxv");
    while (read(fd, pair, sizeof pair) == sizeof pair)
        if (pair[0] < RP_COUNT(values))
            values[pair[0]] = pair[1];
    close(fd);
    /* The child has the same loader as this program, at another address. */
    uint64_t state = (uint64_t)dlsym(RTLD_DEFAULT, "_r_debug");
    return (struct rp_module_roots){
        .executable_headers = values[AT_PHDR],
        .executable_header_count = values[AT_PHNUM],
        .loader_state = state - getauxval(AT_BASE) + values[AT_BASE],
        .loader_base = values[AT_BASE],
        .vdso_base = values[AT_SYSINFO_EHDR],
        .executable_path = "",
        .process_folder = &folder,
    };
}

static void start_unwinder(void)
{
    memory.task = child;
    struct rp_module_roots roots = find_roots();
    unwinder.modules = rp_modules_new(&memory, &roots);
    unwinder.sites.memory = &memory;
}

static struct rp_registers all_registers(struct user_regs_struct r)
{
    return (struct rp_registers){{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                  r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip},
                                 (1u << RP_REG_COUNT) - 1};
}

static void unwind(const struct rp_registers *registers, struct rp_trace *trace)
{
    static uint8_t chunk[RP_STACK_CHUNK];
    struct rp_stack_view stack = {.live = &memory, .chunk = chunk};
    rp_unwind(&unwinder, registers, &stack, trace);
}
