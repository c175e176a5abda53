// main > outer > inlined > leaf, with no library. Each call is the last thing on its line.
volatile int sink;

__attribute__((noinline)) void leaf()
{ // line: leaf
    sink = 1;
}

namespace shop
{
__attribute__((always_inline)) inline void inlined()
{
    leaf(); // line: shop::inlined
    sink = 2;
}

__attribute__((noinline)) void outer()
{
    inlined(); // line: shop::outer
}
} // namespace shop

int main()
{
    shop::outer(); // line: main
    return sink;
}
