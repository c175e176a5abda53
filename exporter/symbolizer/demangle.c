#include "exporter/symbolizer/demangle.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "exporter/symbolizer/rust_escapes.h"
#include "exporter/symbolizer/swift.h"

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
    static const char *const words[] = {"cold", "part",       "isra",   "constprop",   "lto_priv",
                                        "llvm", "localalias", "__uniq", "specialized", "__part"};
    for (bool first = true; *text == '.'; first = false) {
        size_t length = strcspn(++text, ".@");
        bool known = !first && length > 0 && strspn(text, "0123456789") == length;
        for (size_t i = 0; i < RP_COUNT(words) && !known; i++)
            known = strlen(words[i]) == length && strncmp(text, words[i], length) == 0;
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
    if (try_demangler(rust_demangle_callback, bare, out)) {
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
