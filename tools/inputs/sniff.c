#include "tools/inputs/sniff.h"

#include "tools/inputs/http.h"

#define VARINT_FIELDS (1U << 7 | 1U << 8 | 1U << 9 | 1U << 10 | 15U << 12)
#define MESSAGE_FIELDS (0x7eU | 1U << 11 | 1U << 13)

static const struct {
    const char *magic, *explanation;
} known[] = {
    {"RPWINDOW", "it is a raw window, which `rumprof service` turns into a profile"},
    {"HTTP/", "it is an HTTP response; save the request, or the response's body alone"},
    {"\xff\xfe", "it is UTF-16 text, as PowerShell's > writes; copy the file as bytes"},
    {"\xfe\xff", "it is UTF-16 text; copy the file as bytes"},
    {"\x1f\xef\xbf\xbd", "it is gzip that was saved as text; copy the file as bytes"},
    {"--", "it is a multipart body without the request line and headers"},
    {"{", "it is JSON"},
    {"[", "it is JSON"},
    {"<", "it is HTML or XML"},
    {"PK\3\4", "it is a zip archive; unpack it first"},
    {"\177ELF", "it is a program or a library"},
    {"PERFILE2", "it is perf's data; convert it with perf_to_profile"},
    {"\xd4\xc3\xb2\xa1", "it is a packet capture; save the client's side of the TCP stream"},
    {"\n\r\r\n", "it is a packet capture; save the client's side of the TCP stream"},
    {"\x16\3", "it is a capture of TLS, which is encrypted"},
    {"SQLite format", "it is a database"},
    {"version https://git-lfs", "it is a Git LFS pointer; run `git lfs pull`"},
};

static const char *find_known(struct rp_bytes start)
{
    for (size_t i = 0; i < RP_COUNT(known); i++)
        if (rp_http_starts_with(start, known[i].magic))
            return known[i].explanation;
    return NULL;
}

/* Every pprof has control characters early on, as sizes and indices. */
static bool is_text(struct rp_bytes start)
{
    for (size_t i = 0; i < start.size; i++) {
        unsigned char byte = (unsigned char)start.data[i];
        if (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return false;
    }
    return true;
}

static bool starts_with_pprof_field(struct rp_bytes start)
{
    unsigned field = (unsigned char)start.data[0] >> 3, type = (unsigned char)start.data[0] & 7;
    return (type == 0 ? VARINT_FIELDS : type == 2 ? MESSAGE_FIELDS : 0) >> field & 1;
}

enum rp_sniffed rp_sniff(struct rp_bytes start)
{
    start.size = RP_MIN(start.size, RP_SNIFF_SIZE);
    if (rp_http_starts_with(start, RP_ENTRY_MAGIC))
        return RP_SNIFFED_ENTRY;
    if (rp_http_detect(start))
        return RP_SNIFFED_REQUEST;
    return !find_known(start) && !is_text(start) && starts_with_pprof_field(start)
               ? RP_SNIFFED_PPROF
               : RP_SNIFFED_FOREIGN;
}

const char *rp_sniff_explain(struct rp_bytes start)
{
    start.size = RP_MIN(start.size, RP_SNIFF_SIZE);
    if (start.size == 0)
        return "it is empty";
    if (find_known(start))
        return find_known(start);
    return is_text(start) ? "it is text that does not start with a line such as POST /path HTTP/1.1"
                          : "it is in another format";
}
