/* Tells a program's own modules from those that the system or a package manager installed. */
#include <ctype.h>
#include <string.h>

#include "sdk/settings/paths.h"
#include "tools/report/code_paths.h"
#include "tools/report/origin.h"

/* An executable with no more code than this only starts what a library holds. */
#define MAX_LAUNCHER_SIZE (16 * RP_KIB)
/* Bounds the work on a profile with very many mappings. */
#define MAX_PROGRAMS 256

/* A program may bring these along, in any folder. */
bool rp_module_is_runtime(const char *path)
{
    static const char *const names[] = {
        "libc.so",      "libc-2.",   "libm.so",    "libm-2.",    "libpthread",  "librt.so",
        "libdl.so",     "libstdc++", "libc++",     "libgcc_s",   "libstd-",     "ld-linux",
        "ld-musl",      "ld-2.",     "libasan.so", "libtsan.so", "libsystem_",  "libobjc.",
        "libswiftCore", "[vdso]",    "[vsyscall]", "[kernel",    "linux-vdso.", NULL};
    const char *name = rp_path_base_name(path);
    return rp_starts_with_any(name, names) || strcmp(name, "dyld") == 0;
}

static const char *after(const char *path, const char *part)
{
    const char *at = strstr(path, part);
    return at ? at + strlen(part) : NULL;
}

/* What follows `part` in the path of a conda installation or environment, or NULL. */
static const char *in_conda(const char *path, const char *part)
{
    static const char *const roots[] = {"/conda/",      "/.conda/",   "/miniconda",
                                        "/anaconda",    "/miniforge", "/mambaforge",
                                        "/micromamba/", "/mamba/",    "/.pixi/"};
    for (size_t i = 0; i < RP_COUNT(roots); i++)
        if (strstr(path, roots[i]))
            return after(strstr(path, roots[i]), part);
    return NULL;
}

/* What follows the folder that many packages share, or NULL if the path is in none. */
static const char *in_shared_folder(const char *path)
{
    static const char *const roots[] = {"/lib/",       "/lib64/",     "/lib32/",     "/usr/lib/",
                                        "/usr/lib64/", "/usr/lib32/", "/System/",    "/system/",
                                        "/apex/",      "/nix/store/", "/gnu/store/", "/snap/"};
    static const char *const parts[] = {"/Cellar/", "/RuntimeRoot/", "/Cryptexes/"};
    const char *rest = in_conda(path, "/lib/");
    for (size_t i = 0; i < RP_COUNT(roots) && !rest; i++)
        if (strncmp(path, roots[i], strlen(roots[i])) == 0)
            rest = path + strlen(roots[i]);
    for (size_t i = 0; i < RP_COUNT(parts) && !rest; i++)
        rest = after(path, parts[i]);
    /* Debian has one more level, such as x86_64-linux-gnu. */
    const char *slash = rest ? strchr(rest, '/') : NULL;
    return slash && memmem(rest, (size_t)(slash - rest), "-linux-", strlen("-linux-")) ? slash + 1
                                                                                       : rest;
}

static bool is_installed(const char *executable)
{
    static const char *const roots[] = {"/usr/bin/", "/usr/sbin/", "/usr/libexec/", "/usr/local/",
                                        "/bin/",     "/sbin/",     "/opt/",         NULL};
    return rp_starts_with_any(executable, roots) || in_shared_folder(executable) ||
           in_conda(executable, "/bin/");
}

/* The "python" of libpython3.11.so, and the "x264" of libx264.so. */
static const char *first_word(const char *name, size_t *length)
{
    name += strncmp(name, "lib", 3) == 0 ? 3 : 0;
    for (*length = 0; isalpha((unsigned char)name[*length]);)
        ++*length;
    if (*length < 3)
        *length += strspn(name + *length, "0123456789");
    return name;
}

/* One may have a letter or two more, as do libvirt and libvirtd, or postgres and postgresql. */
static bool is_named_after(const char *name, const char *program)
{
    size_t length, other_length;
    name = first_word(name, &length);
    program = first_word(program, &other_length);
    size_t shorter = RP_MIN(length, other_length), more = RP_MAX(length, other_length) - shorter;
    return shorter > 0 && more <= (shorter >= 4 ? 2 : 0) && strncmp(name, program, shorter) == 0;
}

static bool belongs_to(const char *library, const char *executable)
{
    const char *program = rp_path_base_name(executable), *rest = in_shared_folder(library);
    const char *package_end = strchr(rest, '/');
    /* Apple's folders are not one for each package. */
    if (strstr(library, "/System/") || strstr(library, "/RuntimeRoot/"))
        return false;
    return is_named_after(rp_path_base_name(library), program) ||
           (package_end &&
            (is_named_after(rest, program) ||
             strncmp(library, executable, (size_t)(package_end + 1 - library)) == 0));
}

static const char *path_of(const struct rp_profile *profile, uint32_t mapping)
{
    return rp_profile_string(profile, profile->mappings.items[mapping - 1].filename);
}

static bool is_installed_program(const char *path)
{
    return !rp_module_is_library(path) && !rp_module_is_runtime(path) && is_installed(path);
}

static void adopt_what_launchers_call(struct rp_module_origin *modules,
                                      const struct rp_profile *profile)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->stacks); id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        uint32_t callee = rp_profile_location(profile, stack.location).mapping;
        if (!stack.callers || modules[callee].origin != RP_ORIGIN_DEPENDENCY)
            continue;
        uint32_t location = rp_profile_stack(profile, stack.callers).location;
        uint32_t caller = rp_profile_location(profile, location).mapping;
        const struct rp_mapping *code = caller ? &profile->mappings.items[caller - 1] : NULL;
        if (code && code->limit > code->start && code->limit - code->start <= MAX_LAUNCHER_SIZE &&
            is_installed_program(path_of(profile, caller)))
            modules[callee].origin = RP_ORIGIN_OWN;
    }
}

void rp_origins_judge_modules(struct rp_module_origin *modules, const struct rp_profile *profile)
{
    const char *programs[MAX_PROGRAMS];
    size_t count = 0;
    for (uint32_t id = 1; id <= profile->mappings.count && count < MAX_PROGRAMS; id++)
        if (is_installed_program(path_of(profile, id)))
            programs[count++] = path_of(profile, id);
    for (uint32_t id = 1; id <= profile->mappings.count; id++) {
        const char *path = path_of(profile, id);
        bool is_foreign = rp_module_is_library(path) && in_shared_folder(path);
        for (size_t i = 0; i < count && is_foreign; i++)
            is_foreign = !belongs_to(path, programs[i]);
        bool is_profiler =
            strncmp(rp_path_base_name(path), "librumprof", strlen("librumprof")) == 0;
        modules[id].origin = is_profiler                  ? RP_ORIGIN_PROFILER
                             : rp_module_is_runtime(path) ? RP_ORIGIN_RUNTIME
                             : is_foreign                 ? RP_ORIGIN_DEPENDENCY
                                                          : RP_ORIGIN_OWN;
    }
    adopt_what_launchers_call(modules, profile);
}
