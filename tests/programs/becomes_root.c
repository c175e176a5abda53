/* To be made setuid. It takes root's real id too if it has an argument, as sudo does. */
#include <time.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1 && setuid(0) != 0)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 4)
        for (volatile int i = 0; i < 1000000; i++) {
        }
    return geteuid() != 0;
}
