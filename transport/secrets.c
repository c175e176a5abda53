#include "transport/secrets.h"

#include <errno.h>
#include <mbedtls/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/system.h"

#define BLANKS " \t\r\n"
#define MAX_KEY_LENGTH 255
#define MAX_FILE_SIZE (16 * RP_KIB)
#define TENANT_HEADER "X-Scope-OrgID:"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* These frame the request, or say which upload it is. */
static const char *const own_headers[] = {
    "Content-Type", "Content-Length", "Content-Encoding",   "Transfer-Encoding",
    "Expect",       "Connection",     "DD-IDEMPOTENCY-KEY",
};

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]);)
        text[--end] = '\0';
    return text;
}

static bool has_text(const char *text)
{
    return text && text[strspn(text, BLANKS)];
}

static bool has_control_character(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return true;
    return false;
}

static int check_key(const char *text, struct rp_buffer *out, const char *source,
                     struct rp_error *error)
{
    bool valid = strlen(text) <= MAX_KEY_LENGTH;
    for (const char *next = text; valid && *next; next++)
        valid = *next > ' ' && *next < 0x7f && *next != '"' && *next != '\'';
    /* Not NAME=VALUE either; base64 has its equals signs at the end. */
    const char *equals = text + strcspn(text, "=");
    valid = valid && !equals[strspn(equals, "=")];
    if (!valid)
        return rp_fail(error, -EINVAL,
                       "%s must hold the key alone, on one line, with no name, quotes or comment: "
                       "at most %d ASCII characters",
                       source, MAX_KEY_LENGTH);
    rp_buffer_printf(out, "%s", text);
    return 0;
}

static int encode_basic_auth(const char *text, struct rp_buffer *out, const char *source,
                             struct rp_error *error)
{
    if (!strchr(text, ':') || has_control_character(text))
        return rp_fail(error, -EINVAL, "%s must hold USER:PASSWORD, on one line", source);
    size_t length = strlen(text), room = 2 * length + 8, written = 0;
    unsigned char *end = (unsigned char *)rp_buffer_reserve(out, room);
    if (end && mbedtls_base64_encode(end, room, &written, (const unsigned char *)text, length) == 0)
        rp_buffer_commit(out, written);
    return 0;
}

