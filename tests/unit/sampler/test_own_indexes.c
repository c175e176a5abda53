#include <unistd.h>

#include "sampler/linux/elf_image.h"
#include "sampler/linux/own_indexes.h"
#include "tests/unit/cmocka.h"

/* Whether the file at `path` gives rules for this function, as if no header were loaded. */
static __attribute__((noinline)) bool has_rules_from(const char *path)
{
    static struct rp_sites sites;
    static struct rp_own_indexes indexes;
    static uint32_t serial;
    struct rp_memory memory = {.task = getpid()};
    struct rp_elf_image image;
    assert_true(rp_elf_image_of_self(&image));
    struct rp_module module = {.record = {.bias = image.bias, .path = path}, .serial = ++serial};
    sites.memory = &memory;
    sites.index_finder = rp_own_indexes_start(&indexes, &memory);
    uint64_t start = (uint64_t)has_rules_from;
    const struct rp_site *site = rp_sites_find(&sites, &module, start + 1, false);
    assert_true(!site->has_cfi || site->cfi.function_start == start);
    bool is_indexed = indexes.count > 0;
    assert_int_equal(is_indexed, site->has_cfi);
    rp_own_indexes_free(&indexes);
    return is_indexed;
}

static void only_the_file_that_is_mapped_gives_rules(void **state)
{
    (void)state;
    assert_true(has_rules_from("/proc/self/exe"));
    assert_false(has_rules_from("/bin/sh"));
    assert_false(has_rules_from("/dev/null"));
    assert_false(has_rules_from("[vdso]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_file_that_is_mapped_gives_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
