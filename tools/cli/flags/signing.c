/* rumprof flags keygen, and rumprof flags sign */

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "flags/remote.h"
#include "tools/cli/flags/command.h"
#include "tools/cli/flags/private_key.h"
#include "tools/cli/flags/rules_file.h"
#include "transport/signature.h"

static int create_key_file(const char *path, const char *pem, mode_t mode, struct rp_error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return rp_fail(error, -EEXIST, "%s exists, and a key is never overwritten", path);
    if (fd < 0)
        return rp_fail_errno(error, "cannot create %s", path);
    int result = 0;
    if (rp_file_write_all(fd, pem, strlen(pem)) != 0 || fsync(fd) != 0) {
        result = rp_fail_errno(error, "cannot write %s", path);
        unlink(path);
    }
    close(fd);
    return result;
}

static int run_keygen(const struct rp_invocation *invocation)
{
    const char *private_path = invocation->operands[0], *public_path = invocation->operands[1];
    struct rp_key_pair pair;
    struct rp_error error;
    int result = rp_key_pair_generate(&pair, &error);
    if (result == 0)
        result = create_key_file(private_path, pair.private_pem, 0600, &error);
    if (result == 0 && (result = create_key_file(public_path, pair.public_pem, 0644, &error)) != 0)
        unlink(private_path);
    explicit_bzero(&pair, sizeof pair);
    if (result != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    rp_cli_say("keep %s to yourself, and give %s to each service as --flags-key", private_path,
               public_path);
    return RP_EXIT_OK;
}

const struct rp_command rp_flags_keygen_command = {
    .name = "flags keygen",
    .usage = "PRIVATE_KEY PUBLIC_KEY",
    .summary = "make a pair of keys for signed flags",
    .description =
        "Writes a new pair of ECDSA P-256 keys as two PEM files. It overwrites neither.\n"
        "\n"
        "  rumprof flags keygen flags.key flags.pub\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_keygen,
};

/* The document that is about to be replaced. */
struct published {
    char path[PATH_MAX]; /* with links followed */
    bool exists;
    mode_t mode;
    uint64_t version; /* 0 when there is none */
};

static int read_version(const struct rp_buffer *document, const char *name, uint64_t *version,
                        struct rp_error *error)
{
    struct rp_flag_layer layer = {0};
    int result = rp_remote_parse(document->data, document->size, name,
                                 &(struct rp_remote_target){0}, &layer, NULL, error);
    *version = layer.version;
    return result;
}

/* With the operands in the wrong order, this would be the rules or a key. */
static int inspect(const char *name, struct published *published, struct rp_error *error)
{
    struct stat status;
    published->exists = stat(name, &status) == 0;
    if (!published->exists || !realpath(name, published->path))
        snprintf(published->path, sizeof published->path, "%s", name);
    if (!published->exists)
        return 0;
    published->mode = status.st_mode & 0777;
    struct rp_buffer old = {0};
    int result = S_ISREG(status.st_mode)
                     ? rp_file_read(name, RP_SIGNED_MAX_SIZE, &old, error)
                     : rp_fail(error, -EINVAL, "%s is not a regular file", name);
    if (result == 0 && old.size > 0 && !strstr(old.data, RP_SIGNATURE_FAMILY))
        result = rp_fail(error, -EEXIST,
                         "%s is not a signed document, so it is not replaced: remove it, or name "
                         "another file",
                         name);
    if (result == 0)
        read_version(&old, name, &published->version, NULL);
    rp_buffer_free(&old);
    return result;
}

static int publish(struct rp_buffer *document, const char *rules, const char *key_file,
                   const struct published *published, struct rp_error *error)
{
    uint64_t version;
    int result = rp_private_key_sign(key_file, document, error);
    if (result == 0 && document->size > RP_SIGNED_MAX_SIZE)
        return rp_fail(error, -EFBIG, "%s makes a document larger than the limit of %zu KiB", rules,
                       RP_SIGNED_MAX_SIZE / RP_KIB);
    if (result == 0)
        result = read_version(document, rules, &version, error);
    if (result != 0)
        return result;
    if (version <= published->version)
        return rp_fail(error, -EINVAL,
                       "%s: services would refuse version %" PRIu64 ", since %s has %" PRIu64
                       "; raise it, or leave it out",
                       rules, version, published->path, published->version);
    /* The web server must still be able to read it. */
    if (published->exists)
        umask(0);
    result = rp_file_replace(published->path, document->data, document->size,
                             published->exists ? published->mode : 0644, error);
    if (result == 0)
        printf("%" PRIu64 "\n", version);
    return result;
}

static int run_sign(const struct rp_invocation *invocation)
{
    const char *rules = invocation->operands[0];
    const char *key_file = invocation->options.values[RP_OPTION_SIGNING_KEY];
    if (!key_file)
        return rp_cli_fail(RP_EXIT_USAGE, "give the private key, with --signing-key FILE");
    struct published published = {0};
    struct rp_error error;
    if (inspect(invocation->operands[1], &published, &error) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    /* The time, so that the version also rises where the last document is not at hand. */
    uint64_t now_s = (uint64_t)RP_MAX(rp_epoch_ns() / RP_SECOND, 1);
    struct rp_buffer document = {0};
    int status = RP_EXIT_OK;
    if (!rp_rules_render(rules, RP_MAX(now_s, published.version + 1), &document, &rp_cli_logger))
        status = rp_cli_fail(RP_EXIT_FAILED, "nothing was signed");
    else if (publish(&document, rules, key_file, &published, &error) != 0)
        status = rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    rp_buffer_free(&document);
    return status;
}

const struct rp_command rp_flags_sign_command = {
    .name = "flags sign",
    .usage = "--signing-key FILE RULES DOCUMENT",
    .summary = "sign a plist of flags, for --flags-url",
    .description =
        "Checks RULES, a plist of flags, and replaces DOCUMENT with its signed form in one step.\n"
        "Prints the document's version: that in RULES, or else the time in seconds since 1970.\n"
        "\n"
        "  rumprof flags sign --signing-key flags.key rules.plist /var/www/flags.plist\n",
    .options = RP_OPTION_BIT(SIGNING_KEY),
    .min_operands = 2,
    .max_operands = 2,
    .run = run_sign,
};
