#include "tests/fuzz/support/harness.h"

#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

uint64_t fuzz_number(uint64_t *random)
{
    uint64_t choice = rp_random_next(random);
    uint64_t number = choice & 1 ? UINT64_MAX : rp_random_next(random);
    number >>= choice & 2 ? choice >> 58 : choice >> 63;
    return choice & 12 ? number : ~number;
}

size_t fuzz_mutate_text(uint8_t *data, size_t size, size_t max_size, uint64_t random)
{
    size_t start = rp_random_next(&random) % 4 || size == 0 ? size : rp_random_next(&random) % size;
    while (start < size && !isdigit(data[start]))
        start++;
    while (start < size && start > 0 && isdigit(data[start - 1]))
        start--;
    size_t end = start;
    while (end < size && isdigit(data[end]))
        end++;
    char text[24];
    size_t length = (size_t)snprintf(text, sizeof text, "%" PRId64, (int64_t)fuzz_number(&random));
    if (start == end || size + length > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, text, length);
    return size - (end - start) + length;
}

size_t fuzz_for_files(const char *pattern, void (*take)(struct rp_bytes))
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) {
        struct rp_buffer file = {0};
        REQUIRE(rp_file_read(found.gl_pathv[i], RP_MIB, &file, NULL) == 0);
        take(bytes_of(&file));
        rp_buffer_free(&file);
    }
    globfree(&found);
    return count;
}

struct rp_bytes bytes_of(const struct rp_buffer *buffer)
{
    REQUIRE(!buffer->failed);
    return (struct rp_bytes){buffer->data ? buffer->data : "", buffer->size};
}

bool bytes_equal(struct rp_bytes a, struct rp_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

struct rp_bytes bytes_copy(struct rp_bytes bytes)
{
    char *copy = malloc(RP_MAX(bytes.size, 1));
    REQUIRE(copy);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return (struct rp_bytes){copy, bytes.size};
}

struct rp_bytes bytes_take(struct rp_bytes *rest, size_t size)
{
    struct rp_bytes taken = {rest->data, RP_MIN(size, rest->size)};
    rest->data += taken.size;
    rest->size -= taken.size;
    return taken;
}

struct rp_bytes bytes_take_until(struct rp_bytes *rest, const char *separator)
{
    const char *end = memmem(rest->data, rest->size, separator, strlen(separator));
    struct rp_bytes taken = bytes_take(rest, end ? (size_t)(end - rest->data) : rest->size);
    bytes_take(rest, strlen(separator));
    return taken;
}

const char *fuzz_file(struct rp_bytes contents)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size);
    REQUIRE(ftruncate(fd, (off_t)contents.size) == 0);
    return path;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(fuzz_folder(), remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    static char path[PATH_MAX];
    if (!path[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(path, sizeof path, "%s/rumprof-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(path));
        atexit(remove_folder);
    }
    return path;
}

void require_refusal(int result, const struct rp_error *error)
{
    REQUIRE(result < 0 && result != -ENOMEM);
    REQUIRE(error->message[0]);
}

size_t fuzz_mutate_words(uint8_t *data, size_t size, size_t max_size, uint64_t random)
{
    uint8_t piece[16];
    uint64_t choice = rp_random_next(&random) % 16, number = fuzz_number(&random);
    if (size <= sizeof piece || choice == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    /* What describes the rest stands at the front. */
    size_t reach = choice % 3 == 0 ? RP_MIN(size, 512) : size;
    size_t at = rp_random_next(&random) % (reach - sizeof piece);
    memcpy(piece, data + at, sizeof piece);
    if (choice < 6)
        memcpy(data + at - at % 4, &number, choice % 2 ? 4 : 8);
    else
        memcpy(data + at, piece, LLVMFuzzerMutate(piece, sizeof piece, sizeof piece));
    return size;
}
