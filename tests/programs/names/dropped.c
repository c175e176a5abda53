/* Code that nothing calls, large enough to reach from address 0 far into the code that stays. */
#define TEN(text) text text text text text text text text text text
#define WORK() TEN(TEN(TEN(sink = sink * 3 + 1;)))

static volatile unsigned sink;

#define DROPPED(name, work)                                                                        \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        work                                                                                       \
    }

DROPPED(large, WORK())
DROPPED(later, TEN(TEN(sink = sink + 1;)))
