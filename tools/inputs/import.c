#include "tools/inputs/import.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "tools/inputs/http.h"
#include "tools/inputs/sniff.h"

#define UTF8_MARK "\xef\xbb\xbf"

static const struct rp_importer *const importers[] = {&rp_gperftools_importer, &rp_v8_importer,
                                                      &rp_folded_importer};

/* Without a byte order mark, and in UTF-8 where PowerShell's > has written UTF-16. */
static int decode(struct rp_bytes *bytes, struct rp_buffer *storage)
{
    if (rp_http_starts_with(*bytes, UTF8_MARK))
        *bytes =
            (struct rp_bytes){bytes->data + strlen(UTF8_MARK), bytes->size - strlen(UTF8_MARK)};
    if (!rp_http_starts_with(*bytes, "\xff\xfe") && !rp_http_starts_with(*bytes, "\xfe\xff"))
        return 0;
    size_t left = bytes->size, room = bytes->size / 2 * 3;
    char *from = (char *)bytes->data, *to = rp_buffer_reserve(storage, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_open = (intptr_t)converter != -1;
    if (is_open && to) {
        iconv(converter, &from, &left, &to, &room);
        rp_buffer_commit(storage, (size_t)(to - storage->data));
        *bytes = (struct rp_bytes){storage->data, storage->size};
    }
    if (is_open)
        iconv_close(converter);
    return !to ? -ENOMEM : left > 0 ? -EBADMSG : 0;
}

const struct rp_importer *rp_importer_find(struct rp_bytes start, enum rp_likelihood least)
{
    struct rp_buffer storage = {0};
    const struct rp_importer *found = NULL;
    start.size = RP_MIN(start.size, RP_SNIFF_SIZE);
    decode(&start, &storage);
    start.size = RP_MIN(start.size, RP_SNIFF_SIZE); /* UTF-8 may take more room */
    bool is_known = rp_sniff_unread_profile(start);
    for (size_t i = 0; !is_known && !found && i < RP_COUNT(importers); i++)
        found = importers[i]->detect(start) >= least ? importers[i] : NULL;
    rp_buffer_free(&storage);
    return found;
}

int rp_import(const struct rp_importer *importer, struct rp_import_source source,
              struct rp_buffer *pprof, struct rp_error *error)
{
    struct rp_buffer storage = {0};
    struct rp_profile profile = {0};
    struct rp_error cause = {"its UTF-16 text is damaged or cut short"};
    int result = decode(&source.bytes, &storage);
    if (result == 0)
        result = importer->read(&profile, &source, &cause);
    if (result == 0)
        result = rp_profile_write_plain(&profile, pprof, &cause);
    if (result == -ENOMEM || profile.failed)
        result = rp_fail(error, -ENOMEM, "out of memory while reading a profile");
    else if (result != 0)
        rp_error_set(error, "cannot read it as %s: %s", importer->name, cause.message);
    rp_profile_free(&profile);
    rp_buffer_free(&storage);
    return result;
}
