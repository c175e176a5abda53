#include "sampler/linux/remote/module_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/random.h"
#include "sampler/linux/events.h"
#include "sampler/linux/frame_index.h"
#include "sampler/linux/mapped_file.h"
#include "sampler/linux/remote/heap_sections.h"
#include "sampler/linux/remote/holding.h"
#include "sampler/linux/remote/host_file.h"

#define MAX_UNUSED 256
#define EXPORT_NS (10 * RP_SECOND) /* within which a process's last window is mostly exported */
#define MAX_INDEX_BYTES (128 * RP_MIB)
#define BLOCK_SIZE (8 * RP_KIB)
#define BLOCK_COUNT 256

enum access { ONLY_HEADER, OPENED, OWN_VDSO };

struct rp_module_file {
    struct rp_memory by_offset; /* first */
    struct rp_module_file *next;
    uint64_t serial;
    size_t users;
    int64_t released_ns;
    enum access access;
    uid_t user;                /* as whom it was opened */
    struct rp_holding holding; /* one that is not held is opened anew for each block */
    Elf64_Ehdr elf;
    size_t segment_count;
    Elf64_Phdr segments[RP_MAX_SEGMENTS];
    struct rp_elf_image image; /* with no bias */
    uint64_t index_address;    /* 0 if it can have no index */
    bool is_indexed;
    struct rp_frame_index index;
    uint8_t header[RP_MODULE_HEADER_SIZE];
    char path[];
};

struct block {
    uint64_t serial, offset;
    size_t size;
    uint8_t bytes[BLOCK_SIZE];
};

static struct {
    struct rp_module_file *files;
    uint64_t last_serial;
    size_t index_bytes;
    int64_t weighed_ns; /* when deleted files were last weighed against the free space */
    struct block *blocks[BLOCK_COUNT];
} cache;

static struct rp_section own_vdso(void)
{
    Elf64_Ehdr *elf = (void *)getauxval(AT_SYSINFO_EHDR);
    size_t size = elf ? elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize : 0;
    return (struct rp_section){.size = size, .bytes = (uint8_t *)elf};
}

static size_t read_uncached(struct rp_module_file *file, uint64_t offset, void *bytes, size_t size)
{
    int fd = rp_holding_open(&file->holding);
    long got = fd >= 0 ? rp_sys_read_at(fd, bytes, size, offset) : 0;
    if (fd != file->holding.kept.bytes.fd)
        rp_sys_close(fd);
    return got > 0 ? (size_t)got : 0;
}

static struct block *block_at(struct rp_module_file *file, uint64_t offset)
{
    offset -= offset % BLOCK_SIZE;
    struct block **slot = &cache.blocks[rp_mix64(file->serial << 40 ^ offset) % BLOCK_COUNT];
    struct block *block = *slot ? *slot : (*slot = calloc(1, sizeof **slot));
    if (block && (block->serial != file->serial || block->offset != offset || block->size == 0)) {
        block->serial = file->serial;
        block->offset = offset;
        block->size = read_uncached(file, offset, block->bytes, BLOCK_SIZE);
    }
    return block;
}

static size_t read_by_offset(struct rp_memory *memory, uint64_t offset, void *bytes, size_t size)
{
    struct rp_module_file *file = (struct rp_module_file *)memory;
    if (file->access == ONLY_HEADER || file->access == OWN_VDSO) {
        struct rp_section all = file->access == OWN_VDSO
                                    ? own_vdso()
                                    : (struct rp_section){0, sizeof file->header, file->header};
        return rp_section_read(&all, offset, bytes, size);
    }
    if (size > BLOCK_SIZE)
        return read_uncached(file, offset, bytes, size);
    size_t done = 0;
    for (size_t got = 1; done < size && got > 0; done += got) {
        struct block *block = block_at(file, offset + done);
        got = block
                  ? rp_section_read(&(struct rp_section){block->offset, block->size, block->bytes},
                                    offset + done, (uint8_t *)bytes + done, size - done)
                  : 0;
    }
    return done;
}

