#include "flags/edit/splice.h"

#include "flags/plist_formats.h"

/* Offsets are in bytes. A unit is one byte, or two in UTF-16. */
struct splice {
    const uint8_t *bytes;
    size_t size, unit_size;
    bool is_big_endian;
    const struct rp_flag_changes *changes;
    struct rp_buffer *edited;
    size_t done;             /* what comes before this has been copied or replaced */
    size_t indent, last_key; /* the blanks before the last key, and where it starts */
    bool is_written[RP_FLAG_COUNT];
};

static unsigned unit_at(const struct splice *splice, const void *text, size_t offset)
{
    const uint8_t *unit = (const uint8_t *)text + offset;
    if (splice->unit_size == 1)
        return unit[0];
    return (unsigned)unit[!splice->is_big_endian] << 8 | unit[splice->is_big_endian];
}

static bool is_next(const struct splice *splice, size_t offset, unsigned unit)
{
    return offset + splice->unit_size <= splice->size &&
           unit_at(splice, splice->bytes, offset) == unit;
}

static bool follows(const struct splice *splice, const void *text, size_t offset, unsigned unit)
{
    return offset > 0 && unit_at(splice, text, offset - splice->unit_size) == unit;
}

static size_t start_of_blanks(const struct splice *splice, const void *text, size_t end)
{
    while (follows(splice, text, end, ' ') || follows(splice, text, end, '\t'))
        end -= splice->unit_size;
    return end;
}

static void append_original(struct splice *splice, size_t start, size_t end)
{
    rp_buffer_append(splice->edited, splice->bytes + start, end - start);
}

static void copy_up_to(struct splice *splice, size_t offset)
{
    append_original(splice, splice->done, offset);
    splice->done = offset;
}

static void append_ascii(struct splice *splice, const char *text)
{
    for (; *text; text++) {
        char unit[2] = {0};
        unit[splice->is_big_endian] = *text;
        rp_buffer_append(splice->edited, unit, splice->unit_size);
    }
}

static void append_value(struct splice *splice, enum rp_flag flag)
{
    char element[RP_XML_VALUE_SIZE];
    rp_xml_format_value(flag, splice->changes->set.values[flag], element);
    append_ascii(splice, element);
    splice->is_written[flag] = true;
}

/* Its line goes too, when nothing else is left on it. */
static void remove_element(struct splice *splice, const struct rp_xml_element *element)
{
    struct rp_buffer *edited = splice->edited;
    copy_up_to(splice, element->start);
    size_t after = splice->done = element->end;
    while (is_next(splice, after, ' ') || is_next(splice, after, '\t') ||
           is_next(splice, after, '\r'))
        after += splice->unit_size;
    size_t line = start_of_blanks(splice, edited->data, edited->size);
    if (is_next(splice, after, '\n') && follows(splice, edited->data, line, '\n')) {
        edited->size = line;
        splice->done = after + splice->unit_size;
    }
}

static const char *find_line_ending(const struct splice *splice)
{
    for (size_t at = 0; at < splice->size; at += splice->unit_size)
        if (is_next(splice, at, '\n'))
            return follows(splice, splice->bytes, at, '\r') ? "\r\n" : "\n";
    return "\n";
}

static void append_indent(struct splice *splice)
{
    if (splice->last_key)
        append_original(splice, splice->indent, splice->last_key);
    else
        append_ascii(splice, "\t");
}

static bool is_missing(const struct splice *splice, enum rp_flag flag)
{
    return splice->changes->set.is_set[flag] && !splice->is_written[flag];
}

static void add_missing_entries(struct splice *splice, const struct rp_xml_element *root)
{
    const char *line_ending = find_line_ending(splice);
    bool is_one_tag = root->closing == root->start;
    if (is_one_tag) {
        copy_up_to(splice, root->start);
        append_ascii(splice, "<dict>");
        splice->done = root->end;
    } else {
        copy_up_to(splice, start_of_blanks(splice, splice->bytes, root->closing));
    }
    if (!follows(splice, splice->edited->data, splice->edited->size, '\n'))
        append_ascii(splice, line_ending);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        if (!is_missing(splice, flag))
            continue;
        append_indent(splice);
        append_ascii(splice, "<key>");
        append_ascii(splice, rp_flag_table[flag].key);
        append_ascii(splice, "</key>");
        append_ascii(splice, line_ending);
        append_indent(splice);
        append_value(splice, flag);
        append_ascii(splice, line_ending);
    }
    if (is_one_tag)
        append_ascii(splice, "</dict>");
}

static void splice_element(void *context, const struct rp_xml_element *element)
{
    struct splice *splice = context;
    enum rp_flag flag = element->flag;
    if (element->role == RP_XML_KEY) {
        splice->indent = start_of_blanks(splice, splice->bytes, element->start);
        splice->last_key = element->start;
    }
    if (element->role == RP_XML_ROOT) {
        for (flag = 0; flag < RP_FLAG_COUNT; flag++)
            if (is_missing(splice, flag))
                add_missing_entries(splice, element);
    } else if (flag == RP_FLAG_COUNT) {
        return;
    } else if (splice->changes->is_removed[flag] || splice->is_written[flag]) {
        remove_element(splice, element);
    } else if (element->role == RP_XML_VALUE && splice->changes->set.is_set[flag]) {
        copy_up_to(splice, element->start);
        append_value(splice, flag);
        splice->done = element->end;
    }
}

void rp_plist_splice_xml(const uint8_t *bytes, size_t size, const struct rp_flag_changes *changes,
                         struct rp_buffer *edited)
{
    enum rp_xml_encoding encoding = rp_xml_find_encoding(bytes, size);
    struct splice splice = {
        .bytes = bytes,
        .size = size,
        .unit_size = encoding == RP_XML_BYTES ? 1 : 2,
        .is_big_endian = encoding == RP_XML_UTF16_BIG,
        .changes = changes,
        .edited = edited,
    };
    struct rp_plist plist = {0};
    if (rp_plist_read_xml(&plist, bytes, size, &(struct rp_xml_visitor){splice_element, &splice},
                          NULL))
        edited->failed = true;
    rp_plist_free(&plist);
    copy_up_to(&splice, size);
}
