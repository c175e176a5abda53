/*
 * derive_oracle LIBRARY
 *
 * Decodes each function of the library, and compares the rules that we derive after each call with
 * those in its tables. Prints the counts as JSON.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "sampler/linux/elf_image.h"
#include "sampler/unwind/x86_64/derive.h"
#include "sampler/unwind/x86_64/instruction.h"

static struct rp_memory memory;
static struct rp_elf_image image;
static long functions, undecoded, calls, same, different;

static int32_t place_of_frame_pointer(const struct rp_cfi *cfi)
{
    return cfi->row.rules[RP_REG_FP] == RP_RULE_AT_OFFSET ? cfi->row.operands[RP_REG_FP] : 0;
}

static void compare(uint64_t address)
{
    struct rp_cfi tabled, derived;
    if (!rp_cfi_find(&memory, image.eh_frame_hdr, address - 1, &tabled) ||
        tabled.row.cfa_register != RP_REG_SP)
        return;
    calls++;
    if (!rp_derive_rules(&memory, address, true, false, &derived))
        return;
    if (derived.row.cfa_register == RP_REG_SP &&
        derived.row.cfa_operand == tabled.row.cfa_operand &&
        place_of_frame_pointer(&derived) == place_of_frame_pointer(&tabled))
        same++;
    else
        different++;
}

int main(int argc, char **argv)
{
    const struct link_map *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    memory.task = getpid();
    if (!library || !rp_elf_image_of_library(&memory, library->l_addr, &image))
        return 2;
    for (uint64_t start = image.start; start < image.limit; start += 16) {
        struct rp_cfi function;
        if (!rp_cfi_find(&memory, image.eh_frame_hdr, start, &function))
            continue;
        uint64_t end = function.function_start + function.function_size;
        struct rp_reader reader;
        struct rp_instruction code;
        rp_reader_start(&reader, &memory, function.function_start);
        while (reader.address < end && rp_instruction_read(&reader, &code))
            if (code.map == 0 && code.opcode == 0xe8)
                compare(reader.address);
        functions++;
        undecoded += reader.address != end;
        start = (end - 1) & ~UINT64_C(15);
    }
    printf("{\"functions\":%ld,\"undecoded\":%ld,\"calls\":%ld,\"same\":%ld,\"different\":%ld}\n",
           functions, undecoded, calls, same, different);
    return 0;
}
