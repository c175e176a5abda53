#include "sampler/linux/remote/program.h"

#include <fcntl.h>
#include <string.h>

#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"

#define MAX_AUXILIARY_ENTRIES 64
#define MAX_DYNAMIC_ENTRIES 256
#define SEARCHED_MAPS_SIZE (64 * RP_KIB)
#define PAGE_MASK UINT64_C(4095)

static size_t read_file(int folder, const char *name, void *bytes, size_t size)
{
    int fd = folder < 0 ? -1 : rp_sys_open(folder, name, O_RDONLY);
    size_t done = 0;
    for (long got; fd >= 0 && done < size &&
                   (got = rp_sys_read_at(fd, (char *)bytes + done, size - done, done)) > 0;)
        done += (size_t)got;
    rp_sys_close(fd);
    return done;
}

static uint64_t auxiliary_value(const Elf64_auxv_t *vector, uint64_t type)
{
    for (size_t i = 0; i < MAX_AUXILIARY_ENTRIES && vector[i].a_type != AT_NULL; i++)
        if (vector[i].a_type == type)
            return vector[i].a_un.a_val;
    return 0;
}

/* The address of the entry's value, or 0. */
static uint64_t dynamic_slot(struct rp_memory *memory, const struct rp_elf_image *image,
                             int64_t tag)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size =
        image->dynamic ? rp_memory_read(memory, image->dynamic, entries, sizeof entries) : 0;
    for (size_t i = 0; i < size / sizeof *entries && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == tag)
            return image->dynamic + i * sizeof *entries + offsetof(Elf64_Dyn, d_un);
    return 0;
}

/* After `ld.so PROGRAM`. Of all that is mapped, only a program has a slot for the loader. */
static bool search_maps(int folder, struct rp_memory *memory, struct rp_program *program)
{
    static char text[SEARCHED_MAPS_SIZE];
    text[read_file(folder, "maps", text, sizeof text - 1)] = '\0';
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        const char *field = line;
        struct rp_elf_image image;
        if (strstr(line, "p 00000000 ") && strchr(line, '/') &&
            rp_elf_image_of_library(memory, rp_procfs_number(&field, 16), &image) &&
            (program->loader_state_slot = dynamic_slot(memory, &image, DT_DEBUG))) {
            program->executable = image;
            return true;
        }
    }
    return false;
}

bool rp_program_find(int folder, struct rp_memory *memory, struct rp_program *program)
{
    Elf64_auxv_t vector[MAX_AUXILIARY_ENTRIES] = {0};
    read_file(folder, "auxv", vector, sizeof vector);
    *program = (struct rp_program){.loader_base = auxiliary_value(vector, AT_BASE),
                                   .vdso_base = auxiliary_value(vector, AT_SYSINFO_EHDR)};
    uint64_t headers = auxiliary_value(vector, AT_PHDR);
    struct rp_elf_image *image = &program->executable;
    /* A static program may lack the segment from which the second way takes the bias. */
    if (headers == 0 ||
        (!rp_elf_image_of_library(memory, headers & ~PAGE_MASK, image) &&
         !rp_elf_image_of_executable(memory, headers, auxiliary_value(vector, AT_PHNUM), image)))
        return false;
    program->loader_state_slot = dynamic_slot(memory, image, DT_DEBUG);
    if (program->loader_base == 0 && program->loader_state_slot == 0 && image->dynamic != 0) {
        program->loader_base = image->bias;
        program->is_still_to_come = !search_maps(folder, memory, program);
    }
    return true;
}
