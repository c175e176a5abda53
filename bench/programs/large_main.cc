// large SECONDS: works in its units, in the Nth a share of 1/N, as hot and cold code does.
#include <chrono>
#include <cmath>
#include <cstdlib>

static unsigned (*works[65536])(unsigned);
static unsigned count;

extern "C" void add_work(unsigned (*work)(unsigned))
{
    works[count++] = work;
}

int main(int, char **argv)
{
    auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(atof(argv[1]));
    srand48(end.time_since_epoch().count());
    for (unsigned seed = 0; std::chrono::steady_clock::now() < end;) {
        auto work = works[static_cast<unsigned>(std::pow(count + 1, drand48())) - 1];
        for (int i = 0; i < 200; i++)
            work(seed++);
    }
    return 0;
}
