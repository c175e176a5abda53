/* Takes the steps that its arguments name, in order, and fails if one does. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096

__attribute__((weak)) void work(void);
static void (*works[32])(void) = {work}; /* the program's own, if any, then the libraries' */
static size_t last;
static void *library;
static char *generated;

static int take_library(void *handle)
{
    library = handle;
    works[++last] = library ? (void (*)(void))dlsym(library, "work") : NULL;
    return !works[last];
}

static int copy(const char *file, const char *path)
{
    int from = open(file, O_RDONLY), to = creat(path, 0755);
    return sendfile(to, from, NULL, 1 << 30) <= 0 || close(to);
}

static int load_from_memory(const char *file)
{
    char path[32];
    int from = open(file, O_RDONLY), to = memfd_create("unpacked", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", to);
    return sendfile(to, from, NULL, 1 << 30) <= 0 || take_library(dlopen(path, RTLD_NOW));
}

/* As those do who put code on huge pages: in anonymous memory, or else in a memfd. */
static int move_code(struct dl_phdr_info *file, size_t size, void *how)
{
    (void)size;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        uintptr_t start = file->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type != PT_LOAD || (uintptr_t)works[last] - start >= part->p_memsz)
            continue;
        start -= start % PAGE;
        size_t length = (end - start + PAGE - 1) / PAGE * PAGE;
        int fd = strcmp(how, "memfd") == 0 ? memfd_create("huge", 0) : -1;
        if (fd >= 0 && ftruncate(fd, (off_t)length) != 0)
            return 0;
        void *copy = mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC,
                          fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
        memcpy(copy, (void *)start, length);
        return mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
    }
    return 0;
}

static const char *map_path(void)
{
    static char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    return path;
}

static int name_generated(const char *name)
{
    FILE *map = fopen(map_path(), "a");
    return !map || fprintf(map, "%lx 10 %s\n", (uintptr_t)generated, name) < 0 || fclose(map);
}

static int generate(void)
{
    /* push %rbp; mov %rsp,%rbp; 1: dec %edi; jnz 1b; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff,
                                         0xcf, 0x75, 0xfc, 0x5d, 0xc3};
    generated =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return generated == MAP_FAILED || !memcpy(generated, code, sizeof code);
}

/* Returns how many words the step has, or 0 if it failed. */
__attribute__((noinline)) static int prepare(char **words)
{
#define STEP(name, count, fails)                                                                   \
    if (strcmp(words[0], name) == 0)                                                               \
    return (fails) ? 0 : (count)
    STEP("load", 2, take_library(dlopen(words[1], RTLD_NOW)));
    STEP("load-apart", 2, take_library(dlmopen(LM_ID_NEWLM, words[1], RTLD_NOW)));
    STEP("load-from-memory", 2, load_from_memory(words[1]));
    STEP("unload", 1, (last--, dlclose(library)));
    STEP("occupy", 2,
         mmap((void *)strtoul(words[1], NULL, 0), 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
              -1, 0) == MAP_FAILED);
    STEP("move-code", 2, !dl_iterate_phdr(move_code, words[1]));
    STEP("delete", 2, unlink(words[1]));
    STEP("rename", 3, rename(words[1], words[2]));
    STEP("chdir", 2, chdir(words[1]));
    STEP("become", 2, setuid((uid_t)strtoul(words[1], NULL, 10)));
    STEP("chroot", 2, chroot(words[1]));
    STEP("mount", 2, mount("none", words[1], "tmpfs", 0, NULL));
    STEP("unmount", 2, umount(words[1]));
    STEP("copy", 3, copy(words[1], words[2]));
    STEP("generate", 1, generate());
    STEP("name", 2, name_generated(words[1]));
    STEP("delete-map", 1, unlink(map_path()));
    STEP("await-input", 1, puts("ready") < 0 || fflush(stdout) || getchar() == EOF);
    return 0;
}

int main(int argc, char **argv)
{
    for (int i = 1, count; i < argc; i += count) {
        count = 1;
        if (strcmp(argv[i], "work") == 0) {
            for (size_t j = 0; j <= last; j++)
                if (works[j])
                    works[j]();
        } else if (strcmp(argv[i], "run-generated") == 0) {
            for (long end = ticked_ms() + 100; ticked_ms() < end;)
                ((void (*)(unsigned))generated)(1000000);
        } else if (!(count = prepare(argv + i))) {
            perror(argv[i]);
            return 1;
        }
    }
    return 0;
}
