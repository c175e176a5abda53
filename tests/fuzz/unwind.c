/*
 * A made-up process, through the unwinder. The input is a `struct scene`, a copy of the stack, and
 * a loaded library with its headers, code and .eh_frame. No other memory can be read.
 */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "linux_context.h"
#include "sampler/linux/elf_image.h"
#include "sampler/mach/image.h"
#include "sampler/unwind/expression.h"
#include "sampler/unwind/unwinder.h"
#include "tests/fuzz/subject/chain.h"
#include "tests/fuzz/support/macho.h"

#define STACK_SIZE 640
#define SNIPPET_ADDRESS 0x1000
#define TABLES_SIZE 320 /* about so much of the library's end */

struct scene {
    struct rp_registers registers;
    uint64_t library_address, stack_address;
    uint64_t is_live;    /* the stack is fetched, as a blocked thread's is */
    uint8_t snippet[64]; /* read on its own, as an expression and as code */
};

static struct rp_stack_part regions[3];
static struct rp_module module;

STAND_IN(size_t, rp_memory_read, struct rp_memory *memory, uint64_t at, void *bytes, size_t size)
{
    (void)memory;
    for (const struct rp_stack_part *part = regions; part < regions + RP_COUNT(regions); part++) {
        uint64_t offset = at - part->address;
        if (offset < part->size) {
            size = RP_MIN(size, part->size - offset);
            memcpy(bytes, part->bytes + offset, size);
            return size;
        }
    }
    return 0;
}

static bool is_in_module(uint64_t address)
{
    return address >= module.record.start && address < module.record.limit;
}

STAND_IN(struct rp_module *, rp_modules_find, struct rp_modules *all, uint64_t at, bool *in_doubt)
{
    (void)all;
    *in_doubt = at == module.record.limit + 1;
    return is_in_module(at) ? &module : NULL;
}

static void find_module(struct rp_memory *memory, uint64_t address)
{
    static uint32_t serial; /* so that nothing cached for an earlier input is found */
    struct rp_elf_image image;
    rp_elf_image_of_executable(memory, address + sizeof(Elf64_Ehdr), 4, &image);
    module = (struct rp_module){.serial = ++serial, .may_derive_rules = true};
    if (!rp_elf_image_of_library(memory, address, &image))
        return;
    REQUIRE(image.start < image.limit && image.build_id_size <= RP_MAX_BUILD_ID);
    module.record = (struct rp_module_record){.start = image.start, .limit = image.limit};
    module.eh_frame_hdr = image.eh_frame_hdr;
}

/* Returns how many of the addresses tried are in functions. */
static int read_macho(struct rp_memory *memory, uint64_t address)
{
    struct rp_mach_image image;
    struct rp_mach_bookmarks kept = {0};
    int found = 0;
    if (!rp_mach_image_read(memory, address, &image))
        return 0;
    for (uint64_t offset = UINT64_C(1) << 34; offset > 0; offset /= 4) {
        uint64_t start = rp_mach_image_function(memory, &image, &kept, address + offset);
        REQUIRE(start == 0 || start - address <= offset);
        REQUIRE(start == rp_mach_image_function(memory, &image, &(struct rp_mach_bookmarks){0},
                                                address + offset));
        found += start != 0;
    }
    return found;
}

static void unwind(struct rp_unwinder *unwinder, const struct scene *scene, struct rp_trace *trace)
{
    static uint8_t chunk[RP_STACK_CHUNK];
    struct rp_stack_view copy = {.parts = {regions[0]}};
    struct rp_stack_view live = {.live = unwinder->sites.memory, .chunk = chunk};
    rp_unwind(unwinder, &scene->registers, scene->is_live & 1 ? &live : &copy, trace);
    REQUIRE(live.fetched <= RP_MAX_STACK_BYTES);
    REQUIRE(trace->count <= RP_MAX_FRAMES && trace->root < RP_MARKER_COUNT);
    REQUIRE(trace->count > 0 || trace->root != RP_MARKER_NONE);
    for (const struct rp_frame *frame = trace->frames; frame < trace->frames + trace->count;
         frame++)
        REQUIRE(frame->module ? is_in_module(frame->address) || is_in_module(frame->address - 1)
                              : frame->function_offset == 0);
}

/* Whole stacks seldom lead to these readers. */
static void read_snippet(struct rp_memory *memory, const struct scene *scene)
{
    const uint64_t start = SNIPPET_ADDRESS, end = start + sizeof scene->snippet;
    struct rp_stack_view stack = {.parts = {regions[0]}};
    struct rp_reader reader;
    uint64_t value;
    regions[2] = (struct rp_stack_part){start, sizeof scene->snippet, scene->snippet};
    rp_reader_start(&reader, memory, start);
    rp_expression_evaluate(&reader, &scene->registers, &stack, NULL, &value);
    rp_arch_call_before(memory, start + 8);
    rp_arch_locals(memory, start, end, start + 4);
    rp_arch_jumps_into(memory, start, end, end, RP_KIB);
    regions[2].size = 0;
}

