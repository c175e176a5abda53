/*
 * Runs x86-64 code from an anonymous page. With an argument, it names that code in a perf map.
 * With a second, it calls the code briefly and often, through more generated code of that name.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LOOP_SIZE 10

int main(int argc, char **argv)
{
    static const unsigned char code[] = {
        /* push %rbp; mov %rsp,%rbp; 1: dec %edi; jnz 1b; pop %rbp; ret */
        0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3,
        /* The other encodings: push %rbp; mov %rsp,%rbp; call the loop; pop %rbp; ret $0 */
        0x55, 0x48, 0x8b, 0xec, 0xe8, 0xed, 0xff, 0xff, 0xff, 0x5d, 0xc2, 0x00, 0x00};
    char *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED ||
        mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC) != 0)
        return 1;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    if (argc > 1) {
        FILE *map = fopen(path, "w");
        if (!map)
            return 1;
        fprintf(map, "%lx %x %s\n", (uintptr_t)page, LOOP_SIZE, argv[1]);
        if (argc > 2)
            fprintf(map, "%lx %zx %s\n", (uintptr_t)page + LOOP_SIZE, sizeof code - LOOP_SIZE,
                    argv[2]);
        fclose(map);
    }
    while (argc <= 2 && clock() < CLOCKS_PER_SEC / 5)
        ((void (*)(unsigned))page)(1000000);
    while (argc > 2 && clock() < CLOCKS_PER_SEC)
        for (int i = 0; i < 100000; i++)
            ((void (*)(unsigned))(page + LOOP_SIZE))(1);
    return 0;
}
