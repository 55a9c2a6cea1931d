#include "core/coll/scratch_memory.h"

#include <stdlib.h>

struct schedule_scratch {
    struct schedule_scratch *next;
    size_t capacity;
    _Alignas(SCRATCH_ALIGNMENT) char bytes[];
};

/* Fresh pages cost more than the copy into them, so one block is kept between collectives. */
enum { SPARE_MAX_BYTES = 64 << 20 };
static struct schedule_scratch *spare;

static struct schedule_scratch *take_scratch(size_t bytes)
{
    struct schedule_scratch *scratch = spare;
    spare = NULL;
    if (scratch && scratch->capacity >= bytes)
        return scratch;
    /* The larger block would replace it anyway, and may need its room. */
    free(scratch);
    scratch = malloc(sizeof *scratch + bytes);
    if (scratch)
        scratch->capacity = bytes;
    return scratch;
}

struct buffer scratch_bytes(struct schedule *schedule, MPI_Count bytes)
{
    size_t rounded = ((size_t)bytes + SCRATCH_ALIGNMENT - 1) & ~(size_t)(SCRATCH_ALIGNMENT - 1);
    if (rounded <= SCHEDULE_ARENA_BYTES - schedule->arena_used) {
        schedule->arena_used += rounded;
        return buffer_of_bytes(schedule->arena + schedule->arena_used - rounded, bytes);
    }
    struct schedule_scratch *scratch = take_scratch(rounded);
    if (!scratch) {
        schedule->missing_bytes = rounded;
        schedule_fail(schedule, MPI_ERR_NO_MEM, NULL);
        return buffer_of_bytes(NULL, bytes);
    }
    scratch->next = schedule->scratch;
    schedule->scratch = scratch;
    return buffer_of_bytes(scratch->bytes, bytes);
}

void *scratch_for_elements(struct schedule *schedule, MPI_Count count, const struct datatype *type)
{
    /* From the first element to the last. It is negative if the extent is. */
    MPI_Count reach = count ? (count - 1) * type->extent : 0;
    MPI_Count lowest = type->true_lower_bound + (reach < 0 ? reach : 0);
    /* A user's function may assign whole structures, with their padding. */
    MPI_Count element = type->extent > type->true_extent ? type->extent : type->true_extent;
    /* The elements are aligned as they would be in an aligned buffer of the user. */
    MPI_Count skew = lowest & (SCRATCH_ALIGNMENT - 1);
    void *memory = scratch_bytes(schedule, skew + llabs(reach) + element).address;
    return (void *)((uintptr_t)memory + (uintptr_t)(skew - lowest));
}

void scratch_free_all(struct schedule *schedule)
{
    struct schedule_scratch *next;
    for (struct schedule_scratch *scratch = schedule->scratch; scratch; scratch = next) {
        next = scratch->next;
        if (scratch->capacity <= SPARE_MAX_BYTES && (!spare || spare->capacity < scratch->capacity)) {
            free(spare);
            spare = scratch;
        } else {
            free(scratch);
        }
    }
}
