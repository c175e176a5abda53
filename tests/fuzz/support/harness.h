/* What a harness defines, and what it may call. docs/internals/fuzzing.md says how harnesses are
 * run. */
#ifndef RP_TESTS_FUZZ_SUPPORT_HARNESS_H
#define RP_TESTS_FUZZ_SUPPORT_HARNESS_H

#include "spool/format/entry.h"

/* Each harness defines these. The input has a block of its own, with nothing after it. */
void fuzz_one(struct rp_bytes input);
void fuzz_make_seeds(void);

/*
 * libFuzzer's. The driver has a mutator for text, which a harness may replace with its own. A
 * replay has neither, and calls neither.
 */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Of any width, and often at the edge of one. */
uint64_t fuzz_number(uint64_t *random);

/* Mutates as libFuzzer does, but now and then replaces a decimal number with such a one. */
size_t fuzz_mutate_text(uint8_t *data, size_t size, size_t max_size, uint64_t random);

/* For an input of binary fields. It mostly keeps the size, since bytes that move break offsets. */
size_t fuzz_mutate_words(uint8_t *data, size_t size, size_t max_size, uint64_t random);

/* The driver takes a seed, which it does not keep. */
void fuzz_seed(struct rp_bytes seed);

#define RELEASES "tests/compat/releases/*/stored/"

/* Hands over each file that fits the pattern, from the repository's root. Returns how many. */
size_t fuzz_for_files(const char *pattern, void (*take)(struct rp_bytes));

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Takes the place of a function of the product. rules.mk finds it at the start of a line. */
#define STAND_IN(type, name, ...)                                                                  \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

#define LITERAL(text) ((struct rp_bytes){text, sizeof(text) - 1})
struct rp_bytes bytes_of(const struct rp_buffer *buffer);
bool bytes_equal(struct rp_bytes a, struct rp_bytes b);

/* A copy past whose end a sanitizer lets nothing read. Free its data. */
struct rp_bytes bytes_copy(struct rp_bytes bytes);

/* Take from the front of `rest`: at most `size` bytes, or all before the first `separator`. */
struct rp_bytes bytes_take(struct rp_bytes *rest, size_t size);
struct rp_bytes bytes_take_until(struct rp_bytes *rest, const char *separator);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(struct rp_bytes contents);

/* A temporary folder, which goes when the process exits. */
const char *fuzz_folder(void);

/* A call failed for its input's sake, and said why. */
void require_refusal(int result, const struct rp_error *error);

#endif
