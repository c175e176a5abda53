#include "tools/report/cells.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proto/sample_types.h"

static const char *const time_names[] = {"ns", "us", "ms", "s"};

/* With three digits, or else two. */
static struct rp_cell format_scaled(double value, double step, const char *const names[4],
                                    bool is_brief)
{
    size_t i = 0;
    for (; i < 3 && fabs(value) >= 999.5; i++)
        value /= step;
    int decimals = i == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct rp_cell cell;
    snprintf(cell.text, sizeof cell.text, "%.*f %s", RP_MAX(decimals - is_brief, 0), value,
             names[i]);
    return cell;
}

struct rp_cell rp_format_amount(int64_t value, const char *unit)
{
    static const char *const size_names[] = {"B", "KiB", "MiB", "GiB"};
    if (value != 0 && rp_unit_ns(unit))
        return format_scaled((double)value * (double)rp_unit_ns(unit), 1000, time_names, false);
    if (value != 0 && strcmp(unit, "bytes") == 0)
        return format_scaled((double)value, 1024, size_names, false);
    struct rp_cell cell;
    snprintf(cell.text, sizeof cell.text, "%" PRId64, value);
    return cell;
}

struct rp_cell rp_format_margin(int64_t value, const char *unit)
{
    double size = (double)value * (double)RP_MAX(rp_unit_ns(unit), 1);
    double step = pow(10, RP_MAX(floor(log10(size)) - 1, 0));
    size = ceil(size / step) * step;
    if (rp_unit_ns(unit))
        return format_scaled(size, 1000, time_names, true);
    struct rp_cell cell;
    snprintf(cell.text, sizeof cell.text, size < 1e6 ? "%.0f" : "%.1e", size);
    return cell;
}

struct rp_cell rp_format_share(int64_t value, int64_t sum)
{
    struct rp_cell cell = {"-"};
    if (value != 0 && sum != 0)
        snprintf(cell.text, sizeof cell.text, "%.1f%%", 100.0 * (double)value / (double)sum);
    return cell;
}

/* Not the < of an operator, nor that of Rust's <Type as Trait>::method. */
static bool opens_arguments(const char *name, size_t at)
{
    size_t length = strlen("operator");
    return name[at] == '<' && at > 0 &&
           (isalnum((unsigned char)name[at - 1]) || name[at - 1] == '_') &&
           (at < length || strncmp(name + at - length, "operator", length) != 0);
}

void rp_append_without_arguments(struct rp_buffer *out, const char *name)
{
    size_t depth = 0, opened = 0;
    for (size_t at = 0; name[at]; at++) {
        if (depth > 0) {
            depth += name[at] == '<';
            depth -= name[at] == '>' && name[at - 1] != '-';
            if (depth == 0)
                rp_buffer_append(out, "<>", 2);
        } else if (opens_arguments(name, at)) {
            depth = 1;
            opened = at;
        } else {
            rp_buffer_append(out, name + at, 1);
        }
    }
    if (depth > 0)
        rp_buffer_append(out, name + opened, strlen(name + opened));
}

void rp_append_name(struct rp_buffer *out, const char *name, size_t width)
{
    struct rp_buffer whole = {0}, brief = {0};
    rp_text_append_printable(&whole, name);
    if (whole.size > width) {
        rp_append_without_arguments(&brief, whole.data);
        rp_text_shorten(&brief, width);
    }
    if (whole.data)
        rp_buffer_printf(out, "%s", brief.data ? brief.data : whole.data);
    out->failed |= whole.failed;
    rp_buffer_free(&whole);
    rp_buffer_free(&brief);
}

void rp_print_name(FILE *stream, const char *name, size_t width)
{
    struct rp_buffer text = {0};
    rp_append_name(&text, name, width);
    if (text.data)
        fputs(text.data, stream);
    rp_buffer_free(&text);
}

void rp_print_line(FILE *stream, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) >= 0) {
        rp_text_print(stream, line);
        free(line);
    }
    va_end(arguments);
    fputc('\n', stream);
}
