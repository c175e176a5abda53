/*
 * Remote flags: the signature's line, the rules as hosts pick them and as `rumprof flags sign`
 * renders them, and a file of public keys. Rules are read whether or not a signature holds.
 */
#include <string.h>

#include "base/crc32.h"
#include "flags/remote.h"
#include "tests/fuzz/support/flags.h"
#include "tools/cli/flags/rules_file.h"
#include "transport/signature.h"

static const struct rp_remote_target targets[] = {
    {0},
    {"shop", "prod", "2.5.1"},
    {"shop", "", "2.3.0"},
};

static struct rp_public_keys trusted;
static struct rp_buffer genuine; /* what those keys have signed */

static void trust(struct rp_bytes pem)
{
    REQUIRE(rp_public_keys_read(fuzz_file(pem), &trusted, NULL) == 0);
}

static void remember(struct rp_bytes document)
{
    struct rp_signature signature;
    REQUIRE(rp_signature_find(document.data, document.size, &signature, NULL) == 0);
    REQUIRE(rp_signature_verify(&signature, document.data, &trusted) == 0);
    rp_buffer_append(&genuine, document.data, signature.signed_size);
}

static void require_no_forgery(struct rp_bytes input)
{
    struct rp_signature signature;
    if (rp_signature_find(input.data, input.size, &signature, NULL) != 0)
        return;
    REQUIRE(signature.signed_size < input.size && signature.size <= sizeof signature.bytes);
    if (genuine.size == 0) {
        REQUIRE(fuzz_for_files("tests/compat/releases/0.1.0/stored/flags.pub", trust) == 1);
        REQUIRE(fuzz_for_files("tests/compat/releases/0.1.0/stored/signed.plist", remember) == 1);
    }
    /* Verifying takes a hundred times as long as all the rest. */
    if (rp_crc32(input.data, input.size) % 64 == 0 &&
        rp_signature_verify(&signature, input.data, &trusted) == 0)
        REQUIRE(
            bytes_equal((struct rp_bytes){input.data, signature.signed_size}, bytes_of(&genuine)));
}

static void read_keys(struct rp_bytes input)
{
    struct rp_public_keys keys = {0};
    struct rp_error error = {0};
    int result = rp_public_keys_read(fuzz_file(input), &keys, &error);
    if (result != 0)
        require_refusal(result, &error);
    REQUIRE((keys.count > 0) == (result == 0) && keys.count <= RP_MAX_PUBLIC_KEYS);
}

static void require_kill_switches(struct rp_bytes input, const struct rp_flag_layer *layer)
{
    struct rp_flag_layer top = {0};
    REQUIRE(rp_flag_plist_parse(input.data, input.size, "the input", &top, NULL, NULL) == 0);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (rp_flag_table[flag].type == RP_FLAG_BOOLEAN && top.is_set[flag] &&
            top.values[flag] == 0)
            REQUIRE(layer->is_set[flag] && layer->values[flag] == 0);
}

static void read_for(const struct rp_remote_target *target, struct rp_bytes input,
                     const struct rp_buffer *rendered)
{
    struct rp_flag_layer layer = {0}, signed_layer = {0};
    struct rp_error error = {0};
    if (rendered)
        REQUIRE(rp_remote_parse(rendered->data, rendered->size, "what is signed", target,
                                &signed_layer, NULL, NULL) == 0);
    int result =
        rp_remote_parse(input.data, input.size, "the input", target, &layer, &quiet_logger, &error);
    if (result != 0) {
        require_refusal(result, &error);
        REQUIRE(layer.version == 0);
        return;
    }
    REQUIRE(layer.version >= 1 && layer.version <= RP_REMOTE_MAX_VERSION);
    require_in_range(&layer);
    require_kill_switches(input, &layer);
    for (enum rp_flag flag = 0; rendered && flag < RP_FLAG_COUNT; flag++)
        REQUIRE(layers_agree(&layer, &signed_layer, flag));
}

void fuzz_one(struct rp_bytes input)
{
    if (memmem(input.data, input.size, "-----", 5))
        read_keys(input);
    require_no_forgery(input);
    struct rp_buffer rendered = {0};
    bool can_be_signed = rp_rules_render(fuzz_file(input), 1, &rendered, &quiet_logger);
    for (size_t i = 0; i < RP_COUNT(targets); i++)
        read_for(&targets[i], input, can_be_signed ? &rendered : NULL);
    rp_buffer_free(&rendered);
}

void fuzz_make_seeds(void)
{
    REQUIRE(fuzz_for_files(RELEASES "rules.plist", seed_in_each_form) > 0);
    REQUIRE(fuzz_for_files(RELEASES "signed.plist", fuzz_seed) > 0);
    REQUIRE(fuzz_for_files(RELEASES "flags.pub", fuzz_seed) > 0);
    seed_in_each_form(
        LITERAL("<plist><dict><key>version</key><integer>1</integer>"
                "<key>is_profiling_enabled</key><false/><key>rules</key><array><dict>"
                "<key>match</key><dict><key>env</key><string>*</string></dict>"
                "<key>is_profiling_enabled</key><true/></dict></array></dict></plist>"));
}
