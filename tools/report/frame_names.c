#include "tools/report/frame_names.h"

#include <inttypes.h>
#include <stdio.h>

#include "sdk/settings/paths.h"

size_t rp_location_frame_count(struct rp_location location)
{
    return RP_MAX(location.line_count, 1);
}

void rp_location_name_frame(const struct rp_profile *profile, struct rp_location location,
                            size_t index, struct rp_named_frame *frame)
{
    struct rp_mapping mapping = {0};
    struct rp_function function = {0};
    if (location.mapping)
        mapping = profile->mappings.items[location.mapping - 1];
    if (index < location.line_count)
        function = rp_profile_function(profile, location.lines[index].function);
    const char *module = rp_path_base_name(rp_profile_string(profile, mapping.filename));
    frame->symbol = rp_profile_string(profile, function.system_name);
    frame->line = index < location.line_count ? location.lines[index].line : 0;
    frame->start_line = function.start_line;
    frame->file = rp_profile_string(profile, function.filename);
    frame->name = rp_profile_string(profile, function.name ? function.name : function.system_name);
    if (*frame->name)
        return;
    frame->name = frame->made_name;
    if (*frame->file && !location.address) /* a script's function */
        snprintf(frame->made_name, sizeof frame->made_name, "[anonymous] %.200s:%" PRIu32,
                 rp_path_base_name(frame->file),
                 function.start_line ? function.start_line : frame->line);
    else if (*module)
        snprintf(frame->made_name, sizeof frame->made_name, "%.200s+0x%" PRIx64, module,
                 location.address - (mapping.start - mapping.file_offset));
    else
        snprintf(frame->made_name, sizeof frame->made_name, "0x%" PRIx64, location.address);
}
