#include "tools/cli/run/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "exporter/symbolizer/elf_file.h"
#include "sdk/settings/paths.h"
#include "tools/cli/commands.h"

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"
#define SCRIPT_LINE_SIZE 256 /* as much as the kernel reads */
#define MAX_SCRIPT_DEPTH 5

/* Our own ELF header, which the linker names. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The file that execvp will run, else one that it will fail on, else an empty path. */
static void search(char path[PATH_MAX], const char *command)
{
    path[0] = '\0';
    if (strchr(command, '/')) {
        if (access(command, F_OK) == 0 || errno == EACCES)
            snprintf(path, PATH_MAX, "%s", command);
        return;
    }
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : DEFAULT_SEARCH_PATH; *command; at++) {
        char candidate[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(candidate, sizeof candidate, "%.*s%s/%s", length, at, length ? "" : ".", command);
        bool runnable = is_runnable(candidate);
        if (runnable || (!path[0] && access(candidate, F_OK) == 0))
            memcpy(path, candidate, sizeof candidate);
        at += length;
        if (runnable || !*at)
            return;
    }
}

/* Replaces a script's path with its interpreter's, looking through env(1). */
static bool follow_script(char path[PATH_MAX], int fd)
{
    char line[SCRIPT_LINE_SIZE + 1] = "", *rest;
    if (pread(fd, line, SCRIPT_LINE_SIZE, 0) < 3 || strncmp(line, "#!", 2) != 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (!word)
        return false;
    snprintf(path, PATH_MAX, "%s", word);
    if (strcmp(rp_path_base_name(word), "env") != 0)
        return true;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (word[0] == '-' || strchr(word, '=')));
    if (word)
        search(path, word);
    return true;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool read_loader(Elf *elf, int fd, char loader[PATH_MAX])
{
    GElf_Phdr segment;
    memset(loader, 0, PATH_MAX);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return pread(fd, loader, RP_MIN(segment.p_filesz, PATH_MAX - 1),
                         (off_t)segment.p_offset) > 0;
    return false;
}

static enum rp_obstacle inspect_elf(Elf *elf, int fd, const char *path)
{
    GElf_Ehdr header;
    char loader[PATH_MAX];
    if (!elf || !gelf_getehdr(elf, &header))
        return RP_OBSTACLE_NONE;
    bool dynamic = read_loader(elf, fd, loader);
    if (header.e_machine != own_header.e_machine ||
        header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS])
        return RP_OBSTACLE_FOREIGN;
    if (strstr(loader, "ld-musl"))
        return RP_OBSTACLE_MUSL;
    if (rp_elf_section(elf, ".go.buildinfo") || rp_elf_section(elf, ".note.go.buildid"))
        return RP_OBSTACLE_GO;
    bool is_loader = strncmp(rp_path_base_name(path), "ld-linux", strlen("ld-linux")) == 0;
    return dynamic || is_loader ? RP_OBSTACLE_NONE : RP_OBSTACLE_STATIC;
}

void rp_program_inspect(struct rp_program *program, const char *command)
{
    *program = (struct rp_program){0};
    search(program->path, command);
    memcpy(program->executable, program->path, PATH_MAX);
    elf_version(EV_CURRENT);
    bool is_script = true;
    for (int depth = 0; is_script && depth < MAX_SCRIPT_DEPTH; depth++) {
        int fd =
            is_runnable(program->executable) ? open(program->executable, O_RDONLY | O_CLOEXEC) : -1;
        if (fd < 0)
            break;
        is_script = follow_script(program->executable, fd);
        if (!is_script) {
            Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
            program->obstacle = inspect_elf(elf, fd, program->executable);
            elf_end(elf);
        }
        close(fd);
    }
    if (program->obstacle == RP_OBSTACLE_NONE && gains_privileges(program->executable))
        program->obstacle = RP_OBSTACLE_PRIVILEGED;
}

bool rp_program_takes_preload(const struct rp_program *program)
{
    return program->obstacle != RP_OBSTACLE_MUSL && program->obstacle != RP_OBSTACLE_FOREIGN;
}

static const struct {
    const char *cause, *remedy;
} obstacles[] = {
    [RP_OBSTACLE_STATIC] = {"is statically linked, so the sampler cannot be loaded into it",
                            "use --observer outside, or link it dynamically"},
    [RP_OBSTACLE_PRIVILEGED] = {"is setuid, setgid or has capabilities, so the system keeps the "
                                "sampler out of it",
                                "run rumprof as the user and group that it becomes, or profile a "
                                "copy without those privileges"},
    [RP_OBSTACLE_GO] = {"is a Go program, whose runtime needs the sampler's signal for itself",
                        "use --observer outside"},
    [RP_OBSTACLE_MUSL] = {"is built for another C library than rumprof",
                          "use --observer outside, or build it for glibc"},
    [RP_OBSTACLE_FOREIGN] = {"is built for another architecture than rumprof",
                             "build it for this machine"},
};

void rp_program_say_obstacle(const struct rp_program *program, const char *start,
                             const char *effect)
{
    if (program->obstacle != RP_OBSTACLE_NONE)
        rp_cli_say("%s%s %s%s; %s", start, program->executable, obstacles[program->obstacle].cause,
                   effect, obstacles[program->obstacle].remedy);
}

int rp_program_explain_failure(const struct rp_program *program, const char *command, int cause)
{
    struct stat status;
    if (!program->path[0] && (cause == ENOENT || cause == ENOTDIR || cause == EACCES)) {
        if (!strchr(command, '/') && is_runnable(command))
            return rp_cli_fail(RP_EXIT_NOT_FOUND, "%s: command not found; did you mean ./%s?",
                               command, command);
        return rp_cli_fail(RP_EXIT_NOT_FOUND, "%s: command not found", command);
    }
    if (stat(program->path, &status) == 0 && S_ISDIR(status.st_mode))
        cause = EISDIR;
    if (cause != ENOENT)
        return rp_cli_fail(RP_EXIT_CANNOT_RUN, "cannot run %s: %s", command, strerror(cause));
    if (strcmp(program->path, program->executable) == 0)
        return rp_cli_fail(RP_EXIT_CANNOT_RUN, "cannot run %s: its loader is missing", command);
    return rp_cli_fail(RP_EXIT_CANNOT_RUN, "cannot run %s: its interpreter %s does not exist",
                       command, program->executable);
}

static bool is_one_of(const char *path, const char *const *names, size_t count)
{
    const char *name = rp_path_base_name(path);
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(names[i]);
        if (strncmp(name, names[i], length) == 0 &&
            name[length + strspn(name + length, "0123456789.-")] == '\0')
            return true;
    }
    return false;
}

bool rp_program_is_interpreter(const char *path)
{
    static const char *const names[] = {"python", "pypy",  "perl",   "ruby",  "php",     "lua",
                                        "luajit", "node",  "nodejs", "deno",  "bun",     "java",
                                        "dotnet", "tclsh", "R",      "guile", "beam.smp"};
    return is_one_of(path, names, RP_COUNT(names));
}

bool rp_program_is_shell(const char *path)
{
    static const char *const names[] = {"sh", "bash", "dash", "zsh", "ksh", "fish"};
    return is_one_of(path, names, RP_COUNT(names));
}
