#include "tools/inputs/sniff.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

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
    {"\xd4\xc3\xb2\xa1", "it is a packet capture; save the client's side of the TCP stream"},
    {"\n\r\r\n", "it is a packet capture; save the client's side of the TCP stream"},
    {"\x16\3", "it is a capture of TLS, which is encrypted"},
    {"SQLite format", "it is a database"},
    {"version https://git-lfs", "it is a Git LFS pointer; run `git lfs pull`"},
};

#define FOLD_PERF "`perf script report stackcollapse -i perf.data > stacks.folded`"
#define BY_GO "convert it with `go tool pprof -proto PROGRAM FILE > FILE.pprof`"
#define SPEEDSCOPE                                                                                 \
    "it is speedscope's JSON; have the profiler write folded stacks, as `py-spy record -f raw` "   \
    "does"

/* Each pattern is for fnmatch, and sees the file up to its first NUL. */
static const struct {
    const char *pattern, *explanation;
} unread_profiles[] = {
    {"PERFILE2*",
     "it is perf's data; fold it with " FOLD_PERF ", or convert it with perf_to_profile"},
    {"#*\n# Samples: *", "it is the text of `perf report`; fold perf's data with " FOLD_PERF},
    {"heap profile: *", "it is pprof's old text form of a heap profile; " BY_GO},
    {"goroutine profile: total *",
     "it is Go's text form of a profile; fetch it without debug=1, or " BY_GO},
    {"threadcreate profile: total *",
     "it is Go's text form of a profile; fetch it without debug=1, or " BY_GO},
    {"--- [chmt][eouh][anrt]*", "it is one of pprof's old text profiles; " BY_GO},
    {"goroutine [0-9]* \\[*", "it is a dump of goroutines; fetch the profile without debug=2"},
    {"heap_v2/*", "it is jemalloc's heap profile; fold it with `jeprof --collapsed PROGRAM FILE`"},
    {"FLR", "it is a Java Flight Recorder file; convert it with async-profiler's `jfrconv -o "
            "collapsed FILE FILE.folded`"},
    {"# callgrind format*",
     "it is Callgrind's output, which has no whole stacks; record the program with `rumprof run`"},
    {"gmon\1",
     "it is gprof's data, which has no whole stacks; record the program with `rumprof run`"},
    {"Analysis of sampling *",
     "it is the text of macOS's `sample`; fold it with `inferno-collapse-sample FILE`"},
    {"v8-version,*", "it is the log of `node --prof`; record with `node --cpu-prof` instead"},
    {"{*speedscope.app/file-format*", SPEEDSCOPE},
    {"{*\"shared\":*\"frames\":*", SPEEDSCOPE},
    {"{*\"traceEvents\":*",
     "it is a trace in Chrome's JSON format; record a .cpuprofile, as `node --cpu-prof` does"},
    {"{*\"meta\":*\"interval\":*", "it is the Firefox Profiler's JSON, as samply writes it; record "
                                   "the program with `rumprof run`"},
    {"{*\"snapshot\":*\"node_fields\":*",
     "it is V8's heap snapshot, which has no times; record with `node --cpu-prof`"},
    {"{*\"head\":*\"selfSize\":*",
     "it is V8's heap profile, which has no times; record with `node --cpu-prof`"},
    {"{*\"head\":*\"functionName\":*",
     "it is a .cpuprofile in V8's old form, with a head; record it again with `node --cpu-prof`"},
    {"<?xml*flamegraph*",
     "it is a flame graph's picture; name the folded stacks that it was drawn from"},
};

static const char *find_known(struct rp_bytes start)
{
    for (size_t i = 0; i < RP_COUNT(known); i++)
        if (rp_http_starts_with(start, known[i].magic))
            return known[i].explanation;
    return NULL;
}

/* Every pprof has control characters early on, as sizes and indices. */
bool rp_sniff_is_text(struct rp_bytes start)
{
    for (size_t i = 0; i < start.size; i++) {
        unsigned char byte = (unsigned char)start.data[i];
        if (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return false;
    }
    return true;
}

/* Its first line that is no comment has a sample's time and event: "app 7 12.345678: cycles:". */
static bool is_perf_script(const char *text)
{
    while (*text == '#' && strchr(text, '\n'))
        text = strchr(text, '\n') + 1;
    char line[256];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(text, "\n;{"), text);
    return fnmatch("*[0-9].[0-9][0-9][0-9][0-9][0-9][0-9]*: *:*", line, 0) == 0;
}

const char *rp_sniff_unread_profile(struct rp_bytes start)
{
    char text[RP_SNIFF_SIZE + 1] = "";
    if (start.size > 0)
        memcpy(text, start.data, RP_MIN(start.size, RP_SNIFF_SIZE));
    for (size_t i = 0; i < RP_COUNT(unread_profiles); i++)
        if (fnmatch(unread_profiles[i].pattern, text, 0) == 0)
            return unread_profiles[i].explanation;
    return is_perf_script(text) ? "it is the text of `perf script`; fold it with "
                                  "stackcollapse-perf.pl or inferno-collapse-perf"
                                : NULL;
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
    return !find_known(start) && !rp_sniff_is_text(start) && starts_with_pprof_field(start) &&
                   !rp_sniff_unread_profile(start)
               ? RP_SNIFFED_PPROF
               : RP_SNIFFED_FOREIGN;
}

const char *rp_sniff_explain(struct rp_bytes start)
{
    start.size = RP_MIN(start.size, RP_SNIFF_SIZE);
    if (start.size == 0)
        return "it is empty";
    const char *explanation = rp_sniff_unread_profile(start);
    if (explanation || (explanation = find_known(start)))
        return explanation;
    return rp_sniff_is_text(start) ? "it is text that starts neither as folded stacks do, with a "
                                     "line such as main;parse 12, "
                                     "nor with a line such as POST /path HTTP/1.1"
                                   : "it is in another format";
}