static void decode_percents(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (*text == '%' && strspn(text + 1, HEX_DIGITS) >= 2) {
            long byte = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            /* A NUL becomes another control character, and is refused with them. */
            *out++ = (char)(byte ? byte : 1);
            text += 2;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

/* A message gives the header's place and not its text, which may be a secret. */
static int parse_headers(char *text, struct rp_buffer *out, const char *source,
                         struct rp_error *error)
{
    int place = 0;
    for (char *item; (item = strsep(&text, ",\r\n"));) {
        if (!has_text(item))
            continue;
        place++;
        const char *name = trim(strsep(&item, "=:"));
        char *value = item ? trim(item) : NULL;
        if (value)
            decode_percents(value);
        if (!name[0] || name[strspn(name, NAME_CHARACTERS)] || !has_text(value) ||
            has_control_character(value))
            return rp_fail(error, -EINVAL,
                           "header %d in %s is malformed: write NAME=VALUE,NAME=VALUE, with %%2C "
                           "for a comma in a value",
                           place, source);
        for (size_t i = 0; i < RP_COUNT(own_headers); i++)
            if (strcasecmp(name, own_headers[i]) == 0)
                return rp_fail(error, -EINVAL, "%s cannot set %s, which is rumprof's to set",
                               source, own_headers[i]);
        rp_buffer_printf(out, "%s: %s\n", name, value);
    }
    return 0;
}

static int take(struct rp_secret *secret, enum rp_secret_kind kind, const char *raw,
                const char *source, struct rp_error *error)
{
    char *copy = strdup(raw);
    if (!copy)
        return rp_fail(error, -ENOMEM, "out of memory");
    struct rp_buffer out = {0};
    int result;
    if (kind == RP_SECRET_KEY)
        result = check_key(trim(copy), &out, source, error);
    else if (kind == RP_SECRET_BASIC_AUTH)
        result = encode_basic_auth(trim(copy), &out, source, error);
    else
        result = parse_headers(copy, &out, source, error);
    if (result == 0 && out.failed)
        result = rp_fail(error, -ENOMEM, "out of memory");
    if (result == 0 && out.size >= sizeof secret->text)
        result = rp_fail(error, -EINVAL, "%s is longer than the limit of %zu bytes as sent", source,
                         sizeof secret->text - 1);
    if (result == 0)
        snprintf(secret->text, sizeof secret->text, "%s", out.data ? out.data : "");
    rp_buffer_free(&out);
    free(copy);
    return result;
}

/* Undoes a byte order mark, and the UTF-16 in which PowerShell saves ASCII. NULL: it is no text. */
static const char *text_of(struct rp_buffer *file)
{
    char *data = file->data;
    bool little = strncmp(data, "\xff\xfe", 2) == 0, big = strncmp(data, "\xfe\xff", 2) == 0;
    if (little || big) {
        size_t size = 0;
        for (size_t at = 2; at + 1 < file->size; at += 2) {
            if (data[at + little] != 0 || (data[at + big] & 0x80))
                return NULL;
            data[size++] = data[at + big];
        }
        data[file->size = size] = '\0';
    }
    if (strlen(data) != file->size)
        return NULL;
    return strncmp(data, "\xef\xbb\xbf", 3) == 0 ? data + 3 : data;
}

/* No message quotes the path: the secret itself may have been put in its place. */
static int load(struct rp_secret *secret, enum rp_secret_kind kind, struct rp_error *error)
{
    char source[96];
    snprintf(source, sizeof source, "the file that %s%s names",
             secret->file_option ? secret->file_option : secret->variable,
             secret->file_option ? "" : "_FILE");
    struct rp_buffer file = {0};
    int result = rp_file_read(secret->file, MAX_FILE_SIZE, &file, NULL);
    const char *text = result == 0 ? text_of(&file) : NULL;
    if (result != 0)
        rp_error_set(error, "cannot read %s: %s", source, strerror(-result));
    else if (!has_text(text))
        result = rp_fail(error, -EINVAL, "%s is %s", source, text ? "empty" : "not UTF-8 text");
    else
        result = take(secret, kind, text, source, error);
    rp_buffer_free(&file);
    return result;
}

bool rp_can_be_read_again(const char *path)
{
    static const char *const descriptors[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < RP_COUNT(descriptors); i++)
        if (strncmp(path, descriptors[i], strlen(descriptors[i])) == 0)
            return false;
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode);
}

int rp_secret_reload(struct rp_secret *secret, enum rp_secret_kind kind, struct rp_error *error)
{
    return secret->file[0] && rp_can_be_read_again(secret->file) ? load(secret, kind, error) : 0;
}

static const char *file_named_by(const char *variable)
{
    char twin[64];
    snprintf(twin, sizeof twin, "%s_FILE", variable);
    const char *path = rp_system_variable(twin);
    return has_text(path) ? path : NULL;
}

bool rp_secret_is_set(struct rp_secret_source source)
{
    return has_text(source.text) || has_text(source.file) ||
           (!source.skips_variables &&
            (has_text(rp_system_variable(source.variable)) || file_named_by(source.variable)));
}

int rp_secret_read(struct rp_secret *secret, enum rp_secret_kind kind,
                   struct rp_secret_source source, struct rp_error *error)
{
    const char *variable = source.variable, *text = source.text;
    bool has_file = has_text(source.file);
    *secret = (struct rp_secret){.variable = variable,
                                 .file_option = has_file ? source.file_option : NULL};
    if (!rp_secret_is_set(source))
        return 0;
    if (!has_text(text) && !has_file)
        text = rp_system_variable(variable);
    if (has_text(text))
        return take(secret, kind, text, variable, error);
    const char *path = has_file ? source.file : file_named_by(variable);
    if (!path)
        return 0;
    /* Absolute, since a host may change its folder. Links stay, since rotation repoints them. */
    int result = rp_path_make_absolute(secret->file, path, NULL);
    if (result != 0)
        return rp_fail(error, result, "cannot find the file for %s: %s", variable,
                       strerror(-result));
    return load(secret, kind, error);
}

bool rp_secret_needs_encryption(const struct rp_secret *secret, enum rp_secret_kind kind)
{
    const char *text = secret->text;
    if (kind == RP_SECRET_HEADERS && strncasecmp(text, TENANT_HEADER, strlen(TENANT_HEADER)) == 0)
        text += strcspn(text, "\n") + 1;
    return text[0] != '\0';
}
