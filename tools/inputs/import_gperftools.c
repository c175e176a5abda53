/*
 * gperftools' CPU profile. In words of the program's size and byte order, it has a header, a count,
 * a depth and the addresses of each stack, and an end mark. The text of /proc/PID/maps follows.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/posix.h"
#include "proto/sample_types.h"
#include "tools/inputs/http.h"
#include "tools/inputs/import.h"
#include "tools/inputs/namer.h"

enum { ZERO, LENGTH, VERSION, PERIOD_US, LANGUAGE, HEADER_WORDS };
#define HEADER_LENGTH 3
#define MAX_PERIOD_US (1000 * 1000 * 1000)

struct words {
    const uint8_t *bytes;
    size_t count, width;
    bool is_big_endian;
};

/* A line of the maps, with code. */
struct region {
    uint64_t start, limit, offset, inode, shift;
    struct rp_bytes path;
    uint32_t mapping; /* once it is in the profile */
};

struct reader {
    struct rp_profile *profile;
    const struct rp_import_source *source;
    struct words words;
    RP_ARRAY(struct region) regions;
    bool *is_here; /* by mapping: its path leads to the file that ran */
};

static uint64_t word_at(const struct words *words, size_t index)
{
    const uint8_t *bytes = words->bytes + index * words->width;
    uint64_t word = 0;
    for (size_t i = 0; i < words->width; i++)
        word = word << 8 | bytes[words->is_big_endian ? i : words->width - 1 - i];
    return word;
}

static bool find_words(struct rp_bytes bytes, struct words *words)
{
    for (int form = 0; form < 4; form++) {
        size_t width = form / 2 ? 4 : 8;
        *words = (struct words){(const uint8_t *)bytes.data, bytes.size / width, width, form % 2};
        if (words->count >= HEADER_WORDS && word_at(words, ZERO) == 0 &&
            word_at(words, LENGTH) == HEADER_LENGTH && word_at(words, VERSION) == 0 &&
            word_at(words, LANGUAGE) == 0)
            return true;
    }
    return false;
}

static enum rp_likelihood detect(struct rp_bytes start)
{
    return find_words(start, &(struct words){0}) ? RP_IS : RP_IS_NOT;
}

/* The index of the end mark, which is the stack 0 with a count of 0; or 0. */
static size_t find_end(const struct words *words)
{
    for (size_t at = HEADER_WORDS; words->count - at >= 2;) {
        uint64_t depth = word_at(words, at + 1);
        if (depth > words->count - at - 2)
            break;
        if (word_at(words, at) == 0 && depth == 1 && word_at(words, at + 2) == 0)
            return at;
        at += 2 + depth;
    }
    return 0;
}

static void read_region(struct reader *reader, struct rp_bytes line)
{
    char text[160] = "", permissions[5];
    memcpy(text, line.data, RP_MIN(line.size, sizeof text - 1));
    struct region region = {0};
    int path = 0;
    /* NOLINTNEXTLINE(cert-err34-c): a number that is too large only matches no address */
    if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &region.start,
               &region.limit, permissions, &region.offset, &region.inode, &path) != 5 ||
        !strchr(permissions, 'x') || region.limit <= region.start || (size_t)path == line.size)
        return;
    region.path = (struct rp_bytes){line.data + path, line.size - (size_t)path};
    reader->profile->failed |= !rp_array_push(&reader->regions, region);
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *key, const void *item)
{
    const struct region *region = item;
    uint64_t address = *(const uint64_t *)key;
    return (address >= region->limit) - (address < region->start);
}

/* There are no build ids. A new build may get its predecessor's inode, but is newer than this. */
static bool is_file_that_ran(const struct reader *reader, const char *path, uint64_t inode)
{
    struct stat status;
    return reader->source->modified_epoch_ns > 0 && stat(path, &status) == 0 &&
           status.st_ino == inode &&
           (int64_t)rp_modified_epoch_ns(&status) <= reader->source->modified_epoch_ns;
}

