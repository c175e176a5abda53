#include "exporter/symbolizer/demangle.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "exporter/symbolizer/rust_escapes.h"
#include "exporter/symbolizer/swift.h"

#define DIGITS "0123456789"
#define STUB_SUFFIX "@plt"
/* libiberty refuses a longer C++ symbol, to spare the stack, though it never reads the parameters.
 */
#define MAX_CXX_LENGTH (DEMANGLE_RECURSION_LIMIT / 2)
/* Each back reference in a symbol can double its name, and libiberty sets no limit. */
#define MAX_NAME_SIZE (16 * RP_KIB)

struct output {
    struct rp_buffer *text;
    size_t start;
    jmp_buf too_long;
};

/* True when the text is nothing but such suffixes, and their numbers. */
static bool is_compiler_suffix(const char *text)
{
    /* All but the first two have a number after them, unlike a Go function of that name. */
    static const char *const words[] = {"cold",        "localalias", "part", "isra",
                                        "constprop",   "lto_priv",   "llvm", "__uniq",
                                        "specialized", "__part"};
    for (bool first = true; *text == '.'; first = false) {
        size_t length = strcspn(++text, ".@");
        bool known = !first && length > 0 && strspn(text, DIGITS) == length;
        for (size_t i = 0; i < RP_COUNT(words) && !known; i++)
            known = strlen(words[i]) == length && strncmp(text, words[i], length) == 0 &&
                    (i < 2 || (text[length] == '.' && strspn(text + length + 1, DIGITS) > 0));
        if (!known)
            return false;
        text += length;
    }
    return *text == '\0' || strcmp(text, STUB_SUFFIX) == 0;
}

static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;
    rp_buffer_append(output->text, text, size);
    if (output->text->failed || output->text->size - output->start > MAX_NAME_SIZE)
        longjmp(output->too_long, 1);
}

/* A demangler may give up half-way. */
static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
                          const char *symbol, struct rp_buffer *out)
{
    struct output output = {.text = out, .start = out->size};
    if (setjmp(output.too_long) == 0) {
        if (demangler(symbol, DMGL_ANSI, append, &output))
            return true;
    }
    out->size = output.start;
    return false;
}

/*
 * After FG or DG stands a count of lifetimes in base 62, and libiberty loops that often. The same
 * letters occur in names and hashes. With the G changed, only such a symbol can still be read.
 */
static bool has_huge_count(const char *symbol, struct rp_buffer *out)
{
    static const char base62[] = DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct rp_buffer probe = {0}, ignored = {0};
    for (size_t at = 2; strncmp(symbol, "_R", 2) == 0 && symbol[at] && !probe.failed; at++) {
        size_t digits =
            symbol[at] == 'G' && strchr("FD", symbol[at - 1]) ? strspn(symbol + at + 1, base62) : 0;
        if (digits > 2 && !probe.data)
            rp_buffer_printf(&probe, "%s", symbol);
        if (digits > 2 && probe.data)
            probe.data[at] = 'H';
    }
    bool is_huge = probe.failed ||
                   (probe.data && !try_demangler(rust_demangle_callback, probe.data, &ignored));
    out->failed |= probe.failed || ignored.failed;
    rp_buffer_free(&probe);
    rp_buffer_free(&ignored);
    return is_huge;
}

void rp_demangle(struct rp_buffer *out, const char *symbol)
{
    size_t length = *symbol ? 1 : 0;
    while (!is_compiler_suffix(symbol + length))
        length++;
    char *bare = strndup(symbol, length);
    if (!bare) {
        out->failed = true;
        return;
    }
    /* Rust first: its older symbols are valid C++ ones too. */
    size_t start = out->size;
    if (!has_huge_count(bare, out) && try_demangler(rust_demangle_callback, bare, out)) {
        rp_rust_finish_escapes(out, start);
    } else if (!rp_swift_demangle(out, bare)) {
        bare[RP_MIN(length, MAX_CXX_LENGTH)] = '\0';
        if (!try_demangler(cplus_demangle_v3_callback, bare, out))
            rp_buffer_append(out, symbol, length);
    }
    if (strstr(symbol + length, STUB_SUFFIX))
        rp_buffer_append(out, STUB_SUFFIX, strlen(STUB_SUFFIX));
    free(bare);
}
