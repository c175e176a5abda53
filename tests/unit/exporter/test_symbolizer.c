#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/file.h"
#include "exporter/perf_map.h"
#include "exporter/symbolizer/cache.h"
#include "exporter/symbolizer/demangle.h"
#include "exporter/symbolizer/elf_file.h"

#define NO_PROCESS 0

/* A copy of this test program, in a folder that is also the root for debug files. */
struct fixture {
    char folder[32], path[64], build_id[RP_BUILD_ID_SIZE];
    struct rp_module_record record;
    struct rp_symbolizer_cache cache;
    struct rp_profile profile;
};

static int set_up(void **state)
{
    static struct fixture fixture;
    fixture = (struct fixture){.folder = "/tmp/rumprof-names-XXXXXX"};
    assert_non_null(mkdtemp(fixture.folder));
    snprintf(fixture.path, sizeof fixture.path, "%s/app", fixture.folder);
    struct rp_buffer bytes = {0};
    assert_int_equal(rp_file_read("/proc/self/exe", 64 * RP_MIB, &bytes, NULL), 0);
    assert_int_equal(rp_file_replace(fixture.path, bytes.data, bytes.size, 0600, NULL), 0);
    rp_buffer_free(&bytes);
    struct rp_elf_file file = {0};
    assert_true(rp_elf_file_open(&file, fixture.path, ""));
    assert_true(rp_elf_build_id(file.elf, fixture.build_id));
    rp_elf_file_close(&file);
    fixture.record = (struct rp_module_record){.path = fixture.path, .build_id = fixture.build_id};
    fixture.cache =
        (struct rp_symbolizer_cache){{.root = fixture.folder}, .max_memory = 64 * RP_MIB};
    *state = &fixture;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    rp_symbolizer_cache_close(&fixture->cache);
    rp_profile_free(&fixture->profile);
    return nftw(fixture->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* What one window's export would say of a function's first instruction. */
static struct rp_function describe(struct fixture *fixture, uint64_t process_id, const void *code)
{
    Dl_info where;
    assert_true(dladdr(code, &where));
    uint64_t address = (uintptr_t)code - (uintptr_t)where.dli_fbase;
    struct rp_line lines[RP_MAX_INLINE_DEPTH];
    struct rp_symbolizer *module =
        rp_symbolizer_cache_get(&fixture->cache, &fixture->record, process_id);
    struct rp_symbolizer_query query = {&fixture->record, process_id, "app", address, address};
    uint32_t count = rp_symbolizer_describe(module, &query, &fixture->profile, lines);
    rp_symbolizer_cache_trim(&fixture->cache);
    return count ? rp_profile_function(&fixture->profile, lines[count - 1].function)
                 : (struct rp_function){0};
}

static const char *name_set_up(struct fixture *fixture, uint64_t process_id)
{
    uint32_t name = describe(fixture, process_id, (void *)set_up).name;
    return name ? rp_profile_string(&fixture->profile, name) : "no name";
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void finds_its_file_anew_in_a_later_window(void **state)
{
    struct fixture *fixture = *state;
    int before = count_descriptors();
    assert_int_not_equal(describe(fixture, NO_PROCESS, (void *)set_up).start_line, 0);
    assert_int_equal(count_descriptors(), before);
    unlink(fixture->path);
    assert_int_not_equal(describe(fixture, NO_PROCESS, (void *)set_up).start_line, 0);
    assert_null(rp_profile_comment(&fixture->profile, 0));

    struct rp_function bare = describe(fixture, NO_PROCESS, (void *)tear_down);
    assert_string_equal(rp_profile_string(&fixture->profile, bare.name), "tear_down");
    assert_int_equal(bare.start_line, 0);
    assert_non_null(
        strstr(rp_profile_comment(&fixture->profile, 0), "app could no longer be read"));
    assert_int_not_equal(describe(fixture, (uint64_t)getpid(), (void *)tear_down).start_line, 0);
}

static void trusts_only_the_file_that_ran(void **state)
{
    struct fixture *fixture = *state;
    fixture->record.build_id = "0123";
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "no name");

    struct stat status;
    assert_int_equal(stat(fixture->path, &status), 0);
    fixture->record.build_id = "";
    fixture->record.file_size = (uint64_t)status.st_size;
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "no name");
    fixture->record.file_modified_epoch_ns =
        (uint64_t)(status.st_mtim.tv_sec * RP_SECOND + status.st_mtim.tv_nsec);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "set_up");
}

