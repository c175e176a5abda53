/*
 * many_libraries FOLDER COUNT: loads FOLDER/N.so, each an accuracy/plugin.c, and computes in each.
 * It prints how many bytes its other threads have read meanwhile.
 */
#include <dlfcn.h>

#include "host.h"

#define MAX_LIBRARIES 2000

typedef void entry_function(int rounds, void (*callback)(void));

static long bytes_read(const char *path)
{
    char line[64];
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtol(line + strlen("rchar:"), NULL, 10);
}

int main(int argc, char **argv)
{
    static entry_function *entries[MAX_LIBRARIES];
    arguments = argv + 1;
    CHECK(argc == 3 && number_argument(1) <= MAX_LIBRARIES);
    for (int i = 0; i < number_argument(1); i++) {
        char path[1024];
        snprintf(path, sizeof path, "%s/%d.so", arguments[0], i);
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library && (entries[i] = (entry_function *)dlsym(library, "plugin_entry")));
    }
    for (int i = 0; i < number_argument(1); i++)
        for (int64_t end_ns = read_clock(CLOCK_MONOTONIC) + 3 * MS;
             read_clock(CLOCK_MONOTONIC) < end_ns;)
            entries[i](1, NULL);
    printf("%ld\n", bytes_read("/proc/self/io") - bytes_read("/proc/thread-self/io"));
    return 0;
}
