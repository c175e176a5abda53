/*
 * What reaches the observer before any sample: a hello, and the variable that names the observer.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tests/fuzz/support/harness.h"
#include "tools/observer/greeter.h"
#include "tools/observer/settings_list.h"

#define KEY "01234567-89ab-cdef-0123-456789abcdef"
#define ADDRESS KEY ":" KEY ":1000:0:9900990"
#define NOW_NS (1000 * RP_SECOND)

static void read_settings(const struct rp_greeting *greeting,
                          const struct rp_observer_address *address)
{
    struct rp_buffer kept = {0}, again = {0};
    rp_settings_list_filter(&kept, greeting->hello.settings, greeting->settings_size);
    RP_EACH_ENTRY(entry, kept.data, kept.size)
    {
        REQUIRE(rp_hello_is_setting(entry));
    }
    REQUIRE(!rp_settings_list_find(kept.data, kept.size, "DD_API_KEY"));
    rp_settings_list_filter(&again, kept.data, kept.size);
    REQUIRE(bytes_equal(bytes_of(&kept), bytes_of(&again)));

    /* The stub and the observer must come to the same socket. */
    struct sockaddr_un stubs, observers;
    unsigned size =
        rp_observer_socket(&stubs, address, greeting->hello.settings, greeting->settings_size);
    rp_observer_socket(&observers, address, kept.data, kept.size);
    bool are_all_settings = kept.size == greeting->settings_size;
    REQUIRE(size <= sizeof stubs && (!are_all_settings || memcmp(&stubs, &observers, size) == 0));
    rp_buffer_free(&kept);
    rp_buffer_free(&again);
}

static bool examine(struct rp_bytes input)
{
    static struct rp_greeting greeting;
    struct rp_observer_address address;
    char *text = strndup(input.data, input.size);
    rp_observer_address_parse(text, &address);
    free(text);

    REQUIRE(rp_observer_address_parse(ADDRESS, &address));
    const struct rp_hello *hello = &greeting.hello;
    memset(&greeting, 'x', sizeof greeting);
    memcpy(&greeting.hello, input.data, RP_MIN(input.size, sizeof *hello));
    if (!rp_greeting_check(&greeting, input.size, &address, NOW_NS))
        return false;
    REQUIRE(memcmp(hello->token, KEY, RP_SHOWN_TOKEN_SIZE) == 0 && hello->process_id > 0);
    REQUIRE(memchr(hello->process_name, '\0', sizeof hello->process_name));
    REQUIRE(hello->time_ns > 0 && hello->time_ns <= NOW_NS);
    REQUIRE(hello->thread_cpu_ns >= 0 && hello->thread_cpu_ns < hello->time_ns);
    REQUIRE(offsetof(struct rp_hello, settings) + greeting.settings_size <= input.size);
    read_settings(&greeting, &address);
    return true;
}

void fuzz_one(struct rp_bytes input)
{
    examine(input);
}

void fuzz_make_seeds(void)
{
    static const char settings[] = "RUMPROF_HZ=250\0HOME=/home/ann\0DD_TAGS=a:b\0DD_API_KEY=1";
    static struct rp_hello hello = {
        .version = RP_HELLO_VERSION, .process_id = 7, .time_ns = RP_SECOND, .process_name = "host"};
    memcpy(hello.token, KEY, sizeof hello.token);
    memcpy(hello.settings, settings, sizeof settings);
    struct rp_bytes seed = {(char *)&hello, offsetof(struct rp_hello, settings) + sizeof settings};
    REQUIRE(examine(seed));
    fuzz_seed(seed);
    fuzz_seed(LITERAL(ADDRESS));
}
