#include "exporter/symbolizer/swift.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "exporter/regular_file.h"

#define LIBRARY "libswiftDemangle.so"
#define MAX_SIZE (4 * RP_KIB) /* of a symbol, and of its name */

static size_t (*demangle)(const char *symbol, char *name, size_t size);

/* A toolchain keeps it in the `lib` beside its `bin`, where the loader does not look. */
static void *load_beside_compiler(void)
{
    const char *folders = rp_system_variable("PATH");
    void *library = NULL;
    for (size_t length; !library && folders && *folders; folders += length + !!folders[length]) {
        char path[PATH_MAX + 32], real[PATH_MAX];
        length = strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/swift", (int)RP_MIN(length, PATH_MAX), folders);
        if (*folders != '/' || !realpath(path, real))
            continue;
        snprintf(path, sizeof path, "%.*s../lib/" LIBRARY, rp_folder_length(real), real);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (library || (library = load_beside_compiler()))
        demangle = dlsym(library, "swift_demangle_getSimplifiedDemangledName");
}

bool rp_symbol_is_swift(const char *symbol)
{
    return symbol[0] == '$' && symbol[1] != '\0' && strchr("sSe", symbol[1]);
}

bool rp_swift_demangle(struct rp_buffer *out, const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!rp_symbol_is_swift(symbol) || strlen(symbol) > MAX_SIZE)
        return false;
    pthread_once(&once, load);
    char name[MAX_SIZE] = "";
    size_t size = demangle ? demangle(symbol, name, sizeof name) : 0;
    if (size == 0 || size >= sizeof name)
        return false;
    rp_buffer_append(out, name, strnlen(name, size));
    return true;
}
