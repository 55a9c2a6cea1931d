#include "core/checkpoint/store.h"

#include "base/memory.h"
#include "core/pmi/pmi.h"
#include "core/runtime/global_lock.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SLOTS_PER_RANK = 2 };

/* The keys of the kept memory. Slots follow the index by their numbers. */
enum { INDEX_KEY = 0, FIRST_SLOT_KEY = 1 };

/* The index begins with this, which is mapped. The labels follow by the numbers of their slots. They are read
 * and written as in a file, which grows as needed and reads as zeros where nothing was written. */
struct index_header {
    _Atomic uint64_t identity;
    _Atomic uint64_t committed;
    uint64_t unused[2];
};

static int index_descriptor = -1;
static struct index_header *header;
static struct slot *open_slots;
static const struct slot *locked_slot;

int store_open(void)
{
    if (header)
        return MPI_SUCCESS;
    int error = index_descriptor < 0 ? pmi_open_kept_memory(INDEX_KEY, &index_descriptor) : MPI_SUCCESS;
    if (!error)
        error = memfd_allocate(index_descriptor, 0, sizeof *header);
    struct memfd_mapping mapping = {0};
    if (!error)
        error = memfd_map(index_descriptor, sizeof *header, &mapping);
    if (error)
        return error;
    header = mapping.address;
    uint64_t none = 0;
    uint64_t identity;
    randombytes_buf(&identity, sizeof identity);
    atomic_compare_exchange_strong(&header->identity, &none, identity | 1);
    return MPI_SUCCESS;
}

uint64_t store_identity(void)
{
    return header->identity;
}

uint64_t store_committed(void)
{
    return header->committed;
}

void store_commit(uint64_t id)
{
    header->committed = id;
}

/* Labels. */

static uint32_t first_slot_of(int rank)
{
    return (uint32_t)rank * SLOTS_PER_RANK;
}

static uint64_t label_offset(uint32_t number)
{
    return sizeof *header + number * sizeof(struct slot_label);
}

static struct slot_label read_label(uint32_t number)
{
    struct slot_label label;
    bool exists = pread(index_descriptor, &label, sizeof label, (off_t)label_offset(number)) == sizeof label;
    return exists ? label : (struct slot_label){0};
}

/* Its room has been allocated. A kill cannot cut a write within one page in two. */
static void write_label(uint32_t number, struct slot_label label)
{
    ssize_t written = pwrite(index_descriptor, &label, sizeof label, (off_t)label_offset(number));
    assert(written == sizeof label);
}

int store_rank_limit(void)
{
    uint64_t label_count = (memfd_size(index_descriptor) - sizeof *header) / sizeof(struct slot_label);
    return (int)((label_count + SLOTS_PER_RANK - 1) / SLOTS_PER_RANK);
}

struct slot_label store_find(int rank, uint64_t id)
{
    for (uint32_t i = 0; i < SLOTS_PER_RANK && id != NO_CHECKPOINT; i++) {
        struct slot_label label = read_label(first_slot_of(rank) + i);
        if (label.id == id)
            return label;
    }
    return (struct slot_label){0};
}

/* Locks. They are those of fcntl, which belong to a process and end with it. */

static void set_lock(const struct slot *slot, short type)
{
    while (fcntl(slot->descriptor, F_SETLKW, &(struct flock){.l_type = type}) != 0 && errno == EINTR)
        continue;
}

void store_lock(const struct slot *slot)
{
    assert(!locked_slot);
    locked_slot = slot;
    set_lock(slot, F_RDLCK);
}

void store_unlock(void)
{
    if (locked_slot)
        set_lock(locked_slot, F_UNLCK);
    locked_slot = NULL;
}

static void wait_for_reader(const struct slot *slot)
{
    struct global_lock_saved_state saved = global_lock_suspend();
    set_lock(slot, F_WRLCK);
    set_lock(slot, F_UNLCK);
    global_lock_resume(saved);
}

/* Slots. They stay mapped, so that a save into one that was used before takes no page fault. */

static int open_slot(uint32_t number, struct slot **result)
{
    struct slot *slot;
    HASH_FIND(hh, open_slots, &number, sizeof number, slot);
    if (!slot) {
        int descriptor;
        int error = pmi_open_kept_memory(FIRST_SLOT_KEY + number, &descriptor);
        if (error)
            return error;
        slot = memory_allocate(sizeof *slot);
        *slot = (struct slot){.number = number, .descriptor = descriptor};
        HASH_ADD(hh, open_slots, number, sizeof number, slot);
    }
    *result = slot;
    return MPI_SUCCESS;
}

static int map(struct slot *slot, uint64_t bytes)
{
    int error = memfd_map(slot->descriptor, bytes, &slot->mapping);
    slot->part = slot->mapping.address;
    return error;
}

int store_open_for_reading(int rank, uint64_t id, struct slot **slot)
{
    uint32_t number = first_slot_of(rank);
    if (read_label(number).id != id)
        number++;
    struct slot_label label = read_label(number);
    assert(label.id == id);
    int error = open_slot(number, slot);
    return error ? error : map(*slot, label.bytes);
}

int store_open_for_writing(int rank, uint64_t spared_id, uint64_t bytes, struct slot **slot)
{
    uint32_t number = first_slot_of(rank);
    if (spared_id != NO_CHECKPOINT && read_label(number).id == spared_id)
        number++;
    int error = memfd_allocate(index_descriptor, label_offset(number), sizeof(struct slot_label));
    if (!error)
        error = open_slot(number, slot);
    if (error)
        return error;
    wait_for_reader(*slot);
    write_label(number, (struct slot_label){.id = NO_CHECKPOINT});
    error = memfd_resize((*slot)->descriptor, bytes);
    return error ? error : map(*slot, bytes);
}

void store_seal(const struct slot *slot)
{
    const struct part *part = slot->part;
    write_label(slot->number,
                (struct slot_label){.id = part->id, .bytes = part->bytes, .rank_count = part->rank_count});
}

void store_discard(int rank)
{
    bool has_part = false;
    for (uint32_t i = 0; i < SLOTS_PER_RANK; i++)
        has_part |= read_label(first_slot_of(rank) + i).id != NO_CHECKPOINT;
    for (uint32_t i = 0; i < SLOTS_PER_RANK && has_part; i++) {
        uint32_t number = first_slot_of(rank) + i;
        struct slot *slot;
        if (read_label(number).id != NO_CHECKPOINT)
            write_label(number, (struct slot_label){.id = NO_CHECKPOINT});
        /* If it cannot be opened, its memory stays until the job ends. */
        if (open_slot(number, &slot) != MPI_SUCCESS)
            continue;
        wait_for_reader(slot);
        memfd_resize(slot->descriptor, 0);
    }
}