/* Returns how many frames or functions it found. */
static size_t examine(struct rp_bytes input)
{
    static struct rp_memory memory;
    static struct rp_unwinder unwinder = {.sites.memory = &memory};
    static struct rp_trace first, again;
    struct scene scene;
    if (input.size < sizeof scene)
        return 0;
    memcpy(&scene, bytes_take(&input, sizeof scene).data, sizeof scene);
    scene.registers.known |= UINT64_C(1) << RP_REG_SP | UINT64_C(1) << RP_REG_PC;
    struct rp_bytes stack = bytes_copy(bytes_take(&input, STACK_SIZE));
    regions[0] = (struct rp_stack_part){scene.stack_address, stack.size, (uint8_t *)stack.data};
    regions[1] = (struct rp_stack_part){scene.library_address, input.size, (uint8_t *)input.data};
    read_snippet(&memory, &scene);
    find_module(&memory, scene.library_address);
    unwind(&unwinder, &scene, &first);
    /* What is cached changes no answer. */
    unwind(&unwinder, &scene, &again);
    REQUIRE(again.count == first.count && again.root == first.root);
    for (size_t i = 0; i < first.count; i++)
        REQUIRE(again.frames[i].address == first.frames[i].address);
    size_t functions = (size_t)read_macho(&memory, scene.library_address);
    free((void *)stack.data);
    return RP_MAX(first.count, functions);
}

void fuzz_one(struct rp_bytes input)
{
    examine(input);
}

static ucontext_t context;
static uint8_t stack_copy[STACK_SIZE];

/* Byte by byte, since a sanitizer has fenced off parts of the frames above the chain. */
__attribute__((no_sanitize("address"))) static void copy_stack(void)
{
    const volatile uint8_t *stack = (const uint8_t *)rp_context_stack_pointer(&context);
    for (size_t i = 0; i < STACK_SIZE; i++)
        stack_copy[i] = stack[i];
}

static void seed_scene(const struct scene *scene, struct rp_bytes library, size_t least_found)
{
    struct rp_buffer seed = {0};
    rp_buffer_append(&seed, scene, sizeof *scene);
    rp_buffer_append(&seed, stack_copy, sizeof stack_copy);
    rp_buffer_append(&seed, library.data, library.size);
    REQUIRE(examine(bytes_of(&seed)) >= least_found);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
}

/* The library's first segment has all but its data. */
static void seed_from_library(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", SUBJECT_FOLDER, name);
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void (*run)(const struct chain_calls *) = dlsym(library, "chain_run");
    Dl_info info;
    REQUIRE(run && dladdr((void *)run, &info));
    run(&(struct chain_calls){getcontext, &context, copy_stack});
    const Elf64_Ehdr *header = info.dli_fbase;
    const Elf64_Phdr *segment = (const void *)((const char *)header + header->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    struct rp_bytes image = {info.dli_fbase, segment->p_filesz};
    struct scene scene = {.library_address = (uintptr_t)header,
                          .stack_address = rp_context_stack_pointer(&context),
                          /* The linker's rule for a PLT stub on x86-64. */
                          .snippet = "\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"};
    rp_context_registers(&context, &scene.registers);
    seed_scene(&scene, image, CHAIN_DEPTH);
    scene.registers.known = 0;
    scene.is_live = true;
    seed_scene(&scene, image, 1);
    dlclose(library);
}

void fuzz_make_seeds(void)
{
    seed_from_library("chain.so");
    seed_from_library("chain-fp.so");
    seed_scene(&(struct scene){.library_address = 0x100000}, example_macho(), 2);
}

/* Mostly keeps the size, since bytes that move would break every address. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint8_t piece[32];
    uint64_t random = seed, choice = rp_random_next(&random) % 16;
    if (size < sizeof(struct scene) + TABLES_SIZE || choice == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    size_t at = rp_random_next(&random) % (size - sizeof piece + 1);
    if (choice < 4)
        at = offsetof(struct scene, snippet) + at % 2 * (at % sizeof piece);
    else if (choice < 10)
        at = size - sizeof piece - at % TABLES_SIZE;
    memcpy(piece, data + at, sizeof piece);
    memcpy(data + at, piece, LLVMFuzzerMutate(piece, sizeof piece, sizeof piece));
    return size;
}