static size_t read_segments(struct rp_module_file *file, uint64_t address, void *bytes, size_t size)
{
    for (const Elf64_Phdr *one = file->segments; one < file->segments + file->segment_count;
         one++) {
        uint64_t offset = address - one->p_vaddr;
        if (one->p_type == PT_LOAD && !(one->p_flags & PF_W) && offset < one->p_filesz)
            return read_by_offset(&file->by_offset, one->p_offset + offset, bytes,
                                  RP_MIN(size, one->p_filesz - offset));
    }
    return 0;
}

struct by_address {
    struct rp_memory memory; /* first */
    struct rp_module_file *file;
};

static size_t read_by_address(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_segments(((struct by_address *)memory)->file, address, bytes, size);
}

static void read_headers(struct rp_module_file *file)
{
    file->segment_count =
        read_by_offset(&file->by_offset, file->elf.e_phoff, file->segments,
                       RP_MIN(file->elf.e_phnum, RP_MAX_SEGMENTS) * sizeof *file->segments) /
        sizeof *file->segments;
    struct by_address loaded = {{.read = read_by_address}, file};
    file->image = (struct rp_elf_image){0};
    rp_elf_image_describe(&loaded.memory, file->segments, file->segment_count, &file->image);
}

static void destroy(struct rp_module_file *file)
{
    cache.index_bytes -= file->index.header.size + file->index.frames.size;
    rp_frame_index_free(&file->index);
    rp_holding_free(&file->holding);
    free(file);
}

static struct rp_module_file *create(const struct rp_file_claim *claim, const char *path)
{
    size_t path_size = strlen(path) + 1;
    struct rp_module_file *file = calloc(1, sizeof *file + path_size);
    if (!file)
        return NULL;
    file->by_offset.read = read_by_offset;
    file->serial = ++cache.last_serial;
    file->holding.kept.bytes = rp_kept_bytes_of(-1);
    memcpy(file->path, path, path_size);
    memcpy(file->header, claim->header, sizeof file->header);
    memcpy(&file->elf, claim->header, sizeof file->elf);
    return file;
}

static bool has_bytes(struct rp_module_file *file, const struct rp_file_claim *claim)
{
    uint8_t bytes[RP_MAX_COMPARED_BYTES] = {0};
    return read_by_offset(&file->by_offset, 0, bytes, claim->header_size) > 0 &&
           memcmp(bytes, claim->header, claim->header_size) == 0;
}

static bool fits(struct rp_module_file *file, const struct rp_file_claim *claim, const char *path)
{
    return strcmp(file->path, path) == 0 &&
           memcmp(file->header, claim->header, sizeof file->header) == 0 &&
           (claim->header_size == sizeof file->header || has_bytes(file, claim));
}

static bool is_held(const struct rp_module_file *file)
{
    return file->holding.kept.bytes.fd >= 0;
}

static bool pins_memory(const struct rp_module_file *file)
{
    return file->holding.pinned_size > 0;
}

static bool leads_to(const char *path, const struct rp_module_file *file)
{
    struct rp_sys_status now;
    return path[0] == '/' && rp_sys_stat(AT_FDCWD, path, &now) == 0 &&
           rp_file_is_same(&now, &file->holding.kept.status);
}

/* Costs a system call or two. A worker that has dropped root so gets the files that its parent had.
 */
static struct rp_module_file *find_by_path(const struct rp_file_claim *claim, const char *path)
{
    for (struct rp_module_file *file = cache.files; file; file = file->next)
        if (file->access != ONLY_HEADER && fits(file, claim, path) &&
            (file->access == OWN_VDSO ||
             (leads_to(path, file) &&
              (is_held(file) || leads_to(file->holding.kept.real_path, file)))))
            return file;
    return NULL;
}

/* Without a status, any will do that no other user could have planted. */
static struct rp_module_file *find_held(const struct rp_file_claim *claim, const char *path,
                                        const struct rp_sys_status *status, uid_t user)
{
    for (struct rp_module_file *file = cache.files; file; file = file->next)
        if (is_held(file) &&
            (status ? rp_file_is_same(status, &file->holding.kept.status)
                    : file->user == user || file->user == 0) &&
            fits(file, claim, path))
            return file;
    return NULL;
}

