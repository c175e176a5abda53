// Overloads and lambdas, both inlined and not, and a constructor with two variants.
#include "work.h"

#define INLINED __attribute__((always_inline))

APART void scale(int)
{
    after_wait = WAIT();
}

APART void scale(double)
{
    after_wait = WAIT();
}

INLINED static inline void shift(int)
{
    after_wait = WAIT();
}

INLINED static inline void shift(double)
{
    after_wait = WAIT();
}

struct Root {
};
struct Shape : virtual Root {
    APART Shape()
    {
        after_wait = WAIT();
    }
};
struct Square : Shape {
};

int main()
{
    auto parse = []() INLINED { after_wait = WAIT(); };
    auto render = []() INLINED { after_wait = WAIT(); };
    auto volatile out_of_line = &decltype(render)::operator();
    scale(1);
    scale(1.0);
    shift(1);
    shift(1.0);
    parse();
    render();
    (render.*out_of_line)();
    Shape shape;
    Square square;
}
