/* Finds others' code inside the program's own modules: by its source, or else by its symbol. */
#include "tools/report/origin.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "spool/format/window_records.h"
#include "tools/report/code_paths.h"
#include "tools/report/symbols.h"

/* Returns what follows the first part that the path has, or NULL. A relative path may start in one.
 */
static const char *after_any(const char *path, const char *const *parts)
{
    for (; *parts; parts++) {
        const char *at = strstr(path, *parts);
        size_t length = strlen(*parts);
        if (at)
            return at + length;
        if (**parts == '/' && strncmp(path, *parts + 1, length - 1) == 0)
            return path + length - 1;
    }
    return NULL;
}

static bool is_toolchain_source(const char *path)
{
    static const char *const roots[] = {"/rustc/", "/rust/deps/", "/usr/src/rustc-", "node:", NULL};
    static const char *const parts[] = {"/rustlib/src/",
                                        "/library/std/src/",
                                        "/library/core/src/",
                                        "/library/alloc/src/",
                                        "/include/c++/",
                                        "/libstdc++-v3/",
                                        "/lib/gcc/",
                                        "/lib/clang/",
                                        "../sysdeps/",
                                        "/usr/include/",
                                        NULL};
    return rp_starts_with_any(path, roots) || after_any(path, parts);
}

/* The length of the folder of the downloaded package that holds the file, or 0. */
static size_t package_length(const char *path)
{
    static const char *const two_levels[] = {"/registry/src/index.", "/registry/src/github.com-",
                                             "cargo/registry/src/", "cargo/git/checkouts/", NULL};
    static const char *const one_level[] = {"/usr/share/cargo/registry/",
                                            "/node_modules/",
                                            "/site-packages/",
                                            "/dist-packages/",
                                            "/.conan/data/",
                                            "/.conan2/p/",
                                            "/_deps/",
                                            "/vcpkg_installed/",
                                            "/nix/store/",
                                            "/opt/homebrew/",
                                            NULL};
    const char *rest = after_any(path, two_levels);
    if (rest)
        rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL;
    else
        rest = after_any(path, one_level);
    /* Go's module cache has MODULE@VERSION, which -trimpath keeps. */
    if (!rest && (rp_ends_with(path, ".go") || strstr(path, "/pkg/mod/")))
        rest = strstr(path, "@v");
    return rest && strchr(rest, '/') ? (size_t)(strchr(rest, '/') + 1 - path) : 0;
}

static bool is_in(struct rp_folder folder, const char *path)
{
    return folder.length > 0 && strncmp(path, folder.path, folder.length) == 0;
}

/* For when the paths do not show GOROOT. These are the folders at its top. */
static bool is_of_standard_go_package(const char *name)
{
    static const char folders[] =
        " archive bufio bytes cmp compress container context crypto database debug embed encoding "
        "errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
        "os path plugin reflect regexp runtime slices sort strconv strings sync syscall testing "
        "text time unicode unique vendor weak ";
    size_t length = strcspn(name, "./");
    /* Not a host's name, as in go.uber.org/zap.New. */
    if (!name[length] || (name[length] == '.' && name[strcspn(name, "/[(")] == '/'))
        return false;
    for (const char *at = folders; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, name, length) == 0 && at[1 + length] == ' ')
            return true;
    return false;
}

static enum rp_origin origin_of_go(const struct rp_origins *origins,
                                   const struct rp_named_frame *frame)
{
    if (strncmp(frame->name, "runtime.", strlen("runtime.")) == 0)
        return RP_ORIGIN_RUNTIME;
    bool has_path = origins->go_root.length > 0 && frame->file[0] == '/';
    return (has_path ? is_in(origins->go_root, frame->file)
                     : is_of_standard_go_package(frame->name))
               ? RP_ORIGIN_DEPENDENCY
               : RP_ORIGIN_OWN;
}

/* The crates of Rust's standard library. In <Type as Trait>, a type with a path decides. */
static bool is_of_standard_crate(const char *name)
{
    static const char *const crates[] = {
        "std::",   "core::",      "alloc::",        "hashbrown::",         "std_detect::",
        "gimli::", "addr2line::", "panic_unwind::", "compiler_builtins::", NULL};
    static const char *const qualifiers[] = {"mut ", "const ", "dyn ", NULL};
    const char *trait = name[0] == '<' ? strstr(name, " as ") : NULL;
    const char *type = name + strspn(name, "<&*[(");
    if (rp_starts_with_any(type, qualifiers))
        type = strchr(type, ' ') + 1;
    bool has_path = type[strcspn(type, ":<> ")] == ':';
    if (!has_path && !trait)
        return name[0] == '<'; /* a method of a built-in type */
    return rp_starts_with_any(has_path ? type : trait + strlen(" as "), crates);
}

