// The main thread holds C++'s locks, and a thread named after each waits for it.
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <thread>

template <typename Wait> static void start(const char *name, Wait wait)
{
    std::thread([=] {
        pthread_setname_np(pthread_self(), name);
        wait();
        std::abort();
    }).detach();
}

int main()
{
    static std::mutex plain;
    static std::shared_mutex shared;
    plain.lock();
    shared.lock();
    start("mutex", [] { plain.lock(); });
    start("reader", [] { shared.lock_shared(); });
    start("writer", [] { shared.lock(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
}
