// Optimized C++ as people write it: containers, algorithms and lambdas, many calls deep.
#include <algorithm>
#include <ctime>
#include <map>
#include <string>
#include <vector>

int count_word(const std::string &word);

int main()
{
    std::map<std::string, int> seen;
    std::vector<int> numbers(200);
    for (unsigned round = 0; std::clock() < CLOCKS_PER_SEC / 2; round++) {
        unsigned state = round;
        std::generate(numbers.begin(), numbers.end(), [&] { return state = state * 69069 + 1; });
        std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 999 > b % 999; });
        for (int number : numbers)
            seen[std::to_string(number % 500)] += count_word(std::to_string(number % 100));
    }
    return seen.empty();
}