/* The C library that this process has exports much the same names as any other. */
static bool is_exported_by_runtime(const char *name)
{
    Dl_info info;
    void *address = dlsym(RTLD_DEFAULT, name);
    return address && dladdr(address, &info) && rp_module_is_runtime(info.dli_fname);
}

/* The linker names an object file where a stripped archive, as libc.a is, names no source. */
static bool is_of_static_libc(const struct rp_named_frame *frame)
{
    return frame->name[0] == '_' || rp_ends_with(frame->file, ".o") ||
           (!*frame->file && is_exported_by_runtime(frame->name));
}

static enum rp_origin origin_of_symbol(const struct rp_origins *origins, uint32_t mapping,
                                       const struct rp_named_frame *frame)
{
    static const char *const reserved[] = {"__rust",          "__rdl_",   "__cxa_",
                                           "__cxxabi",        "_Unwind_", "operator new",
                                           "operator delete", NULL};
    if (rp_starts_with_any(frame->name, reserved) ||
        (strstr(frame->name, "::") && !rp_symbol_is_cxx(frame->symbol) &&
         is_of_standard_crate(frame->name)) ||
        (origins->modules[mapping].holds_libc && is_of_static_libc(frame)))
        return RP_ORIGIN_RUNTIME;
    return origin_of_go(origins, frame);
}

enum rp_origin rp_origin_of(const struct rp_origins *origins, uint32_t mapping,
                            const struct rp_named_frame *frame)
{
    static const char *const namespaces[] = {"std::", "__gnu_cxx::", "__gthread", NULL};
    const char *name = frame->name, *file = frame->file;
    if (strcmp(name, "_start") == 0 || strcmp(name, rp_marker_name(RP_MARKER_TRUNCATED)) == 0 ||
        strcmp(name, rp_marker_name(RP_MARKER_UNKNOWN_CALLER)) == 0)
        return RP_ORIGIN_ROOT;
    enum rp_origin origin = origins->modules[mapping].origin;
    if (origin > RP_ORIGIN_DEPENDENCY)
        return origin;
    if (strstr(name, "@plt") || rp_starts_with_any(name, namespaces))
        return RP_ORIGIN_RUNTIME;
    /* A line of a Rust function may be that of a macro which it uses. */
    bool has_source = frame->start_line ||
                      ((frame->line || strchr(file, '/')) && !rp_symbol_is_rust(frame->symbol));
    if (has_source && is_toolchain_source(file))
        return RP_ORIGIN_RUNTIME;
    if (origin != RP_ORIGIN_OWN)
        return origin;
    if (!has_source)
        return origin_of_symbol(origins, mapping, frame);
    if (package_length(file) && !is_in(origins->main_package, file))
        return RP_ORIGIN_DEPENDENCY;
    return rp_ends_with(file, ".go") || rp_ends_with(file, ".s") || file[0] == '<'
               ? origin_of_go(origins, frame)
               : RP_ORIGIN_OWN;
}

static void survey_frame(struct rp_origins *origins, uint32_t mapping,
                         const struct rp_named_frame *frame)
{
    static const char *const starts_of_stacks[] = {"__libc_start_", "libc_start_main", "__clone",
                                                   NULL};
    const char *name = frame->name, *file = frame->file, *colon = strchr(name, ':');
    if (rp_starts_with_any(name, starts_of_stacks) && !strchr(name, '@'))
        origins->modules[mapping].holds_libc = mapping != 0;
    const char *runtime = strstr(file, "/src/runtime/");
    if (runtime && strncmp(name, "runtime.", strlen("runtime.")) == 0)
        origins->go_root = (struct rp_folder){file, (size_t)(runtime - file) + strlen("/src/")};
    if ((strcmp(name, "main") == 0 || strncmp(name, "main.", strlen("main.")) == 0 ||
         (colon && strcmp(colon, "::main") == 0)) &&
        package_length(file))
        origins->main_package = (struct rp_folder){file, package_length(file)};
}

bool rp_origins_survey(struct rp_origins *origins, const struct rp_profile *profile)
{
    *origins = (struct rp_origins){
        .modules = calloc(profile->mappings.count + 1, sizeof *origins->modules)};
    if (!origins->modules)
        return false;
    rp_origins_judge_modules(origins->modules, profile);
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->locations); id++) {
        struct rp_location location = rp_profile_location(profile, id);
        struct rp_named_frame frame;
        rp_location_name_frame(profile, location, rp_location_frame_count(location) - 1, &frame);
        survey_frame(origins, location.mapping, &frame);
    }
    return true;
}
