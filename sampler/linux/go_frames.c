#include "sampler/linux/go_frames.h"

#include <elf.h>
#include <string.h>

#define PACKAGE "runtime."

static enum rp_go_frame kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum rp_go_frame kind;
    } known[] = {
        {"goexit", RP_GO_EXIT},
        {"rt0_go", RP_GO_ROOT},
        {"mstart", RP_GO_ROOT},
        {"mcall", RP_GO_ROOT},
        {"morestack", RP_GO_ROOT},
        {"systemstack", RP_GO_ROOT},
        {"asmcgocall", RP_GO_MOVES_SP},
        {"asmcgocall_no_g", RP_GO_MOVES_SP},
        {"callCgoMmap", RP_GO_MOVES_SP},
        {"callCgoMunmap", RP_GO_MOVES_SP},
        {"callCgoSigaction", RP_GO_MOVES_SP},
        {"cgocallback", RP_GO_MOVES_SP},
        {"clone", RP_GO_MOVES_SP},
        {"nanotime1", RP_GO_MOVES_SP},
        {"sigfwd", RP_GO_MOVES_SP},
        {"switchToCrashStack0", RP_GO_MOVES_SP},
        {"vgetrandom1", RP_GO_MOVES_SP},
        {"walltime", RP_GO_MOVES_SP},
    };
    if (strcmp(name, "gogo") == 0 || strcmp(name, "time.now") == 0 ||
        strcmp(name, "time.now.abi0") == 0)
        return RP_GO_MOVES_SP;
    if (strncmp(name, PACKAGE, strlen(PACKAGE)) != 0)
        return RP_GO_ORDINARY;
    name += strlen(PACKAGE);
    for (size_t i = 0; i < RP_COUNT(known); i++) {
        size_t length = strlen(known[i].name);
        if (strncmp(name, known[i].name, length) == 0 &&
            (name[length] == '\0' || strcmp(name + length, ".abi0") == 0))
            return known[i].kind;
    }
    return RP_GO_ORDINARY;
}

struct rp_go_frames rp_go_frames_find(struct rp_memory *file, const struct rp_section_ops *ops)
{
    struct rp_section note = rp_section_load(file, ops, ".go.buildinfo");
    struct rp_go_frames frames = {.is_go = note.size > 0};
    rp_section_free(ops, &note);
    if (!frames.is_go)
        return frames;
    struct rp_section symbols = rp_section_load(file, ops, ".symtab");
    struct rp_section names = rp_section_load(file, ops, ".strtab");
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size && frames.count < RP_MAX_GO_FRAMES;
         at += sizeof symbol) {
        memcpy(&symbol, symbols.bytes + at, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size)
            continue;
        enum rp_go_frame kind = kind_of((const char *)names.bytes + symbol.st_name);
        frames.functions[frames.count].start = symbol.st_value;
        frames.functions[frames.count].kind = kind;
        frames.count += kind != RP_GO_ORDINARY;
    }
    rp_section_free(ops, &symbols);
    rp_section_free(ops, &names);
    return frames;
}

enum rp_go_frame rp_go_frame_at(const struct rp_go_frames *frames, uint64_t start)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->functions[i].start == start)
            return frames->functions[i].kind;
    return RP_GO_ORDINARY;
}
