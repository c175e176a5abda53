#include "spool/format/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/crc32.h"
#include "base/sys.h"

#define MAGIC "RPLEDGER"
#define VERSION 1
#define OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(struct rp_ledger_page) == 3944,
               "the ledger's layout is stored");

static uint32_t checksum_of(const struct rp_ledger *ledger)
{
    size_t start = offsetof(struct rp_ledger_page, version);
    return rp_crc32(ledger->bytes + start, sizeof ledger->bytes - start);
}

static int read_page(struct rp_ledger *ledger, int fd, uint64_t index)
{
    long size = rp_sys_read_at(fd, ledger->bytes, RP_LEDGER_PAGE_SIZE, index * RP_LEDGER_PAGE_SIZE);
    if (size <= 0)
        return size < 0 ? (int)size : -ENODATA;
    if (size < RP_LEDGER_PAGE_SIZE || ledger->page.checksum != checksum_of(ledger))
        return -EBADMSG;
    if (ledger->page.version > VERSION)
        return -ENOTSUP;
    return ledger->page.sweep.ages.count < RP_AGE_BUCKETS ? 0 : -EBADMSG;
}

static int read_newest(struct rp_ledger *ledger, int fd)
{
    uint64_t generations[2] = {0};
    for (uint64_t i = 0; i < 2; i++) {
        long size =
            rp_sys_read_at(fd, &generations[i], sizeof *generations,
                           i * RP_LEDGER_PAGE_SIZE + offsetof(struct rp_ledger_page, generation));
        if (size < 0) /* the other page may be the older, and lack a count */
            return (int)size;
    }
    uint64_t newest = generations[1] > generations[0];
    int result = read_page(ledger, fd, newest);
    if (result == -EBADMSG) {
        int other = read_page(ledger, fd, !newest);
        result = other == -ENODATA ? result : other;
    }
    if (result != 0)
        memset(ledger->bytes, 0, sizeof ledger->bytes);
    /* Its creator ran out of room, and nothing was ever counted. */
    return result == -EBADMSG && generations[newest] == 0 ? -ENODATA : result;
}

int rp_ledger_open(struct rp_ledger *ledger, int spool)
{
    memset(ledger, 0, sizeof *ledger);
    ledger->fd = rp_sys_open(spool, RP_LEDGER_FILE, O_RDWR | O_CREAT | OPEN_FLAGS);
    if (ledger->fd < 0)
        return ledger->fd;
    int result = rp_sys_try_lock(ledger->fd);
    if (result == 0)
        result = read_newest(ledger, ledger->fd);
    if (result != -ENODATA && result != -EBADMSG)
        return result;
    ledger->is_new = true;
    ledger->page.created_epoch_ns = rp_epoch_ns();
    ledger->page.counts.spool[RP_COUNTER_LEDGER_RESETS] = result == -EBADMSG;
    return 0;
}

static int write_page(struct rp_ledger *ledger, uint64_t generation)
{
    memcpy(ledger->page.magic, MAGIC, sizeof ledger->page.magic);
    ledger->page.version = VERSION;
    ledger->page.generation = generation;
    ledger->page.checksum = checksum_of(ledger);
    uint64_t offset = generation % 2 * RP_LEDGER_PAGE_SIZE;
    int result = rp_sys_write_at(ledger->fd, ledger->bytes, RP_LEDGER_PAGE_SIZE, offset);
    /* A part of the page may be all that changed. A caller that tried again would count twice. */
    uint8_t stored[RP_LEDGER_PAGE_SIZE];
    if (result != 0 && rp_sys_read_at(ledger->fd, stored, sizeof stored, offset) == sizeof stored &&
        memcmp(stored, ledger->bytes, sizeof stored) == 0)
        return 0;
    return result;
}

int rp_ledger_save(struct rp_ledger *ledger)
{
    /* A new one takes the room for both pages at once. */
    int result = ledger->is_new ? write_page(ledger, 0) : 0;
    uint64_t generation = ledger->page.generation;
    if (result == 0)
        result = write_page(ledger, generation + 1);
    if (result == 0)
        ledger->is_new = false;
    else /* The next attempt must not overwrite the one sound page. */
        ledger->page.generation = generation;
    return result;
}

void rp_ledger_close(struct rp_ledger *ledger)
{
    if (ledger->fd >= 0)
        rp_sys_unlock(ledger->fd);
    rp_sys_close(ledger->fd);
    ledger->fd = -1;
}

int rp_ledger_peek(struct rp_ledger *ledger, int spool)
{
    memset(ledger, 0, sizeof *ledger);
    ledger->fd = -1;
    int fd = rp_sys_open(spool, RP_LEDGER_FILE, O_RDONLY | OPEN_FLAGS);
    int result = fd < 0 ? fd : read_newest(ledger, fd);
    /* Busy writers may have overtaken both reads. */
    if (result == -EBADMSG)
        result = read_newest(ledger, fd);
    rp_sys_close(fd);
    return result;
}
