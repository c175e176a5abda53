#include "exporter/symbolizer/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* A sparse file of any size costs its owner nothing. */
#define MAX_SUMMED_SIZE (4096 * RP_MIB)

struct candidate {
    const char *build_id;
    GElf_Word checksum; /* decides when there is no build id */
    char *path;
};

static bool has_checksum(int fd, GElf_Word expected)
{
    unsigned char chunk[16 * RP_KIB];
    uLong checksum = crc32(0, NULL, 0);
    ssize_t size;
    for (size_t done = 0; done < MAX_SUMMED_SIZE && (size = read(fd, chunk, sizeof chunk)) > 0;
         done += (size_t)size)
        checksum = crc32(checksum, chunk, (uInt)size);
    return checksum == expected;
}

RP_PRINTF(3, 4)
static bool try_path(struct rp_elf_file *file, const struct candidate *wanted, const char *format,
                     ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(wanted->path, PATH_MAX, format, arguments);
    va_end(arguments);
    struct stat status;
    if (length >= PATH_MAX ||
        !rp_elf_file_adopt(file, rp_open_regular_file(wanted->path, &status), wanted->build_id))
        return false;
    /* A debug link may have the name of the stripped file itself. */
    bool useful = rp_elf_section(file->elf, ".symtab") || rp_elf_section(file->elf, ".debug_str") ||
                  rp_elf_section(file->elf, ".debug_info");
    if (!useful || (!*wanted->build_id && !has_checksum(file->fd, wanted->checksum)))
        rp_elf_file_close(file);
    return file->elf != NULL;
}

static bool try_build_id(struct rp_elf_file *file, const struct rp_debug_search *search,
                         const struct candidate *wanted)
{
    char path[PATH_MAX];
    return rp_debug_file_path(path, search, wanted->build_id) && try_path(file, wanted, "%s", path);
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* The library is loaded only on request, as libdw does it, so that it is not a dependency. */
static void *load_debuginfod(void)
{
    return dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
}

const char *rp_debuginfod_obstacle(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return "DEBUGINFOD_URLS names none";
    void *library = load_debuginfod();
    if (!library)
        return "libdebuginfod.so.1 is not installed";
    dlclose(library);
    return NULL;
}

static bool try_debuginfod(struct rp_elf_file *file, const struct rp_debug_search *search,
                           const struct candidate *wanted)
{
    if (!search->debuginfod || !*wanted->build_id)
        return false;
    void *library = load_debuginfod();
    if (!library)
        return false;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    char *path = NULL;
    int fd = client ? find(client, wanted->build_id, 0, &path) : -1; /* length 0: it is in hex */
    if (fd >= 0)
        snprintf(wanted->path, PATH_MAX, "%s", path);
    free(path);
    if (client)
        end(client);
    dlclose(library);
    return rp_elf_file_adopt(file, fd, wanted->build_id);
}

static bool try_debug_link(struct rp_elf_file *file, const struct rp_debug_search *search,
                           struct candidate *wanted, Elf *code, const char *module_path)
{
    const char *link = code ? dwelf_elf_gnu_debuglink(code, &wanted->checksum) : NULL;
    if (!link)
        return false;
    char resolved[PATH_MAX];
    const char *path = realpath(module_path, resolved) ? resolved : module_path;
    int folder = folder_length(path);
    return try_path(file, wanted, "%.*s%s", folder, path, link) ||
           try_path(file, wanted, "%.*s.debug/%s", folder, path, link) ||
           try_path(file, wanted, "%s/%.*s%s", search->root, folder, path, link);
}

bool rp_debug_file_open(struct rp_elf_file *file, const struct rp_debug_search *search,
                        const struct rp_module_record *module, Elf *code, char path[PATH_MAX])
{
    path[0] = '\0';
    struct candidate wanted = {.build_id = module->build_id, .path = path};
    return try_build_id(file, search, &wanted) ||
           try_debug_link(file, search, &wanted, code, module->path) ||
           try_debuginfod(file, search, &wanted);
}

bool rp_debug_file_open_shared(struct rp_elf_file *file, const struct rp_debug_search *search,
                               const char *build_id, const char *link, const char *path)
{
    char found[PATH_MAX];
    struct candidate wanted = {.build_id = build_id, .path = found};
    return *build_id &&
           (try_build_id(file, search, &wanted) ||
            try_path(file, &wanted, "%.*s%s", *link == '/' ? 0 : folder_length(path), path, link) ||
            try_debuginfod(file, search, &wanted));
}
