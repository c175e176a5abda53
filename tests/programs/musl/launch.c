/* launch LIBRARIES COMMAND...: preloads those instead of what `rumprof run` chose. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 2 && setenv("LD_PRELOAD", argv[1], 1) == 0)
        execvp(argv[2], argv + 2);
    return 127;
}