static void passes_a_fifo_and_reaches_a_deleted_file(void **state)
{
    struct fixture *fixture = *state;
    unlink(fixture->path);
    assert_int_equal(mkfifo(fixture->path, 0600), 0);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "no name");
    assert_string_equal(name_set_up(fixture, (uint64_t)getpid()), "set_up");
}

static void finds_a_debug_file_by_build_id(void **state)
{
    struct fixture *fixture = *state;
    char folder[64], path[256];
    snprintf(folder, sizeof folder, "%s/.build-id/%.2s", fixture->folder, fixture->build_id);
    snprintf(path, sizeof path, "%s/%s.debug", folder, fixture->build_id + 2);
    assert_int_equal(rp_file_make_folders(folder, 0700, NULL), 0);
    assert_int_equal(rename(fixture->path, path), 0);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "set_up");
}

/* Answers one request with this program. */
static void *serve_once(void *listener)
{
    int client = accept(*(int *)listener, NULL, NULL);
    char request[4096];
    struct rp_buffer body = {0};
    if (client >= 0 && read(client, request, sizeof request) > 0 &&
        rp_file_read("/proc/self/exe", 64 * RP_MIB, &body, NULL) == 0) {
        dprintf(client, "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n", body.size);
        rp_file_write_all(client, body.data, body.size);
    }
    rp_buffer_free(&body);
    close(client);
    return NULL;
}

static void asks_debuginfod_only_on_request(void **state)
{
    struct fixture *fixture = *state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    static int listener;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("DEBUGINFOD_URLS", url, 1);
    setenv("DEBUGINFOD_CACHE_PATH", fixture->folder, 1);
    setenv("no_proxy", "*", 1);
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, serve_once, &listener), 0);

    unlink(fixture->path);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "no name");
    fixture->cache.search.debuginfod = true;
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "set_up");
    pthread_join(server, NULL);
    close(listener);
}

static void names_a_stub_after_its_target(void **state)
{
    struct fixture *fixture = *state;
    struct rp_elf_file file = {0};
    assert_true(rp_elf_file_open(&file, fixture->path, ""));
    struct rp_binary binary = {0};
    assert_true(rp_elf_read(&binary, &fixture->record, NO_PROCESS, &fixture->cache.search));
    Elf_Scn *stubs = rp_elf_section(file.elf, ".plt.sec");
    GElf_Shdr header = {0};
    assert_non_null(gelf_getshdr(stubs ? stubs : rp_elf_section(file.elf, ".plt"), &header));
    size_t bytes = 0;
    for (uint64_t at = header.sh_addr; at < header.sh_addr + header.sh_size; at++) {
        const struct rp_range *symbol = rp_symbols_find(&binary.symbols, at, at);
        struct rp_buffer name = {0};
        if (symbol)
            rp_symbols_append_name(&binary.symbols, symbol, NULL, &name);
        bytes += name.data && strcmp(name.data, "mkdtemp@plt") == 0;
        rp_buffer_free(&name);
    }
    assert_int_equal(bytes, 16);
    rp_binary_free(&binary);
    rp_elf_file_close(&file);
}

static void keeps_modules_within_the_bound(void **state)
{
    struct fixture *fixture = *state;
    assert_non_null(rp_symbolizer_cache_get(&fixture->cache, &fixture->record, NO_PROCESS));
    assert_int_equal(truncate(fixture->path, 0), 0);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "set_up");
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "set_up");
    fixture->cache.max_memory = 1;
    rp_symbolizer_cache_trim(&fixture->cache);
    assert_string_equal(name_set_up(fixture, NO_PROCESS), "no name");
}

