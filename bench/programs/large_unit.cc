// One of the many like units of a very large program. Each copy adds its work to the program's
// list.
#include <algorithm>
#include <map>
#include <sstream>
#include <unordered_map>
#include <vector>

extern "C" void add_work(unsigned (*work)(unsigned));

namespace
{
unsigned work(unsigned seed)
{
    static std::map<std::string, unsigned> counts;
    static std::unordered_map<unsigned, std::string> keys;
    std::ostringstream text;
    text << "key" << seed % 97;
    counts[keys[seed % 89] = text.str()]++;
    std::vector<unsigned> numbers(50);
    std::generate(numbers.begin(), numbers.end(), [&] { return seed = seed * 69069 + 1; });
    std::sort(numbers.begin(), numbers.end());
    return numbers[0];
}

__attribute__((constructor)) void join()
{
    add_work(work);
}
} // namespace
