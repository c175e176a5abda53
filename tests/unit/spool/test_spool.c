#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spool/files.h"
#include "spool/format/entry.h"
#include "spool/run_lock.h"
#include "tests/unit/spool/temporary_spool.h"
#include "transport/sha256.h"

/* The checksum is Python's hashlib.sha256 of all that precedes it. */
static const char golden[] = "RPOUTBOX\1\0\0\0"
                             "\1\0\0\0\x20\0\0\0"
                             "0123456789abcdef0123456789abcdef"
                             "\2\0\0\0\2\0\0\0{}"
                             "\3\0\0\0\3\0\0\0p\0f"
                             "\x08\xb4\x82\x73\xa3\x73\x0a\x94\xec\xfb\x95\x93\x75\xca\x54\xc5"
                             "\x8c\x0d\x9e\x15\xb8\x80\xda\xc2\x3d\xe5\xd4\xce\xb5\x9d\x7f\x73";
#define GOLDEN_SIZE (sizeof golden - 1)

static int decode(const char *bytes, size_t size)
{
    struct rp_entry entry;
    return rp_entry_decode((struct rp_bytes){bytes, size}, "it", rp_sha256, &entry, NULL);
}

static void an_entry_has_the_documented_bytes(void **state)
{
    (void)state;
    struct rp_entry entry;
    assert_int_equal(
        rp_entry_decode((struct rp_bytes){golden, GOLDEN_SIZE}, "it", rp_sha256, &entry, NULL), 0);
    assert_memory_equal(entry.event.data, "{}", 2);
    assert_memory_equal(entry.pprof.data, "p\0f", 3);
    struct rp_buffer file = {0};
    rp_entry_encode(&entry, rp_sha256, &file);
    assert_int_equal(file.size, GOLDEN_SIZE);
    assert_memory_equal(file.data, golden, GOLDEN_SIZE);
    rp_buffer_free(&file);
}

static void every_cut_and_every_flipped_bit_is_noticed(void **state)
{
    (void)state;
    for (size_t size = 0; size < GOLDEN_SIZE; size++)
        assert_int_equal(decode(golden, size), -EBADMSG);
    for (size_t bit = 0; bit < 8 * GOLDEN_SIZE; bit++) {
        char copy[GOLDEN_SIZE];
        memcpy(copy, golden, sizeof copy);
        copy[bit / 8] = (char)(copy[bit / 8] ^ 1 << bit % 8);
        bool raises_version = bit > 64 && bit < 96;
        assert_int_equal(decode(copy, sizeof copy), raises_version ? -ENOTSUP : -EBADMSG);
    }
}

static int decode_with_section(const char section[9])
{
    char file[GOLDEN_SIZE + 9];
    size_t body = GOLDEN_SIZE - RP_DIGEST_SIZE;
    memcpy(file, golden, body);
    memcpy(file + body, section, 9);
    rp_sha256(file, body + 9, (uint8_t *)file + body + 9);
    return decode(file, sizeof file);
}

static void an_unknown_section_is_skipped_if_it_fits(void **state)
{
    (void)state;
    assert_int_equal(decode_with_section("\x63\0\0\0\1\0\0\0x"), 0);
    assert_int_equal(decode_with_section("\x63\0\0\0\2\0\0\0x"), -EBADMSG);
}

static void a_spool_is_private_or_refused(void **state)
{
    (void)state;
    struct stat status;
    struct rp_error error;
    assert_int_equal(rp_spool_prepare(spool_path("a/b"), &error), 0);
    assert_int_equal(stat(spool_path("a/b/outbox"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(chmod(spool_path("a/b/windows"), 0702), 0);
    assert_int_equal(rp_spool_prepare(spool_path("a/b"), &error), -EPERM);
    assert_non_null(strstr(error.message, "other users can write"));
    spool_write("file", "", 0);
    assert_int_equal(rp_spool_prepare(spool_path("file"), &error), -ENOTDIR);
}

static void a_file_has_one_claimant_at_a_time(void **state)
{
    (void)state;
    spool_write("file", "", 0);
    int claim = rp_spool_claim(spool_path("file"), RP_CLAIM_FILE, NULL);
    assert_true(claim >= 0);
    assert_int_equal(rp_spool_claim(spool_path("file"), RP_CLAIM_FILE, NULL), -EWOULDBLOCK);
    int inherited = dup(claim);
    rp_spool_release(claim);
    claim = rp_spool_claim(spool_path("file"), RP_CLAIM_FILE, NULL);
    assert_true(claim >= 0);
    rp_spool_release(claim);
    close(inherited);
}

static void setting_aside_replaces_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        spool_write("file", "", 0);
        assert_int_equal(rp_spool_set_aside(spool_path("."), spool_path("file"), "", NULL, NULL),
                         0);
    }
    assert_int_equal(spool_count("aside"), 2);
}

static void a_run_is_reserved_while_it_lives(void **state)
{
    (void)state;
    int lock = rp_run_lock_take(spool_path("."), "run-1", NULL);
    assert_true(rp_run_lock_is_held(spool_path("."), "run-1"));
    assert_false(rp_run_lock_is_held(spool_path("."), "../runs/run-1"));
    close(lock);
    assert_false(rp_run_lock_is_held(spool_path("."), "run-1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_has_the_documented_bytes),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_noticed),
        cmocka_unit_test(an_unknown_section_is_skipped_if_it_fits),
        spool_test(a_spool_is_private_or_refused),
        spool_test(a_file_has_one_claimant_at_a_time),
        spool_test(setting_aside_replaces_nothing),
        spool_test(a_run_is_reserved_while_it_lives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
