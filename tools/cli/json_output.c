#include "tools/cli/json_output.h"

#include <stdlib.h>

#include "base/encoding/json.h"
#include "tools/cli/commands.h"

json_t *rp_cli_json_text(const char *text)
{
    return text && *text ? rp_json_of_text(text) : json_null();
}

json_t *rp_cli_json_flag_value(enum rp_flag flag, double value)
{
    enum rp_flag_type type = rp_flag_table[flag].type;
    return type == RP_FLAG_BOOLEAN   ? json_boolean(value != 0)
           : type == RP_FLAG_INTEGER ? json_integer((json_int_t)value)
                                     : json_real(value);
}

int rp_cli_print_json(int format, json_t *members)
{
    json_t *document = json_pack("{s:i}", "format", format);
    size_t style = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    char *text = json_object_update(document, members) ? NULL : rp_json_format(document, style);
    json_decref(document);
    json_decref(members);
    if (!text)
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    puts(text);
    free(text);
    return RP_EXIT_OK;
}
