/* The files that name code and that no library reads for us: a perf map, and a Mach-O file. */
#include <ctype.h>
#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "exporter/perf_map.h"
#include "exporter/symbolizer/binary.h"
#include "tests/fuzz/support/macho.h"

#define MAX_LINE 4095
#define BLANKS " \t"

static const uint64_t addresses[] = {0x1010, 0, 0x1000, 0x10ff, 0x1010, 0x7f0012345678, UINT64_MAX};
static const char *input_path;

/* A perf map's path is fixed, and no test may write there. */
STAND_IN(int, rp_open_regular_file, const char *path, struct stat *status)
{
    (void)path;
    int fd = open(input_path, O_RDONLY);
    REQUIRE(fstat(fd, status) == 0);
    return fd;
}

static bool take_hex(const char **text, uint64_t *number)
{
    const char *at = *text + strspn(*text, BLANKS);
    if (at[0] == '0' && tolower(at[1]) == 'x')
        at += 2;
    bool fits = isxdigit((uint8_t)*at);
    for (*number = 0; isxdigit((uint8_t)*at); at++) {
        fits &= *number >> 60 == 0;
        *number = *number << 4 | (uint64_t)(*at <= '9' ? *at - '0' : tolower(*at) - 'a' + 10);
    }
    *text = at;
    return fits && *at && strchr(BLANKS, *at);
}

/* The slow and plain reading: the last line of the form START SIZE NAME that covers it. */
static void find_name(struct rp_bytes map, uint64_t address, char name[MAX_LINE + 1])
{
    name[0] = '\0';
    while (map.size > 0) {
        struct rp_bytes line = bytes_take_until(&map, "\n");
        char *copy = strndup(line.data, RP_MIN(line.size, MAX_LINE));
        REQUIRE(copy);
        const char *text = copy + (strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        for (size_t end = strlen(copy); end > 0 && strchr(BLANKS "\r", copy[end - 1]);)
            copy[--end] = '\0';
        uint64_t start, size;
        if (take_hex(&text, &start) && take_hex(&text, &size) && address >= start &&
            address - start < size)
            snprintf(name, MAX_LINE + 1, "%s", text + strspn(text, BLANKS));
        free(copy);
    }
}

static void read_perf_map(struct rp_bytes input)
{
    struct rp_perf_map map = {0};
    for (size_t i = 0; i < RP_COUNT(addresses); i++)
        rp_perf_map_want(&map, addresses[i]);
    rp_perf_map_read(&map, 1, NULL);
    REQUIRE(!map.failed);
    for (size_t i = 0; i < RP_COUNT(addresses); i++) {
        char expected[MAX_LINE + 1];
        find_name(input, addresses[i], expected);
        const char *name = rp_perf_map_find(&map, addresses[i]);
        REQUIRE(strcmp(name ? name : "", expected) == 0);
    }
    rp_perf_map_free(&map);
}

/* Returns how many functions have names. */
static size_t read_macho(void)
{
    struct rp_binary binary = {0};
    struct rp_module_record module = {.path = input_path, .build_id = EXAMPLE_MACHO_UUID};
    bool is_read =
        rp_macho_read(&binary, &module, 0, &(struct rp_debug_search){.root = "/dev/null"});
    struct rp_symbols symbols = binary.symbols;
    struct rp_buffer name = {0};
    rp_ranges functions = binary.functions;
    REQUIRE(!symbols.names.failed && (is_read || functions.count + symbols.sized.count == 0));
    size_t named = 0;
    for (size_t i = 0; i < functions.count; i++) {
        uint64_t start = functions.items[i].start, last = functions.items[i].end - 1;
        const struct rp_range *found = rp_ranges_find(&functions, last);
        REQUIRE(start <= last && found && found->start <= last && last < found->end);
        const struct rp_range *symbol = rp_symbols_find(&symbols, last, start);
        name.size = 0;
        if (symbol)
            rp_symbols_append_name(&symbols, symbol, NULL, &name);
        named += name.size > 0 && name.size < symbols.names.size;
    }
    rp_buffer_free(&name);
    rp_binary_free(&binary);
    return named;
}

void fuzz_one(struct rp_bytes input)
{
    input_path = fuzz_file(input);
    read_perf_map(input);
    read_macho();
}

void fuzz_make_seeds(void)
{
    fuzz_seed(LITERAL("1000 100 LazyCompile:*main app.js:1\n0x1008 0x10 inner \r\n"
                      "\xef\xbb\xbf"
                      "7f0012345000\t1000\tInterpreter"));
    struct rp_bytes thin = example_macho();
    input_path = fuzz_file(thin);
    REQUIRE(read_macho() == 2);
    fuzz_seed(thin);
    const uint32_t header[] = {0xcafebabe, 1, 0, 0, 28, (uint32_t)thin.size, 0};
    struct rp_buffer fat = {0};
    for (size_t i = 0; i < RP_COUNT(header); i++)
        rp_buffer_append(&fat, &(uint32_t){htobe32(header[i])}, sizeof *header);
    rp_buffer_append(&fat, thin.data, thin.size);
    fuzz_seed(bytes_of(&fat));
    rp_buffer_free(&fat);
}
