/* An ELF file with its symbols and DWARF, through the symbolizer. */
#include <string.h>
#include <sys/stat.h>

#include "exporter/symbolizer/symbolizer.h"
#include "tests/fuzz/support/harness.h"

#define MAX_CODE_SIZE 256

/* Returns how many frames the deepest address has. */
static uint32_t describe_code(struct rp_symbolizer *symbolizer, struct rp_symbolizer_query query,
                              struct rp_profile *profile)
{
    const rp_ranges *code = &rp_symbolizer_binary(symbolizer)->symbols.sized;
    uint64_t start = code->count > 0 ? code->items[0].start : 0;
    uint32_t deepest = 0;
    for (uint64_t offset = 0; offset < MAX_CODE_SIZE; offset += 3) {
        struct rp_line lines[RP_MAX_INLINE_DEPTH];
        query.address = start + offset;
        uint32_t count = rp_symbolizer_describe(symbolizer, &query, profile, lines);
        REQUIRE(!profile->failed && count <= RP_MAX_INLINE_DEPTH);
        for (uint32_t i = 0; i < count; i++)
            REQUIRE(rp_profile_function(profile, lines[i].function).name != 0);
        deepest = RP_MAX(deepest, count);
        /* The end of a window changes nothing. */
        if (offset % 64 == 0)
            rp_symbolizer_rest(symbolizer);
    }
    return deepest;
}

static uint32_t read_file(struct rp_bytes input)
{
    struct rp_debug_search search = {.root = "/dev/null"};
    struct rp_module_record record = {.path = fuzz_file(input), .build_id = ""};
    struct stat status;
    REQUIRE(stat(record.path, &status) == 0);
    record.file_size = input.size;
    record.file_modified_epoch_ns = rp_modified_epoch_ns(&status);
    struct rp_symbolizer *symbolizer = rp_symbolizer_open(&record, 0, &search);
    REQUIRE(symbolizer);
    struct rp_profile profile = {0};
    uint32_t deepest = describe_code(
        symbolizer, (struct rp_symbolizer_query){&record, .shown_path = ""}, &profile);
    rp_profile_free(&profile);
    rp_symbolizer_close(symbolizer);
    return deepest;
}

void fuzz_one(struct rp_bytes input)
{
    read_file(input);
}

static void seed_from_library(struct rp_bytes library)
{
    REQUIRE(read_file(library) == 3);
    fuzz_seed(library);
}

void fuzz_make_seeds(void)
{
    REQUIRE(fuzz_for_files(SUBJECT_FOLDER "/inlined-*.so", seed_from_library) == 4);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return fuzz_mutate_words(data, size, max_size, seed);
}