static struct rp_module_file *keep(struct rp_module_file *file)
{
    read_headers(file);
    if (file->access != ONLY_HEADER)
        for (size_t i = 0; i < file->segment_count; i++)
            if (file->segments[i].p_type == PT_LOAD)
                file->index_address = file->segments[i].p_vaddr + file->segments[i].p_memsz;
    file->next = cache.files;
    return cache.files = file;
}

/* Drops the file that has been unused longest, if that began by `before_ns`. NULL allows any. */
static bool drop_oldest(int64_t before_ns, bool (*may_drop)(const struct rp_module_file *))
{
    struct rp_module_file **oldest = NULL;
    for (struct rp_module_file **link = &cache.files; *link; link = &(*link)->next)
        if ((*link)->users == 0 && (*link)->released_ns <= before_ns &&
            (!may_drop || may_drop(*link)) &&
            (!oldest || (*link)->released_ns < (*oldest)->released_ns))
            oldest = link;
    if (!oldest)
        return false;
    struct rp_module_file *file = *oldest;
    *oldest = file->next;
    destroy(file);
    return true;
}

/* Takes the descriptor. */
static struct rp_module_file *adopt(const struct rp_file_claim *claim, const char *path, int fd,
                                    const struct rp_sys_status *status, uid_t user)
{
    struct rp_module_file *file = find_held(claim, path, status, user);
    if (file || !(file = create(claim, path))) {
        rp_sys_close(fd);
        return file;
    }
    file->access = OPENED;
    file->user = user;
    file->holding.kept.bytes.fd = fd;
    file->holding.kept.status = file->holding.opened = *status;
    if (!has_bytes(file, claim)) {
        destroy(file);
        return NULL;
    }
    enum rp_hold hold = rp_holding_choose(&file->holding, claim->folder);
    while (rp_holding_pins_too_much(&file->holding) && drop_oldest(INT64_MAX, pins_memory))
        continue;
    if (hold != RP_HOLD_NEVER && !rp_holding_has_room(hold))
        drop_oldest(hold == RP_HOLD_NEEDED ? INT64_MAX : rp_monotonic_ns() - EXPORT_NS, is_held);
    if (rp_holding_has_room(hold) && !rp_holding_pins_too_much(&file->holding)) {
        rp_holding_hold(&file->holding);
    } else if (hold != RP_HOLD_NEEDED) {
        rp_holding_close(&file->holding);
    } else {
        destroy(file);
        return NULL;
    }
    return keep(file);
}

/* `where` starts at `base`, and `path` is what the file is to be called. */
static struct rp_module_file *open_as_host(const struct rp_file_claim *claim, const char *path,
                                           enum rp_path_base base, const char *where)
{
    struct rp_sys_status status;
    int fd = rp_host_file_open(claim->folder, claim->identity, base, where, &status);
    return fd < 0 ? NULL : adopt(claim, path, fd, &status, claim->identity->user);
}

static struct rp_module_file *open_by_path(const struct rp_file_claim *claim, const char *path)
{
    struct rp_module_file *file = open_as_host(claim, path, RP_IN_HOST_ROOT, path);
    return file ? file : open_as_host(claim, path, RP_IN_OWN_ROOT, path);
}

/* `image` is the file's own, without a bias. */
static struct rp_module_file *search(const struct rp_file_claim *claim,
                                     const struct rp_elf_image *image)
{
    /* The loader keeps the name that it was given, which may mean something else by now. */
    bool is_plain = claim->path[0] == '/' && strncmp(claim->path, "/proc/", 6) != 0;
    struct rp_elf_image placed = {.start = claim->bias + image->start,
                                  .limit = claim->bias + image->limit,
                                  .last_segment = claim->bias + image->last_segment,
                                  .header = claim->bias + image->header};
    /* Without a build id, a later version may well have the same first bytes. */
    struct rp_module_file *file =
        is_plain && image->build_id_size ? open_by_path(claim, claim->path) : NULL;
    if (file)
        return file;
    struct rp_mapped_file mapped;
    bool is_mapped = rp_mapped_file_find(claim->folder, false, &placed, &mapped);
    bool is_deleted = is_mapped && mapped.is_deleted;
    if (is_plain && !image->build_id_size && !is_deleted)
        file = open_by_path(claim, claim->path);
    if (!file && is_mapped && (!is_deleted || image->build_id_size) &&
        !(file = find_by_path(claim, mapped.path)))
        file = open_by_path(claim, mapped.path);
    const char *path = is_plain || !is_mapped ? claim->path : mapped.path;
    if (!file && (is_plain || is_mapped))
        file = open_as_host(claim, path, RP_IN_PROCESS, "exe");
    if (!file && is_mapped)
        file = open_as_host(claim, path, RP_IN_PROCESS, mapped.link);
    if (!file && is_mapped && rp_descriptor_link_find(claim->folder, false, &mapped))
        file = open_as_host(claim, path, RP_IN_PROCESS, mapped.link);
    if (!file && is_mapped)
        file = find_held(claim, mapped.path, NULL, claim->identity->user);
    return file ? file : find_held(claim, path, NULL, claim->identity->user);
}

