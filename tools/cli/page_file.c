#include "tools/cli/page_file.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "sdk/settings/options.h"
#include "tools/report/cells.h"

int rp_cli_write_page(struct rp_page_data *data, struct rp_output *output, struct rp_error *error)
{
    struct rp_buffer page = {0};
    int result = rp_page_write(data, &page, error);
    if (result == 0)
        result = rp_output_write(output, &page, error);
    rp_buffer_free(&page);
    return result;
}

/* The browser outlives us and our terminal. If it does not start, the user still has the path. */
static void open_in_browser(char *path)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char opener[] = "xdg-open";
    posix_spawnp(NULL, opener, &files, &attributes, (char *[]){opener, path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
}

void rp_cli_present_page(const struct rp_output *output, bool may_open)
{
    char path[PATH_MAX];
    if (output->kind == RP_OUTPUT_STREAM || !realpath(output->path, path))
        return;
    rp_print_line(stdout, "%s", path);
    if (may_open && isatty(STDOUT_FILENO) &&
        (rp_environment_get("DISPLAY") || rp_environment_get("WAYLAND_DISPLAY")))
        open_in_browser(path);
}
