#include "base/perf_map_line.h"

#include <string.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int hex_digit(char letter)
{
    int lower = letter | 0x20;
    return letter >= '0' && letter <= '9' ? letter - '0'
           : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10
                                          : -1;
}

/* A sign or an overflow must not pass for a huge range, which would misname much else. */
static bool take_number(const char **text, uint64_t *number)
{
    const char *at = *text + strspn(*text, BLANKS);
    if (at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    bool fits = hex_digit(*at) >= 0;
    *number = 0;
    for (int digit; (digit = hex_digit(*at)) >= 0; at++) {
        fits &= *number >> 60 == 0;
        *number = *number << 4 | (unsigned)digit;
    }
    *text = at;
    return fits && (*at == ' ' || *at == '\t');
}

bool rp_perf_map_line_parse(const char *text, struct rp_perf_map_line *line)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    if (!take_number(&text, &line->start) || !take_number(&text, &line->size))
        return false;
    line->name = text + strspn(text, BLANKS);
    line->name_length = strlen(line->name);
    while (line->name_length > 0 && strchr(BLANKS "\r\n", line->name[line->name_length - 1]))
        line->name_length--;
    return line->name_length > 0;
}
