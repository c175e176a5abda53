#include "tools/inputs/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/posix.h"
#include "tools/inputs/compression.h"
#include "tools/inputs/import.h"
#include "tools/inputs/sniff.h"
#include "transport/sha256.h"

#define READ_SIZE (256 * RP_KIB)

static struct rp_bytes contents_of(const struct rp_buffer *buffer)
{
    return (struct rp_bytes){buffer->data, buffer->size};
}

static int read_entry(struct rp_input *input, struct rp_bytes bytes, struct rp_error *error)
{
    input->kind = RP_INPUT_ENTRY;
    struct rp_wire_event wire;
    int result = rp_entry_decode(bytes, "the outbox entry", rp_sha256, &input->entry, error);
    if (result == 0)
        result = rp_event_translate(input->entry.event, RP_PROTOCOL_DATADOG, &wire, error);
    if (result != 0)
        return result;
    input->translated = wire;
    input->event = (struct rp_bytes){wire.text, strlen(wire.text)};
    if (wire.rum_events)
        input->rum_events = (struct rp_bytes){wire.rum_events, strlen(wire.rum_events)};
    input->stored = input->entry.pprof;
    return 0;
}

static int read_request(struct rp_input *input, struct rp_bytes bytes, struct rp_error *error)
{
    input->kind = RP_INPUT_REQUEST;
    int result = rp_http_parse(&input->request, bytes, error);
    bool pyroscope =
        result == 0 && rp_http_query(input->request.target, "name", &input->series_name);
    if (input->series_name.failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    if (result == 0)
        result = rp_body_parse(&input->body, &input->request, pyroscope, error);
    if (result != 0)
        return result;
    input->stored = input->body.profile->contents;
    if (input->body.event)
        input->event = input->body.event->contents;
    if (input->body.rum_events)
        input->rum_events = input->body.rum_events->contents;
    return 0;
}

#define NO_UPLOAD "not a pprof profile, outbox entry or saved request: "

struct reading {
    bool imports;
    int64_t modified_epoch_ns; /* the file's */
};

static int refuse(struct rp_bytes bytes, struct reading reading, struct rp_error *error)
{
    const struct rp_importer *importer = rp_importer_find(bytes, RP_IS);
    if (importer)
        return rp_fail(error, -EBADMSG,
                       NO_UPLOAD
                       "it is %s, of which `rumprof symbolize FILE -o FILE.pprof` makes a pprof",
                       importer->name);
    return rp_fail(
        error, -EBADMSG, "%s%s", reading.imports ? "not a profile that rumprof reads: " : NO_UPLOAD,
        rp_compression_detect(bytes) ? "it was compressed twice" : rp_sniff_explain(bytes));
}

static int parse(struct rp_input *input, struct rp_bytes file, struct reading reading,
                 struct rp_error *error)
{
    struct rp_bytes bytes;
    int result = rp_decompress_pprof(file, &input->inflated_file, &bytes, error);
    if (result != 0)
        return result;
    const struct rp_importer *importer =
        reading.imports ? rp_importer_find(bytes, RP_MAY_BE) : NULL;
    if (importer) {
        input->kind = RP_INPUT_IMPORTED;
        result = rp_import(importer, (struct rp_import_source){bytes, reading.modified_epoch_ns},
                           &input->inflated_pprof, error);
        input->stored = input->pprof = contents_of(&input->inflated_pprof);
        return result;
    }
    enum rp_sniffed sniffed = rp_sniff(bytes);
    if (sniffed == RP_SNIFFED_FOREIGN)
        return refuse(bytes, reading, error);
    if (sniffed == RP_SNIFFED_PPROF) {
        input->stored = file;
        input->pprof = bytes;
        return 0;
    }
    result = (sniffed == RP_SNIFFED_ENTRY ? read_entry : read_request)(input, bytes, error);
    if (result != 0)
        return result;
    return rp_decompress_pprof(input->stored, &input->inflated_pprof, &input->pprof, error);
}

static int name_cause(int result, const char *name, const struct rp_error *cause,
                      struct rp_error *error)
{
    if (result != 0)
        rp_error_set(error, "%s: %s", name, cause->message);
    return result;
}

int rp_input_parse(struct rp_input *input, struct rp_bytes bytes, const char *name,
                   struct rp_error *error)
{
    struct rp_error cause;
    return name_cause(parse(input, bytes, (struct reading){0}, &cause), name, &cause, error);
}

static bool is_foreign(struct rp_bytes start, bool imports)
{
    return start.size >= RP_SNIFF_SIZE && !rp_compression_detect(start) &&
           rp_sniff(start) == RP_SNIFFED_FOREIGN &&
           !(imports && rp_importer_find(start, RP_MAY_BE));
}

/* Of a foreign file it reads only the start, which is enough to say what it is. */
static int read_file(int fd, const char *path, struct reading *reading, struct rp_buffer *file,
                     struct rp_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return rp_fail_errno(error, "cannot read %s", path);
    bool too_large = status.st_size > (off_t)RP_PROFILE_MAX_SIZE;
    reading->modified_epoch_ns =
        S_ISREG(status.st_mode) ? (int64_t)rp_modified_epoch_ns(&status) : INT64_MAX;
    for (bool is_judged = false; is_judged || !is_foreign(contents_of(file), reading->imports);) {
        is_judged = file->size >= RP_SNIFF_SIZE;
        if (file->size > RP_PROFILE_MAX_SIZE || (too_large && file->size >= RP_SNIFF_SIZE))
            return rp_fail(error, -EFBIG, "%s is larger than the limit of %zu MiB", path,
                           RP_PROFILE_MAX_SIZE / RP_MIB);
        char *end = rp_buffer_reserve(file, READ_SIZE);
        if (!end)
            return rp_fail(error, -ENOMEM, "out of memory while reading %s", path);
        ssize_t got = read(fd, end, READ_SIZE);
        if (got < 0 && errno != EINTR)
            return rp_fail_errno(error, "cannot read %s", path);
        rp_buffer_commit(file, (size_t)RP_MAX(got, 0));
        if (got == 0)
            break;
    }
    return 0;
}

static int read_path(struct rp_input *input, const char *path, struct reading reading,
                     struct rp_error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    int fd = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rp_fail_errno(error, "cannot open %s", path);
    if (is_standard)
        path = "standard input";
    int result = read_file(fd, path, &reading, &input->file, error);
    if (!is_standard)
        close(fd);
    struct rp_error cause;
    return result != 0 ? result
                       : name_cause(parse(input, contents_of(&input->file), reading, &cause), path,
                                    &cause, error);
}

int rp_input_read(struct rp_input *input, const char *path, struct rp_error *error)
{
    return read_path(input, path, (struct reading){.imports = true}, error);
}

int rp_input_read_upload(struct rp_input *input, const char *path, struct rp_error *error)
{
    return read_path(input, path, (struct reading){0}, error);
}

void rp_input_free(struct rp_input *input)
{
    rp_http_free(&input->request);
    rp_body_free(&input->body);
    rp_buffer_free(&input->series_name);
    rp_buffer_free(&input->file);
    rp_buffer_free(&input->inflated_file);
    rp_buffer_free(&input->inflated_pprof);
    rp_wire_event_free(&input->translated);
    memset(input, 0, sizeof *input);
}
