#include "exporter/symbolizer/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "exporter/symbolizer/debug_folders.h"

/* A sparse file of any size costs its owner nothing. */
#define MAX_SUMMED_SIZE (4096 * RP_MIB)
#define GNU_LINK ".gnu_debugaltlink"
#define STANDARD_LINK ".debug_sup"

enum need { NEEDS_DWARF, NEEDS_SYMBOLS, NEEDS_CODE };

struct candidate {
    const char *build_id;
    GElf_Word checksum; /* decides when there is no build id */
    enum need need;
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

static bool is_useful(Elf *elf, enum need need)
{
    bool has_dwarf = rp_elf_has_dwarf(elf) || rp_elf_section(elf, ".debug_str");
    return need == NEEDS_CODE
               ? rp_elf_section(elf, ".text") != NULL
               : has_dwarf || (need == NEEDS_SYMBOLS && rp_elf_section(elf, ".symtab"));
}

RP_PRINTF(3, 4)
static bool try_path(struct rp_elf_file *file, const struct candidate *wanted, const char *format,
                     ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    /* A debug link may have the name of the stripped file itself. */
    if (length < PATH_MAX && rp_elf_file_open(file, path, wanted->build_id) &&
        (!is_useful(file->elf, wanted->need) ||
         (!*wanted->build_id && !has_checksum(file->fd, wanted->checksum))))
        rp_elf_file_close(file);
    return file->elf != NULL;
}

static bool try_folders(struct rp_elf_file *file, const struct rp_debug_search *search,
                        const struct candidate *wanted, const char *key)
{
    size_t cursor = 0;
    for (const char *path; (path = rp_debug_folders_next(search->folders, key, &cursor));)
        if (try_path(file, wanted, "%s", path))
            return true;
    return false;
}

static bool try_build_id(struct rp_elf_file *file, const struct rp_debug_search *search,
                         const struct candidate *wanted)
{
    char path[PATH_MAX];
    return try_folders(file, search, wanted, wanted->build_id) ||
           (rp_debug_file_path(path, search, wanted->build_id) &&
            try_path(file, wanted, "%s", path));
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
    if (fd >= 0) {
        close(fd);
        try_path(file, wanted, "%s", path);
    }
    free(path);
    if (client)
        end(client);
    dlclose(library);
    return file->elf != NULL;
}

static bool try_debug_link(struct rp_elf_file *file, const struct rp_debug_search *search,
                           struct candidate *wanted, Elf *code, const char *module_path)
{
    const char *link = code ? dwelf_elf_gnu_debuglink(code, &wanted->checksum) : NULL;
    if (!link)
        return false;
    char resolved[PATH_MAX];
    const char *path = realpath(module_path, resolved) ? resolved : module_path;
    int folder = rp_folder_length(path);
    return try_path(file, wanted, "%.*s%s", folder, path, link) ||
           try_path(file, wanted, "%.*s.debug/%s", folder, path, link) ||
           try_path(file, wanted, "%s/%.*s%s", search->root, folder, path, link) ||
           try_folders(file, search, wanted, link);
}

bool rp_debug_file_open(struct rp_elf_file *file, const struct rp_debug_search *search,
                        const char *build_id, Elf *code, const char *path)
{
    struct candidate wanted = {.build_id = build_id};
    for (wanted.need = NEEDS_DWARF; wanted.need <= NEEDS_SYMBOLS; wanted.need++)
        if (try_build_id(file, search, &wanted) ||
            try_debug_link(file, search, &wanted, code, path))
            return true;
    wanted.need = NEEDS_SYMBOLS;
    return try_debuginfod(file, search, &wanted);
}

bool rp_debug_file_open_copy(struct rp_elf_file *file, const struct rp_debug_search *search,
                             const char *build_id)
{
    return try_folders(file, search, &(struct candidate){build_id, .need = NEEDS_CODE}, build_id);
}

/* DWARF 5's link: a version, a flag, the name, and a checksum after its size. GNU's has a build id.
 */
static const char *read_link(Elf *elf, const char *section, char id[RP_BUILD_ID_SIZE])
{
    Elf_Data *data = elf_getdata(rp_elf_section(elf, section), NULL);
    size_t skipped = strcmp(section, STANDARD_LINK) == 0 ? 3 : 0;
    if (!data || !data->d_buf || data->d_size <= skipped)
        return NULL;
    const char *name = (const char *)data->d_buf + skipped;
    size_t size = data->d_size - skipped, used = strnlen(name, size) + (skipped ? 2 : 1);
    if (used >= size)
        return NULL;
    rp_format_build_id(name + used, (ssize_t)(size - used), id);
    return *id ? name : NULL;
}

static bool try_checksum(struct rp_elf_file *file, const char *path, const char *checksum)
{
    char own[RP_BUILD_ID_SIZE];
    if (rp_elf_file_open(file, path, "") &&
        (!read_link(file->elf, STANDARD_LINK, own) || strcmp(own, checksum) != 0))
        rp_elf_file_close(file);
    return file->elf != NULL;
}

bool rp_debug_file_open_shared(struct rp_elf_file *file, const struct rp_debug_search *search,
                               Elf *debug, const char *debug_path)
{
    bool is_standard = rp_elf_section(debug, STANDARD_LINK);
    if (!is_standard && !rp_elf_section(debug, GNU_LINK))
        return true;
    char id[RP_BUILD_ID_SIZE], beside[PATH_MAX];
    const char *link = read_link(debug, is_standard ? STANDARD_LINK : GNU_LINK, id), *path;
    if (!link)
        return false;
    snprintf(beside, sizeof beside, "%.*s%s", *link == '/' ? 0 : rp_folder_length(debug_path),
             debug_path, link);
    struct candidate wanted = {id, .need = NEEDS_DWARF};
    if (!is_standard)
        return try_build_id(file, search, &wanted) || try_path(file, &wanted, "%s", beside) ||
               try_debuginfod(file, search, &wanted);
    size_t cursor = 0;
    link += rp_folder_length(link);
    for (path = beside; path; path = rp_debug_folders_next(search->folders, link, &cursor))
        if (try_checksum(file, path, id))
            return true;
    return false;
}