static void demangles(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"parse.part.0.cold", "parse"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"_ZN2ui4View4drawEi.isra.0", "ui::View::draw"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN3app4workIiEEvT_", "app::work<int>"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_ZN3cut", "_ZN3cut"},
        {"main.part", "main.part"},
        {"_RNvCs1FG234_4blas6DGEMM_", "blas::DGEMM_"},
        {"_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE", "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE"},
        {"_ZN4shop13gr$uf6$$udf$e15_$u8a08$$u7b97$17h3f1c9a7be2d04856E", "shop::größe::計算"},
        {"_ZN48_$LT$$u1d465$..Gr$uf6$$LT$T$GT$$u20$as$u20$A$GT$1f17h3f1c9a7be2d04856E",
         "<𝑥::Grö<T> as A>::f"},
        {"_RNvCs1234_4shopu9gre_6ka8i", "shop::größe"},
    };
    for (size_t i = 0; i < RP_COUNT(cases); i++) {
        struct rp_buffer name = {0};
        rp_demangle(&name, cases[i][0]);
        assert_string_equal(name.data, cases[i][1]);
        rp_buffer_free(&name);
    }
}

static void expect_name(struct rp_buffer *symbol, const char *expected)
{
    struct rp_buffer name = {0};
    rp_demangle(&name, symbol->data);
    assert_string_equal(name.data, expected);
    rp_buffer_free(&name);
    rp_buffer_free(symbol);
}

static void demangles_whatever_the_length_of_the_parameters(void **state)
{
    (void)state;
    struct rp_buffer symbol = {0};
    rp_buffer_printf(&symbol, "_ZN2ui4drawE");
    for (int i = 0; i < 500; i++)
        rp_buffer_printf(&symbol, "4View");
    expect_name(&symbol, "ui::draw");
}

/* f<P<int, int>, P<that, that>, ...>, where each argument is twice as long as the one before. */
static void keeps_a_symbol_whose_name_would_fill_the_memory(void **state)
{
    (void)state;
    struct rp_buffer symbol = {0};
    rp_buffer_printf(&symbol, "_Z1fI1PIiiE");
    for (const char *last = "123456789ABCDEFGHIJ"; *last; last++)
        rp_buffer_printf(&symbol, "S0_IS%c_S%c_E", *last, *last);
    rp_buffer_printf(&symbol, "Evv");
    expect_name(&symbol, symbol.data);
}

static void reads_a_perf_map(void **state)
{
    (void)state;
    static const char lines[] =
        "\xef\xbb\xbf"
        "1000 100 JS:*old a.js\r\nnonsense\n\n0x1080 0x10 newer\n2000 8 last";
    static const uint64_t addresses[] = {0x2007, 0x1000, 0x1080, 0x1100, 0x1000, 0xfff};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    assert_int_equal(rp_file_replace(path, lines, strlen(lines), 0600, NULL), 0);
    struct rp_perf_map map = {0};
    for (size_t i = 0; i < RP_COUNT(addresses); i++)
        rp_perf_map_want(&map, addresses[i]);
    rp_perf_map_read(&map, (uint64_t)getpid(), NULL);
    unlink(path);
    assert_string_equal(rp_perf_map_find(&map, 0x1000), "JS:*old a.js");
    assert_string_equal(rp_perf_map_find(&map, 0x1080), "newer");
    assert_string_equal(rp_perf_map_find(&map, 0x2007), "last");
    assert_null(rp_perf_map_find(&map, 0x1100));
    assert_null(rp_perf_map_find(&map, 0xfff));
    rp_perf_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(trusts_only_the_file_that_ran, set_up, tear_down),
        cmocka_unit_test_setup_teardown(passes_a_fifo_and_reaches_a_deleted_file, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(finds_a_debug_file_by_build_id, set_up, tear_down),
        cmocka_unit_test_setup_teardown(finds_its_file_anew_in_a_later_window, set_up, tear_down),
        cmocka_unit_test_setup_teardown(keeps_modules_within_the_bound, set_up, tear_down),
        cmocka_unit_test_setup_teardown(asks_debuginfod_only_on_request, set_up, tear_down),
        cmocka_unit_test_setup_teardown(names_a_stub_after_its_target, set_up, tear_down),
        cmocka_unit_test(demangles),
        cmocka_unit_test(demangles_whatever_the_length_of_the_parameters),
        cmocka_unit_test(keeps_a_symbol_whose_name_would_fill_the_memory),
        cmocka_unit_test(reads_a_perf_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