static void add_mapping(struct reader *reader, struct region *region)
{
    struct rp_profile *profile = reader->profile;
    struct rp_mapping mapping = {
        region->start, region->limit, region->offset,
        .filename = rp_profile_add_bytes(profile, region->path.data, region->path.size)};
    region->mapping = rp_profile_add_mapping(profile, mapping, &region->shift);
    const char *path = rp_profile_string(profile, mapping.filename);
    if (*path != '/')
        return;
    reader->is_here[region->mapping] = is_file_that_ran(reader, path, region->inode);
    if (!reader->is_here[region->mapping])
        rp_profile_add_comment(profile, RP_COMMENT_NOTE "%s" RP_NOTE_UNPROVEN_END, path);
}

static uint32_t add_location(struct reader *reader, uint64_t address)
{
    struct region *region = reader->regions.count
                                ? bsearch(&address, reader->regions.items, reader->regions.count,
                                          sizeof *region, compare_address)
                                : NULL;
    if (region && !region->mapping)
        add_mapping(reader, region);
    return rp_profile_add_location(reader->profile,
                                   (struct rp_location){address + (region ? region->shift : 0),
                                                        .mapping = region ? region->mapping : 0});
}

static int read_stacks(struct reader *reader, size_t end, struct rp_error *error)
{
    struct rp_profile *profile = reader->profile;
    const struct words *words = &reader->words;
    for (size_t at = HEADER_WORDS; at < end && !profile->failed;) {
        size_t leaf = at + 2, depth = word_at(words, at + 1);
        uint32_t stack = 0;
        /* Some unwinders give the leaf again, after the one from the signal's context. */
        for (size_t i = depth; i-- > 0;)
            if (i != 1 || word_at(words, leaf + 1) != word_at(words, leaf))
                stack = rp_profile_add_stack(profile, stack,
                                             add_location(reader, word_at(words, leaf + i)));
        int64_t cpu_ns;
        if (__builtin_mul_overflow(word_at(words, at), profile->period, &cpu_ns))
            return rp_fail(error, -EBADMSG, "a stack has an impossible count");
        rp_profile_accumulate(profile, stack, 0, &cpu_ns);
        at = leaf + depth;
    }
    return 0;
}

static int read_gperftools(struct rp_profile *profile, const struct rp_import_source *source,
                           struct rp_error *error)
{
    struct reader reader = {.profile = profile, .source = source};
    size_t end = find_words(source->bytes, &reader.words) ? find_end(&reader.words) : 0;
    if (end == 0)
        return rp_fail(error, -EBADMSG,
                       "it is cut short, as when the program still runs, or ended without calling "
                       "exit or ProfilerStop");
    uint64_t period_us = word_at(&reader.words, PERIOD_US);
    if (period_us == 0 || period_us > MAX_PERIOD_US)
        return rp_fail(error, -EBADMSG, "its period is impossible");
    if (rp_sample_type_add(profile, RP_SAMPLE_CPU) < 0)
        return -ENOMEM;
    profile->period_type = profile->types.items[0];
    profile->period = (int64_t)period_us * RP_US;
    size_t text = (end + 3) * reader.words.width;
    struct rp_bytes rest = {source->bytes.data + text, source->bytes.size - text};
    for (struct rp_bytes line; rp_http_take_line(&rest, &line);)
        read_region(&reader, line);
    if (!(reader.is_here = calloc(reader.regions.count + 1, sizeof(bool))))
        profile->failed = true;
    if (!profile->failed && reader.regions.count > 0) {
        qsort(reader.regions.items, reader.regions.count, sizeof(struct region), compare_regions);
        add_mapping(&reader, reader.regions.items); /* the executable, which must come first */
    }
    int result = profile->failed ? -ENOMEM : read_stacks(&reader, end, error);
    if (result == 0 && !profile->failed)
        result = rp_name_from_paths(profile, reader.is_here, error);
    free(reader.regions.items);
    free(reader.is_here);
    return result;
}

const struct rp_importer rp_gperftools_importer = {"gperftools' CPU profile", detect,
                                                   read_gperftools};
