/* Folded stacks, a .cpuprofile or gperftools' profile, through its importer and a filter. */
#include "tests/fuzz/support/profiles.h"
#include "tools/inputs/filter.h"
#include "tools/inputs/import.h"
#include "tools/inputs/sniff.h"

static void require_filtered(struct rp_profile *profile, size_t seed)
{
    static const char *const texts[RP_FILTER_KIND_COUNT] = {"JavaScript", "rumprof.wait:poll", "(",
                                                            "a"};
    struct rp_input_filter filter = {.hides_idle = seed % 2};
    for (enum rp_input_filter_kind kind = 0; kind < RP_FILTER_KIND_COUNT; kind++)
        if (seed >> (kind + 1) & 1)
            REQUIRE(rp_input_filter_add(&filter, kind, texts[kind], NULL) == 0);
    size_t count = profile->samples.count;
    REQUIRE(rp_input_filter_apply(&filter, &(struct rp_input){0}, profile, NULL) >= 0);
    REQUIRE(profile->samples.count <= count);
    struct rp_tally tally = {.by_line = true, .callee = "a"};
    REQUIRE(rp_tally_by_type(&tally, profile, 0) == 0);
    rp_tally_free(&tally);
    rp_input_filter_free(&filter);
}

void fuzz_one(struct rp_bytes input)
{
    REQUIRE(*rp_sniff_explain(input));
    const struct rp_importer *importer = rp_importer_find(input, RP_MAY_BE);
    if (!importer)
        return;
    struct rp_buffer pprof = {0};
    struct rp_profile profile = {0};
    struct rp_error error = {0};
    /* Without a time, no file that the input names is looked at. */
    int result = rp_import(importer, (struct rp_import_source){.bytes = input}, &pprof, &error);
    if (result == 0) {
        REQUIRE(rp_sniff(bytes_of(&pprof)) == RP_SNIFFED_PPROF);
        REQUIRE(rp_profile_parse(&profile, pprof.data, pprof.size, NULL) == 0);
        REQUIRE(importer != &rp_v8_importer || exact_sum(&profile, 0) == profile.duration_ns);
        require_filtered(&profile, input.size);
    } else {
        require_refusal(result, &error);
    }
    rp_profile_free(&profile);
    rp_buffer_free(&pprof);
}

void fuzz_make_seeds(void)
{
    fuzz_seed(LITERAL("# a comment\nmain;a\\x3bb;a 12\r\nmain; -3\n 5.0\n"));
    fuzz_seed(LITERAL("\xff\xfe"
                      "a\0;\0b\0 \0"
                      "1\0\n\0"));
    fuzz_seed(LITERAL("main;a 20000000\nmain 30000000"));
    fuzz_seed(LITERAL(
        "{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"},\"children\":[2,3]},"
        "{\"id\":2,\"callFrame\":{\"functionName\":\"(idle)\"}},"
        "{\"id\":3,\"callFrame\":{\"url\":\"file:///a%20b.js\",\"lineNumber\":4}},"
        "{\"id\":4,\"parent\":3,\"callFrame\":{\"functionName\":\"a\"}}],\"startTime\":10,"
        "\"endTime\":5000,\"samples\":[2,3,4,1],\"timeDeltas\":[100,1000,-20,1500.5]}"));
    static const uint32_t words[] = {0, 3, 0, 10000, 0, 7, 3, 0x1010, 0x1010, 0x5020, 0, 1, 0};
    struct rp_buffer seed = {0};
    rp_buffer_append(&seed, words, sizeof words);
    rp_buffer_printf(&seed, "1000-2000 r-xp 00001000 00:00 12 /absent/app\n"
                            "5000-6000 r-xp 00000000 00:00 0 [vdso]\n");
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
}
