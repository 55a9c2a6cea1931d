#include "base/deterministic/shared_state.h"

#include "base/clock.h"
#include "base/deterministic/notice.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

/* Only the pages that are touched take memory. */
#define SEGMENT_BYTES (UINT64_C(4095) << 20)
enum { SMALLEST_SIZE_CLASS = 6, GROWTH_BYTES = 1 << 20 };

struct shared_state *shared_state;
struct scheduled_process *own_process;

/* The rest is kept from whatever touches all that it can read, such as valgrind's search for leaks. */
static uint64_t accessible_bytes;

static uint64_t round_up_to_growth(uint64_t bytes)
{
    return (bytes + GROWTH_BYTES - 1) / GROWTH_BYTES * GROWTH_BYTES;
}

void shared_state_follow_growth(void)
{
    if (shared_state->used_bytes <= accessible_bytes)
        return;
    accessible_bytes = round_up_to_growth(shared_state->used_bytes);
    mprotect(shared_state, accessible_bytes, PROT_READ | PROT_WRITE);
}

static struct shared_state *map(int id)
{
    void *address = shmat(id, NULL, 0);
    if ((intptr_t)address == -1)
        return NULL;
    accessible_bytes = round_up_to_growth(sizeof *shared_state);
    mprotect((char *)address + accessible_bytes, SEGMENT_BYTES - accessible_bytes, PROT_NONE);
    madvise(address, SEGMENT_BYTES, MADV_DONTDUMP);
    return address;
}

int shared_state_create(void)
{
    int id = shmget(IPC_PRIVATE, SEGMENT_BYTES, IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return errno;
    shared_state = map(id);
    int error = errno;
    shmctl(id, IPC_RMID, NULL); /* Linux still lets others attach it */
    if (!shared_state)
        return error;
    shared_state->layout_bytes = sizeof *shared_state;
    shared_state->id = id;
    shared_state->now = VIRTUAL_START_TIME;
    size_t alignment = (size_t)1 << SMALLEST_SIZE_CLASS;
    shared_state->used_bytes = (sizeof *shared_state / alignment + 1) * alignment;
    return 0;
}

bool shared_state_attach(int id)
{
    struct shared_state *state = map(id);
    if (state && (state->layout_bytes != sizeof *state || state->id != id)) {
        shmdt(state);
        state = NULL;
    }
    shared_state = state;
    return state != NULL;
}

struct scheduled_process *shared_state_add_process(void)
{
    uint32_t index = shared_state->process_count;
    if (index == SCHEDULED_PROCESS_LIMIT)
        notice_refuse("start more than %d processes in one job", SCHEDULED_PROCESS_LIMIT);
    struct scheduled_process *process = &shared_state->processes[index];
    process->parent = own_process ? process_index_of(own_process) : index;
    process->thread_count = 1;
    process->threads[0].is_used = true;
    process->threads[0].due = shared_state->now;
    shared_state->live[shared_state->live_count++] = index;
    shared_state->process_count = index + 1;
    return process;
}

void shared_state_remove_process(const struct scheduled_process *process)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < shared_state->live_count; i++)
        if (live_process(i) != process)
            shared_state->live[kept++] = shared_state->live[i];
    shared_state->live_count = kept;
}

/* A block's size is a power of two, and this is its logarithm. */
static unsigned size_class_of(size_t bytes)
{
    unsigned size_class = SMALLEST_SIZE_CLASS;
    while (((size_t)1 << size_class) < bytes)
        size_class++;
    return size_class;
}

shared_offset shared_allocate(size_t bytes)
{
    unsigned size_class = size_class_of(bytes);
    shared_offset block = size_class < SHARED_SIZE_CLASSES ? shared_state->free_blocks[size_class] : 0;
    if (block) {
        memcpy(&shared_state->free_blocks[size_class], shared_pointer(block), sizeof block);
        return block;
    }
    uint64_t block_bytes = UINT64_C(1) << size_class;
    if (shared_state->used_bytes + block_bytes > SEGMENT_BYTES)
        notice_refuse("hold more than 4 GiB of messages on their way and of recorded delays");
    block = (shared_offset)shared_state->used_bytes;
    shared_state->used_bytes += block_bytes;
    shared_state_follow_growth();
    return block;
}

void shared_free(shared_offset block, size_t bytes)
{
    shared_offset *list = &shared_state->free_blocks[size_class_of(bytes)];
    memcpy((char *)shared_state + block, list, sizeof *list);
    *list = block;
}
