// A small C++ app with a RUM session, two views, a hang and a question of consent. It uses the
// light service, and its own uploader. docs/guide/embedding.md builds and explains it.
#include <rumprof.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <random>
#include <thread>

#include "uploader.h"

using namespace std::chrono_literals;

namespace
{

std::string new_uuid()
{
    std::random_device random;
    std::string uuid = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
    for (char &digit : uuid)
        digit = digit == 'x' ? "0123456789abcdef"[random() % 16] : digit;
    return uuid;
}

// An app goes on when its profiler cannot.
void check(const char *what, int result)
{
    if (result != 0)
        std::fprintf(stderr, "notes: %s: %s\n", what, rumprof_strerror(result));
}

void print_log(void *, rumprof_log_level level, const char *message)
{
    if (level <= RUMPROF_LOG_WARNING)
        std::fprintf(stderr, "notes: %s\n", message);
}

// The part that a RUM SDK would hold.
class Monitor
{
  public:
    explicit Monitor(const char *folder) : uploader_(folder)
    {
        rumprof_options options{};
        options.size = sizeof options;
        options.service = "notes";
        options.app_version = "1.0.0";
        options.application_id = "0b7e5c1a-92d4-4f3b-8a66-1c2d3e4f5a6b";
        options.continuous_sample_rate = 100; // percent of sessions; the default is 5
        options.app_launch_sample_rate = RUMPROF_RATE_NEVER;
        options.record_cpu_time = RUMPROF_SWITCH_ON;
        options.log = print_log;
        check("enable", rumprof_enable(RUMPROF_CONSENT_PENDING, &options));

        std::string session = new_uuid();
        check("session", rumprof_set_session(options.application_id, session.c_str(), 100));
        std::printf("session %s\n", session.c_str());
        check("watch", rumprof_watch_thread(250));

        rumprof_service_options uploads{};
        uploads.size = sizeof uploads;
        uploads.service = options.service;
        uploads.upload = Uploader::take;
        uploads.upload_context = &uploader_;
        uploads.log = print_log;
        check("service", rumprof_service_start(&uploads, &service_));
    }

    ~Monitor()
    {
        check("disable", rumprof_disable());
        if (service_)
            check("upload", rumprof_service_stop(service_, 30000));
    }

    void set_consent(bool is_granted)
    {
        uploader_.set_allowed(is_granted);
        check("consent",
              rumprof_set_consent(is_granted ? RUMPROF_CONSENT_GRANTED : RUMPROF_CONSENT_DENIED));
    }

    // One turn of the event loop. rumprof takes one of 250 ms or more for a hang.
    void show(const char *view, void (*handler)())
    {
        check("view", rumprof_set_view(new_uuid().c_str(), view));
        rumprof_thread_busy();
        handler();
        rumprof_thread_idle();
    }

  private:
    Uploader uploader_;
    rumprof_service *service_ = nullptr;
};

// The app.

std::mutex database;

void draw_list()
{
    auto end = std::chrono::steady_clock::now() + 100ms;
    while (std::chrono::steady_clock::now() < end)
        continue;
}

void back_up(std::promise<void> has_lock)
{
    std::lock_guard guard(database);
    has_lock.set_value();
    std::this_thread::sleep_for(600ms);
}

// The app's bug: the event loop waits for the database while a backup holds it.
void save_note()
{
    std::promise<void> has_lock;
    std::future<void> started = has_lock.get_future();
    std::thread backup(back_up, std::move(has_lock));
    started.wait();
    {
        std::lock_guard guard(database);
        std::puts("note saved");
    }
    backup.join();
}

} // namespace

int main(int argc, char **argv)
{
    std::string_view answer = argc == 3 ? argv[2] : "";
    if (answer != "yes" && answer != "no") {
        std::fputs("usage: notes FOLDER yes|no, the answer to \"May we send profiles?\"\n", stderr);
        return 2;
    }
    Monitor monitor(argv[1]);
    monitor.show("List", draw_list);
    monitor.set_consent(answer == "yes");
    monitor.show("Editor", save_note);
}
