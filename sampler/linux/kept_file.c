#include "sampler/linux/kept_file.h"

#include <fcntl.h>
#include <string.h>

#define MAX_SECTIONS 4096
#define MAX_DYNAMIC_ENTRIES 256
#define MAX_EXPORTS (RP_MAX_COPY_SIZE / sizeof(Elf64_Sym))
#define MAX_NAME_LENGTH 4095

struct table {
    uint64_t symbols, symbols_size, strings, strings_size;
};

static bool find_in_file(struct rp_memory *file, struct table *table)
{
    Elf64_Ehdr elf;
    Elf64_Shdr section, best = {0};
    if (!rp_memory_read_all(file, 0, &elf, sizeof elf))
        return false;
    for (size_t i = 0;
         i < RP_MIN(elf.e_shnum, MAX_SECTIONS) && best.sh_type != SHT_SYMTAB &&
         rp_memory_read_all(file, elf.e_shoff + i * sizeof section, &section, sizeof section);
         i++)
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            best = section;
    if (best.sh_size == 0 || !rp_memory_read_all(file, elf.e_shoff + best.sh_link * sizeof section,
                                                 &section, sizeof section))
        return false;
    *table = (struct table){best.sh_offset, best.sh_size, section.sh_offset, section.sh_size};
    return true;
}

/* Only the hash tables tell. GNU's ends with the chain that starts last. */
static uint64_t count_exports(struct rp_memory *memory, uint64_t hash, uint64_t gnu_hash)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
    } head = {0};
    uint32_t words[256] = {0}, last = 0;
    if (hash != 0)
        return rp_memory_read_all(memory, hash, words, 2 * sizeof *words) ? words[1] : 0;
    if (!rp_memory_read_all(memory, gnu_hash, &head, sizeof head) ||
        head.bucket_count > MAX_EXPORTS)
        return 0;
    uint64_t at = gnu_hash + sizeof head + head.filter_words * sizeof(uint64_t);
    for (size_t left = head.bucket_count, part; left > 0;
         left -= part, at += part * sizeof *words) {
        part = RP_MIN(left, RP_COUNT(words));
        if (!rp_memory_read_all(memory, at, words, part * sizeof *words))
            return 0;
        for (size_t i = 0; i < part; i++)
            last = RP_MAX(last, words[i]);
    }
    if (last < head.first_symbol)
        return 0;
    size_t count = rp_memory_read(memory, at + (last - head.first_symbol) * sizeof *words, words,
                                  sizeof words);
    for (size_t i = 0; i < count / sizeof *words; i++)
        if (words[i] & 1)
            return (uint64_t)last + i + 1;
    return 0;
}

/* glibc adds the bias to the addresses in a dynamic section, and musl does not. */
static uint64_t placed(const struct rp_elf_image *image, uint64_t address)
{
    uint64_t size = image->last_segment - image->header + 2 * RP_MAX_COPY_SIZE;
    return address - image->header < size ? address : address + image->bias;
}

static bool find_in_image(struct rp_memory *memory, const struct rp_elf_image *image,
                          struct table *table)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size =
        image->dynamic ? rp_memory_read(memory, image->dynamic, entries, sizeof entries) : 0;
    uint64_t hash = 0, gnu_hash = 0;
    *table = (struct table){0};
    for (size_t i = 0; i < size / sizeof *entries && entries[i].d_tag != DT_NULL; i++) {
        uint64_t value = entries[i].d_un.d_val;
        if (entries[i].d_tag == DT_SYMTAB)
            table->symbols = placed(image, value);
        else if (entries[i].d_tag == DT_STRTAB)
            table->strings = placed(image, value);
        else if (entries[i].d_tag == DT_STRSZ)
            table->strings_size = value;
        else if (entries[i].d_tag == DT_HASH)
            hash = placed(image, value);
        else if (entries[i].d_tag == DT_GNU_HASH)
            gnu_hash = placed(image, value);
    }
    if (table->symbols != 0)
        table->symbols_size = count_exports(memory, hash, gnu_hash) * sizeof(Elf64_Sym);
    return table->symbols_size > 0;
}

static bool copy(struct rp_kept_file *kept, struct rp_memory *from, const struct table *table)
{
    kept->copied_symbols_size = table->symbols_size;
    if (table->symbols_size + table->strings_size <= RP_MAX_COPY_SIZE &&
        rp_kept_bytes_append(&kept->bytes, from, table->symbols, table->symbols_size) &&
        rp_kept_bytes_append(&kept->bytes, from, table->strings, table->strings_size))
        return true;
    rp_kept_bytes_free(&kept->bytes);
    return false;
}

bool rp_kept_file_copy_symbols(struct rp_kept_file *kept, int fd)
{
    struct rp_kept_bytes file = rp_kept_bytes_of(fd);
    struct table table;
    return find_in_file(&file.memory, &table) && copy(kept, &file.memory, &table);
}

bool rp_kept_file_copy_exports(struct rp_kept_file *kept, struct rp_memory *memory,
                               const struct rp_elf_image *image)
{
    struct table table;
    return find_in_image(memory, image, &table) && copy(kept, memory, &table);
}

bool rp_kept_file_needs_names(const struct rp_kept_file *kept, bool is_awaited)
{
    struct rp_sys_status now;
    if (kept->bytes.fd < 0)
        return kept->bytes.copy;
    return !is_awaited && (kept->is_private || !kept->real_path[0] ||
                           rp_sys_stat(AT_FDCWD, kept->real_path, &now) != 0 ||
                           !rp_file_is_same(&now, &kept->status));
}

static bool find_kept(struct rp_kept_file *kept, struct table *table)
{
    size_t size = kept->copied_symbols_size;
    if (kept->bytes.fd < 0) {
        *table = (struct table){0, size, size, kept->bytes.copy_size - size};
        return true;
    }
    /* Something like `cp` may have written over it. */
    struct rp_sys_status now;
    return rp_sys_stat(kept->bytes.fd, "", &now) == 0 && now.size == kept->status.size &&
           now.modified_epoch_ns == kept->status.modified_epoch_ns &&
           find_in_file(&kept->bytes.memory, table);
}

static void offer(struct rp_name_search *search, const struct table *table, uint64_t bias,
                  const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info), binding = ELF64_ST_BIND(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_name == 0 || symbol->st_name >= table->strings_size)
        return;
    struct rp_found_name name = {
        .offset = table->strings + symbol->st_name,
        .length = (uint32_t)RP_MIN(table->strings_size - symbol->st_name, MAX_NAME_LENGTH),
        .rank = binding == STB_GLOBAL ? 2 : binding == STB_WEAK,
    };
    rp_name_search_offer(search, bias + symbol->st_value, symbol->st_size, name);
}

void rp_kept_file_search(struct rp_kept_file *kept, uint64_t bias, struct rp_name_search *search)
{
    const size_t most = RP_SEARCH_SCRATCH_SIZE / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
    struct table table;
    if (!find_kept(kept, &table) || table.symbols_size > (uint64_t)search->budget)
        return;
    search->budget -= (int64_t)table.symbols_size;
    for (uint64_t done = 0; done < table.symbols_size; done += most) {
        size_t size = rp_memory_read(&kept->bytes.memory, table.symbols + done, search->scratch,
                                     RP_MIN(most, table.symbols_size - done));
        Elf64_Sym symbol;
        for (size_t at = 0; at + sizeof symbol <= size; at += sizeof symbol) {
            memcpy(&symbol, search->scratch + at, sizeof symbol);
            offer(search, &table, bias, &symbol);
        }
    }
}