static struct rp_module_file *load(const struct rp_file_claim *claim)
{
    /* The exporter may be privileged, and must not be sent where this host could not go. */
    const char *slash = strrchr(claim->path, '/');
    struct rp_module_file *bare = create(claim, slash ? slash + 1 : claim->path);
    if (!bare)
        return NULL;
    if (strcmp(claim->path, RP_VDSO_PATH) == 0) {
        bare->access = OWN_VDSO;
        bare->access = has_bytes(bare, claim) ? OWN_VDSO : ONLY_HEADER;
        return keep(bare);
    }
    read_headers(bare);
    struct rp_identity identity = *claim->identity;
    /* Only root can have become another user by itself. For any other, that is a setuid program. */
    if (identity.user == 0)
        rp_identity_of_process(claim->folder, &identity);
    struct rp_file_claim current = *claim;
    current.identity = &identity;
    bare->user = identity.user;
    struct rp_module_file *file = search(&current, &bare->image);
    if (!file)
        return keep(bare);
    destroy(bare);
    return file;
}

static bool is_elf(const struct rp_file_claim *claim)
{
    return claim->header_size >= RP_MODULE_HEADER_SIZE &&
           claim->header_size <= RP_MAX_COMPARED_BYTES &&
           memcmp(claim->header, ELFMAG, SELFMAG) == 0 && claim->header[EI_CLASS] == ELFCLASS64;
}

struct rp_module_file *rp_module_file_get(const struct rp_file_claim *claim)
{
    if (!is_elf(claim))
        return NULL;
    struct rp_module_file *file = find_by_path(claim, claim->path);
    if (file || (file = load(claim)))
        file->users++;
    return file;
}

void rp_module_file_release(struct rp_module_file *file)
{
    if (!file || --file->users > 0)
        return;
    file->released_ns = file->access == ONLY_HEADER ? 0 : rp_monotonic_ns();
    size_t unused = 0;
    for (const struct rp_module_file *one = cache.files; one; one = one->next)
        unused += one->users == 0;
    drop_oldest(unused > MAX_UNUSED ? INT64_MAX : 0, NULL);
}

void rp_module_file_take_offer(int fd, const struct rp_identity *identity)
{
    uint8_t header[RP_MODULE_HEADER_SIZE];
    char path[RP_MAPPED_PATH_SIZE];
    struct rp_sys_status status;
    if (fd < 0 || rp_sys_stat(fd, "", &status) != 0 || !status.is_regular ||
        rp_sys_read_at(fd, header, sizeof header, 0) != sizeof header)
        return;
    rp_real_path_of(fd, path);
    struct rp_file_claim claim = {-1, identity, 0, path, header, sizeof header};
    int own = is_elf(&claim) ? dup(fd) : -1;
    struct rp_module_file *file =
        own < 0 ? NULL : adopt(&claim, path, own, &status, identity->user);
    if (file)
        file->users++;
    rp_module_file_release(file);
}

void rp_module_files_expire(int64_t now_ns)
{
    while (drop_oldest(now_ns - RP_MODULE_FILE_KEPT_NS, NULL))
        continue;
    if (now_ns - cache.weighed_ns < RP_SECOND)
        return;
    cache.weighed_ns = now_ns;
    uint64_t total = 0;
    for (struct rp_module_file **link = &cache.files, *file; (file = *link);) {
        if (file->users > 0 || !rp_holding_is_burden(&file->holding, &total)) {
            link = &file->next;
            continue;
        }
        *link = file->next;
        destroy(file);
    }
}

