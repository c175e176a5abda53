#include "sampler/linux/mapped_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"

#define MAX_SEARCHED_DESCRIPTORS 1024

static bool strip_deleted(char *path)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(path), suffix = sizeof deleted - 1;
    bool is_deleted = length > suffix && strcmp(path + length - suffix, deleted) == 0;
    if (is_deleted)
        path[length - suffix] = '\0';
    return is_deleted;
}

static bool read_link(int folder, const char *link, char path[RP_MAPPED_PATH_SIZE])
{
    long size = rp_syscall(SYS_readlinkat, folder, link, path, RP_MAPPED_PATH_SIZE - 1);
    path[RP_MAX(size, 0)] = '\0';
    return size > 0 && path[0] == '/' && !strip_deleted(path);
}

static void append_hex(char *text, size_t size, uint64_t number)
{
    char digits[17] = "", *first = digits + sizeof digits - 1;
    for (; number > 0; number >>= 4)
        *--first = "0123456789abcdef"[number & 15];
    rp_format_text(text, size, first);
}

static void name_link(struct rp_mapped_file *file, bool is_of_thread, uint64_t start,
                      uint64_t limit)
{
    file->link[0] = '\0';
    /* A thread's folder has no such links. */
    rp_format_text(file->link, sizeof file->link, is_of_thread ? "../../map_files/" : "map_files/");
    append_hex(file->link, sizeof file->link, start);
    rp_format_text(file->link, sizeof file->link, "-");
    append_hex(file->link, sizeof file->link, limit);
}

static bool search_maps(int maps, bool is_of_thread, uint64_t address, struct rp_mapped_file *file)
{
    char text[4352];
    size_t kept = 0;
    uint64_t offset = 0;
    for (long got; (got = rp_sys_read_at(maps, text + kept, sizeof text - 1 - kept, offset)) > 0;) {
        offset += (uint64_t)got;
        text[kept + (size_t)got] = '\0';
        char *line = text;
        for (char *end; (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            const char *field = line;
            uint64_t start = rp_procfs_number(&field, 16);
            field += *field == '-';
            uint64_t limit = rp_procfs_number(&field, 16);
            if (address >= limit)
                continue;
            char *path = strchr(line, '/');
            if (address < start || !path)
                return false;
            name_link(file, is_of_thread, start, limit);
            /* The rights, the offset and the device come first. */
            for (int i = 0; i < 4 && field; i++)
                field = (field = strchr(field, ' ')) ? field + 1 : NULL;
            file->inode = field ? rp_procfs_number(&field, 10) : 0;
            file->is_deleted = strip_deleted(path);
            file->path[0] = '\0';
            rp_format_text(file->path, sizeof file->path, path);
            return true;
        }
        kept = strlen(line);
        memmove(text, line, kept);
    }
    return false;
}

bool rp_mapped_file_find(int folder, bool is_of_thread, const struct rp_elf_image *image,
                         struct rp_mapped_file *file)
{
    if (folder < 0)
        return false;
    /*
     * Reading `maps` for each of many libraries takes quadratic time. This link is found at once,
     * if the code is still one mapping. Code that was moved shows as a deleted file.
     */
    uint64_t page_mask = getauxval(AT_PAGESZ) - 1;
    name_link(file, is_of_thread, image->start & ~page_mask,
              (image->limit + page_mask) & ~page_mask);
    file->is_deleted = false;
    if (read_link(folder, file->link, file->path))
        return true;
    int maps = rp_sys_open(folder, "maps", O_RDONLY);
    bool is_found = maps >= 0 && (search_maps(maps, is_of_thread, image->last_segment, file) ||
                                  search_maps(maps, is_of_thread, image->header, file));
    rp_sys_close(maps);
    return is_found;
}

struct descriptor_search {
    int descriptors;
    unsigned left;
    const struct rp_mapped_file *file;
    char found[16];
};

/* The link is read first, since `stat` could wait for any server that the host uses. */
static bool try_descriptor(void *context, const char *name)
{
    struct descriptor_search *search = context;
    char path[RP_MAPPED_PATH_SIZE];
    struct rp_sys_status status;
    read_link(search->descriptors, name, path);
    if (strcmp(path, search->file->path) == 0 &&
        rp_sys_stat(search->descriptors, name, &status) == 0 && status.inode == search->file->inode)
        rp_format_text(search->found, sizeof search->found, name);
    return !search->found[0] && --search->left > 0;
}

bool rp_descriptor_link_find(int folder, bool is_of_thread, struct rp_mapped_file *file)
{
    /* The sampler's thread has descriptors of its own. */
    const char *list = is_of_thread ? "../../fd/" : "fd/";
    if (!file->is_deleted)
        return false;
    struct descriptor_search search = {rp_sys_open(folder, list, O_RDONLY | O_DIRECTORY),
                                       MAX_SEARCHED_DESCRIPTORS, file, ""};
    if (search.descriptors >= 0)
        rp_sys_list_from(search.descriptors, &(int64_t){0}, try_descriptor, &search);
    rp_sys_close(search.descriptors);
    file->link[0] = '\0';
    rp_format_text(file->link, sizeof file->link, list);
    rp_format_text(file->link, sizeof file->link, search.found);
    return search.found[0];
}

bool rp_real_path_of(int fd, char path[RP_MAPPED_PATH_SIZE])
{
    char link[48] = "/proc/thread-self/fd/";
    rp_format_number(link, sizeof link, (unsigned)fd, 1);
    return read_link(AT_FDCWD, link, path);
}
