#include "tools/cli/run/runtimes.h"

#include <string.h>

#include "sdk/settings/paths.h"
#include "spool/format/window_records.h"
#include "tools/cli/commands.h"
#include "tools/report/frame_names.h"

/* Even with the right flags, a few stacks meet code that has since been freed. */
#define RARE_ONE_IN 10

/* These count samples, since by time a runtime's idle threads would outweigh its work. */
struct generated_code {
    size_t samples, unnamed, cut_short;
};

static struct generated_code count_generated_code(const struct rp_profile *profile)
{
    struct generated_code counts = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        bool has_any = false, has_unnamed = false, was_generated = false, is_cut = false;
        for (uint32_t id = profile->samples.items[i].stack; id != 0;) {
            struct rp_stack stack = rp_profile_stack(profile, id);
            struct rp_location location = rp_profile_location(profile, stack.location);
            id = stack.callers;
            bool is_generated = location.mapping == 0 && location.address != 0;
            if (location.mapping == 0) {
                struct rp_named_frame frame;
                rp_location_name_frame(profile, location, 0, &frame);
                has_unnamed |= strcmp(frame.name, RP_FRAME_GENERATED_CODE) == 0;
                is_cut |= was_generated &&
                          strcmp(frame.name, rp_marker_name(RP_MARKER_UNKNOWN_CALLER)) == 0;
            }
            has_any |= was_generated = is_generated;
        }
        counts.samples += has_any;
        counts.unnamed += has_unnamed;
        counts.cut_short += is_cut;
    }
    return counts;
}

static bool has_file(const struct rp_profile *profile, const char *prefix)
{
    for (size_t i = 0; i < profile->mappings.count; i++) {
        const char *path = rp_profile_string(profile, profile->mappings.items[i].filename);
        if (strncmp(rp_path_base_name(path), prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

void rp_runtimes_advise(const struct rp_profile *profile, const char *interpreter)
{
    bool is_java = has_file(profile, "libjvm.so");
    if (!is_java && !interpreter)
        return;
    struct generated_code code = count_generated_code(profile);
    bool lacks_names = code.unnamed * RARE_ONE_IN > code.samples;
    if (is_java && code.cut_short * RARE_ONE_IN > code.samples)
        rp_cli_say("for the callers of Java methods, start java with -XX:+PreserveFramePointer");
    if (is_java && lacks_names)
        rp_cli_say(
            "for the names of Java methods, start java with -XX:+UnlockDiagnosticVMOptions "
            "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` while it is profiled");
    /* A perf map has named the script's functions. */
    if (is_java || (code.samples > 0 && !lacks_names))
        return;
    const char *name = rp_path_base_name(interpreter);
    const char *remedy = strncmp(name, "python", 6) == 0 ? "; from 3.12 on, -X perf adds those"
                         : strncmp(name, "node", 4) == 0 ? "; --perf-basic-prof adds those"
                                                         : "";
    rp_cli_say("%s is an interpreter: its frames are native ones, not the script's functions%s",
               name, remedy);
}