bool rp_module_file_image(const struct rp_module_file *file, struct rp_memory *memory,
                          uint64_t bias, struct rp_elf_image *image)
{
    *image = (struct rp_elf_image){.bias = bias, .entry = bias + file->elf.e_entry};
    return rp_elf_image_describe(memory, file->segments, file->segment_count, image);
}

void rp_module_file_describe(const struct rp_module_file *file, uid_t user,
                             struct rp_module_record *record)
{
    const struct rp_kept_file *kept = &file->holding.kept;
    record->path = file->path;
    record->held_path = kept->held_path;
    record->real_path = kept->real_path;
    record->file_size = record->build_id[0] ? 0 : kept->status.size;
    record->file_modified_epoch_ns =
        record->build_id[0] ? 0 : (uint64_t)kept->status.modified_epoch_ns;
    bool is_guarded = user != getuid() || (file->access != OWN_VDSO && file->user != getuid());
    record->device = is_guarded ? file->holding.opened.device : 0;
    record->inode = !is_guarded              ? 0
                    : file->access == OPENED ? file->holding.opened.inode
                                             : UINT64_MAX;
}

struct rp_kept_file *rp_module_file_kept(struct rp_module_file *file)
{
    return file->access == OWN_VDSO ? NULL : &file->holding.kept;
}

void rp_module_file_keep_names(struct rp_module_file *file, struct rp_memory *memory,
                               const struct rp_elf_image *image)
{
    struct rp_kept_file *kept = rp_module_file_kept(file);
    if (!kept || is_held(file) || kept->bytes.copy)
        return;
    int fd = rp_holding_open(&file->holding);
    if (fd >= 0)
        rp_kept_file_copy_symbols(kept, fd);
    rp_sys_close(fd);
    /* What is in one process's memory must not name the code of another. */
    if (fd >= 0 || file->users > 1 || !rp_module_file_is_mapped(file, memory, image->bias))
        return;
    if (rp_kept_file_copy_exports(kept, memory, image) &&
        !rp_module_file_is_mapped(file, memory, image->bias))
        rp_kept_bytes_free(&kept->bytes);
}

bool rp_module_file_is_go(const struct rp_module_file *file)
{
    return file->image.is_go;
}

uint64_t rp_module_file_index(struct rp_module_file *file)
{
    if (file->index_address != 0 && !file->is_indexed) {
        while (cache.index_bytes > MAX_INDEX_BYTES && drop_oldest(INT64_MAX, NULL))
            continue;
        file->is_indexed = cache.index_bytes <= MAX_INDEX_BYTES;
        if (file->is_indexed)
            file->index = rp_frame_index_build(&file->by_offset, &rp_heap_sections,
                                               file->index_address, file->image.eh_frame_hdr == 0);
        cache.index_bytes += file->index.header.size + file->index.frames.size;
    }
    return file->index.header.size > 0 ? file->index_address : 0;
}

uint64_t rp_module_file_tables(struct rp_module_file *file)
{
    /* These will need their index, and may be deleted before the first sample. */
    if (file->image.eh_frame_hdr == 0 || file->image.is_go)
        rp_module_file_index(file);
    return file->image.eh_frame_hdr;
}

size_t rp_module_file_read(struct rp_module_file *file, uint64_t address, void *bytes, size_t size)
{
    size_t got = rp_frame_index_read(&file->index, address, bytes, size);
    return got > 0 ? got : read_segments(file, address, bytes, size);
}

bool rp_module_file_is_mapped(const struct rp_module_file *file, struct rp_memory *memory,
                              uint64_t bias)
{
    uint8_t header[sizeof file->header];
    const Elf64_Phdr *first = file->segments;
    while (first < file->segments + file->segment_count && first->p_type != PT_LOAD)
        first++;
    return first < file->segments + file->segment_count &&
           rp_memory_read_all(memory, bias + first->p_vaddr - first->p_offset, header,
                              sizeof header) &&
           memcmp(header, file->header, sizeof header) == 0;
}
