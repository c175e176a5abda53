/*
 * damage PATH UUID: reads the file with each byte changed in turn, and cut to each length.
 * Prints how many reads succeeded and failed. It is built with sanitizers, and destroys the file.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "exporter/symbolizer/binary.h"

#define ZEROS_TO_DAMAGE 64 /* a longer run is padding */

static int outcomes[2];

static void read_once(const char *path, const char *uuid)
{
    struct rp_binary binary = {0};
    struct rp_module_record module = {.path = path, .build_id = uuid};
    bool is_read =
        rp_macho_read(&binary, &module, 0, &(struct rp_debug_search){.root = "/dev/null"});
    if (!is_read && binary.functions.count + binary.symbols.sized.count > 0)
        abort();
    outcomes[is_read]++;
    rp_binary_free(&binary);
}

int main(int count, char **words)
{
    static const unsigned char values[] = {0, 1, 0x7f, 0x80, 0xff};
    int fd = count == 3 ? open(words[1], O_RDWR) : -1;
    off_t size = 0;
    unsigned char byte;
    for (int zeros = 0; pread(fd, &byte, 1, size) == 1; size++) {
        zeros = byte ? 0 : zeros + 1;
        for (size_t i = 0; zeros < ZEROS_TO_DAMAGE && i < RP_COUNT(values); i++) {
            if (pwrite(fd, &values[i], 1, size) != 1)
                return 1;
            read_once(words[1], words[2]);
            if (pwrite(fd, &byte, 1, size) != 1)
                return 1;
        }
    }
    while (size-- > 0 && ftruncate(fd, size) == 0)
        read_once(words[1], words[2]);
    printf("%d %d\n", outcomes[true], outcomes[false]);
    return 0;
}
