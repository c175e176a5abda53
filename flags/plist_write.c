#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "flags/plist.h"
#include "flags/plist_formats.h"

void rp_xml_format_value(enum rp_flag flag, double value, char element[RP_XML_VALUE_SIZE])
{
    char text[RP_FLAG_TEXT_SIZE];
    enum rp_flag_type type = rp_flag_table[flag].type;
    const char *tag = type == RP_FLAG_INTEGER ? "integer" : "real";
    rp_flag_format(flag, value, text);
    if (type == RP_FLAG_BOOLEAN)
        snprintf(element, RP_XML_VALUE_SIZE, "<%s/>", text);
    else
        snprintf(element, RP_XML_VALUE_SIZE, "<%s>%s</%s>", tag, text, tag);
}

int rp_flag_plist_write(const char *path, const struct rp_flag_layer *layer, struct rp_error *error)
{
    struct rp_buffer xml = {0};
    rp_buffer_printf(&xml, RP_XML_OPENING);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        if (!layer->is_set[flag])
            continue;
        char element[RP_XML_VALUE_SIZE];
        rp_xml_format_value(flag, layer->values[flag], element);
        rp_buffer_printf(&xml, "\t<key>%s</key>\n\t%s\n", rp_flag_table[flag].key, element);
    }
    rp_buffer_printf(&xml, RP_XML_CLOSING);
    int result = xml.failed ? rp_fail(error, -ENOMEM, "out of memory while writing %s", path)
                            : rp_file_replace(path, xml.data, xml.size, 0600, error);
    rp_buffer_free(&xml);
    return result;
}
