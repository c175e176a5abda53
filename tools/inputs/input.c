#include "tools/inputs/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/inputs/compression.h"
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

static int parse(struct rp_input *input, struct rp_bytes file, struct rp_error *error)
{
    struct rp_bytes bytes;
    int result = rp_decompress_pprof(file, &input->inflated_file, &bytes, error);
    if (result != 0)
        return result;
    enum rp_sniffed sniffed = rp_sniff(bytes);
    if (sniffed == RP_SNIFFED_FOREIGN)
        return rp_fail(error, -EBADMSG, "not a pprof profile, outbox entry or saved request: %s",
                       rp_compression_detect(bytes) ? "it was compressed twice"
                                                    : rp_sniff_explain(bytes));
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
    return name_cause(parse(input, bytes, &cause), name, &cause, error);
}

static bool is_foreign(struct rp_bytes start)
{
    return start.size >= RP_SNIFF_SIZE && !rp_compression_detect(start) &&
           rp_sniff(start) == RP_SNIFFED_FOREIGN;
}

/* Of a foreign file it reads only the start, which is enough to say what it is. */
static int read_file(int fd, const char *path, struct rp_buffer *file, struct rp_error *error)
{
    struct stat status;
    bool too_large = fstat(fd, &status) == 0 && status.st_size > (off_t)RP_PROFILE_MAX_SIZE;
    while (!is_foreign(contents_of(file))) {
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

int rp_input_read(struct rp_input *input, const char *path, struct rp_error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    int fd = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rp_fail_errno(error, "cannot open %s", path);
    if (is_standard)
        path = "standard input";
    int result = read_file(fd, path, &input->file, error);
    if (!is_standard)
        close(fd);
    return result == 0 ? rp_input_parse(input, contents_of(&input->file), path, error) : result;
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

int rp_input_read_profile(struct rp_profile *profile, const char *path, struct rp_error *error)
{
    struct rp_input input = {0};
    struct rp_error cause;
    int result = rp_input_read(&input, path, error);
    if (result == 0)
        result = name_cause(rp_profile_parse(profile, input.pprof.data, input.pprof.size, &cause),
                            path, &cause, error);
    rp_input_free(&input);
    return result;
}
