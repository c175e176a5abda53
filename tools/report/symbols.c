#include "tools/report/symbols.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#define RUST_HASH_DIGITS 16
/* A crafted symbol can demangle to gigabytes. */
#define MAX_SIGNATURE_SIZE (16 * RP_KIB)

bool rp_symbol_is_rust(const char *symbol)
{
    if (strncmp(symbol, "_R", 2) == 0)
        return isupper((unsigned char)symbol[2]);
    for (const char *at = symbol; strncmp(symbol, "_ZN", 3) == 0 && (at = strstr(at, "17h")); at++)
        if (strspn(at + 3, "0123456789abcdef") == RUST_HASH_DIGITS &&
            at[3 + RUST_HASH_DIGITS] == 'E')
            return true;
    return false;
}

bool rp_symbol_is_cxx(const char *symbol)
{
    return strncmp(symbol, "_Z", 2) == 0 && !rp_symbol_is_rust(symbol);
}

bool rp_symbol_is_internal(const char *symbol)
{
    /* An L stands before a static function's own name, after those of its namespaces. */
    const char *at = symbol + strspn(symbol, "_ZNK");
    while (isdigit((unsigned char)*at)) {
        char *name;
        size_t length = strtoul(at, &name, 10);
        at = name + strnlen(name, length);
    }
    return *at == 'L' || strstr(symbol, "_GLOBAL__N_") || strstr(symbol, "$_");
}

const char *rp_symbol_unique_suffix(const char *symbol, size_t *length)
{
    static const char *const words[] = {".lto_priv.", ".__uniq."};
    for (size_t i = 0; i < RP_COUNT(words); i++) {
        const char *at = strstr(symbol, words[i]);
        if (at) {
            *length = strlen(words[i]) + strcspn(at + strlen(words[i]), ".");
            return at;
        }
    }
    *length = 0;
    return "";
}

struct signature {
    char text[MAX_SIGNATURE_SIZE];
    size_t size;
    jmp_buf when_full;
};

static void collect(const char *text, size_t size, void *context)
{
    struct signature *signature = context;
    if (size > sizeof signature->text - signature->size)
        longjmp(signature->when_full, 1);
    memcpy(signature->text + signature->size, text, size);
    signature->size += size;
}

static bool demangle(const char *symbol, struct signature *signature)
{
    signature->size = 0;
    if (setjmp(signature->when_full) != 0)
        return false;
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP, collect,
                                      signature);
}

void rp_symbol_append_signature(struct rp_buffer *out, const char *symbol)
{
    struct signature signature;
    char *bare = strndup(symbol, strcspn(symbol, ".@"));
    if (!bare)
        out->failed = true;
    else if (demangle(bare, &signature))
        rp_buffer_append(out, signature.text, signature.size);
    else
        rp_buffer_append(out, bare, strlen(bare));
    free(bare);
}

const char *rp_signature_parameters(const char *signature)
{
    const char *end = strrchr(signature, ')');
    size_t depth = 0;
    for (size_t at = end ? (size_t)(end - signature) + 1 : 0; at-- > 0;) {
        depth += signature[at] == ')';
        if (signature[at] == '(' && --depth == 0)
            return signature + at;
    }
    return "";
}
