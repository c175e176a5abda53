// A second unit, with its own copies of the same templates, and code that nothing calls.
#include <map>
#include <set>
#include <string>

int unused(int count)
{
    std::set<double> numbers;
    for (int i = 0; i < count; i++)
        numbers.insert(i * 1.5);
    return static_cast<int>(numbers.size());
}

int count_word(const std::string &word)
{
    static std::map<std::string, int> counts;
    return counts[word]++ % 2;
}
