// The app's own uploader. It keeps each profile as a whole HTTP request in a folder, from which a
// real SDK's network code would send it. rumprof's upload thread calls take().
#pragma once

#include <fcntl.h>
#include <rumprof_service.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

class Uploader
{
  public:
    explicit Uploader(std::filesystem::path folder) : folder_(std::move(folder))
    {
    }

    // No exception may pass into rumprof. After LATER, it offers the profile again.
    static rumprof_upload_result take(void *self, const rumprof_upload *upload) noexcept
    {
        try {
            bool is_stored = static_cast<Uploader *>(self)->store(*upload);
            return is_stored ? RUMPROF_UPLOAD_TAKEN : RUMPROF_UPLOAD_LATER;
        } catch (const std::exception &) {
            return RUMPROF_UPLOAD_LATER;
        }
    }

    // rumprof deletes what it still has when consent is denied, but these copies are the app's.
    void set_allowed(bool is_allowed)
    {
        std::lock_guard guard(lock_);
        is_allowed_ = is_allowed;
        std::error_code ignored;
        if (is_allowed)
            return;
        for (const auto &file : std::filesystem::directory_iterator(folder_, ignored))
            if (file.path().extension() == ".http")
                std::filesystem::remove(file, ignored);
    }

  private:
    static std::string request(const rumprof_upload &upload)
    {
        std::string boundary = upload.idempotency_key, body;
        auto add = [&](const std::string &name, const std::string &file, std::string_view bytes) {
            body += "--" + boundary + "\r\nContent-Disposition: form-data; name=\"" + name +
                    "\"; filename=\"" + file + "\"\r\n\r\n";
            body.append(bytes).append("\r\n");
        };
        add("event", "event.json", upload.event);
        add(upload.pprof_name, upload.pprof_name,
            {static_cast<const char *>(upload.pprof), upload.pprof_size});
        if (upload.rum_events)
            add("rum-mobile-events.json", "rum-mobile-events.json", upload.rum_events);
        body += "--" + boundary + "--";
        return "POST /api/v2/profile HTTP/1.1\r\nDD-IDEMPOTENCY-KEY: " + boundary +
               "\r\nContent-Type: multipart/form-data; boundary=" + boundary +
               "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    }

    // Whole and on the disk before rumprof deletes its own. The key makes a second offer harmless.
    bool store(const rumprof_upload &upload)
    {
        std::lock_guard guard(lock_);
        if (!is_allowed_)
            return false;
        std::filesystem::create_directories(folder_);
        std::string bytes = request(upload);
        std::filesystem::path partial = folder_ / ".partial.http";
        int fd = open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (fd < 0)
            return false;
        bool is_whole =
            write(fd, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) &&
            fsync(fd) == 0;
        close(fd);
        if (is_whole)
            std::filesystem::rename(partial,
                                    folder_ / (upload.idempotency_key + std::string(".http")));
        return is_whole;
    }

    std::filesystem::path folder_;
    std::mutex lock_;
    bool is_allowed_ = true;
};
