// Nested scopes and inlined calls, in as little debug information as will hold them.
namespace
{
struct Cart {
    int total(const volatile int *prices, int count)
    {
        auto price = [&](int i) { return prices[i] < 0 ? (__builtin_trap(), 0) : prices[i]; };
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum += price(i);
        return sum;
    }
};
} // namespace

int checkout(const volatile int *prices, int count)
{
    return Cart().total(prices, count);
}
