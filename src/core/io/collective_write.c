#include "core/io/collective_write.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/coll/coll.h"
#include "core/io/aggregation.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <stdio.h>

enum { LARGE_PIECE = 64 * 1024 };
/* So many calls, of all ranks together, cost less than the four collectives that would aggregate them. */
enum { FEW_PIECES = 32 };

enum step {
    AGREE,     /* on how to go on */
    WRITE_OWN, /* in place of the next five, if no rank's pieces are scattered */
    PACK,
    EXCHANGE_SIZES,
    AGREE_ON_MEMORY,
    EXCHANGE_PIECES,
    WRITE_PART,
    SHARE_EXPLANATION,
    DONE,
};

/* The ranks agree on the greatest of each. So those that were given different hints still divide the file in
 * one way. */
enum agreed_value {
    IS_SCATTERED,
    AGGREGATOR_COUNT,
    PART_BYTES,
    DISTANCE_OF_START, /* from the first byte that is left to INT64_MAX; 0 if none is left */
    RANKS_FROM_ERROR,  /* from the first rank that has an error to the communicator's size; 0 if none has */
    AGREED_VALUES
};

struct write_error {
    int class, number;
    char reason[MPI_MAX_ERROR_STRING];
};

struct write_steps {
    struct file *file;
    enum step next;
    bool have_begun;
    int64_t agreed[AGREED_VALUES];
    struct independent_access access; /* this rank's data, and the outcome of whatever it writes */
    struct aggregation aggregation;
    bool has_part;
    struct write_error error;  /* this rank's own, or at the end the call's */
    struct write_error shared; /* of the first rank that has one */
    struct piece_source source;
};

struct write_steps *write_steps_create(struct file *file, MPI_Offset position, const char *bytes,
                                       MPI_Offset length)
{
    struct write_steps *steps = memory_allocate(sizeof *steps);
    memset(steps, 0, offsetof(struct write_steps, source.extents));
    struct piece_source *source = &steps->source;
    steps->file = file;
    steps->access = (struct independent_access){
        .writes = true, .position = position, .bytes = (char *)bytes, .length = length};
    steps->aggregation = (struct aggregation){.file = file, .source = source};
    source->position = position;
    source->left = length;
    source->bytes = bytes;
    aggregation_next_piece(&steps->aggregation);
    steps->agreed[IS_SCATTERED] = source->count > 1 && file->hints.collective_buffering &&
                                  (length - source->left) / (MPI_Offset)source->count < LARGE_PIECE;
    steps->agreed[AGGREGATOR_COUNT] = file_hints_aggregator_count(&file->hints, file->comm->size);
    steps->agreed[PART_BYTES] = file_hints_part_bytes(&file->hints);
    return steps;
}

void write_steps_destroy(struct write_steps *steps)
{
    aggregation_free_memory(&steps->aggregation);
    free(steps);
}

enum write_step_kind write_steps_next_kind(const struct write_steps *steps)
{
    if (steps->next == DONE)
        return WRITE_STEP_NONE;
    bool is_local = steps->next == WRITE_OWN || steps->next == PACK || steps->next == WRITE_PART;
    return is_local ? WRITE_STEP_LOCAL : WRITE_STEP_COLLECTIVE;
}

static int agree(struct write_steps *steps, const struct coll_form *form)
{
    struct comm *comm = steps->file->comm;
    const struct file_extent *piece = aggregation_next_piece(&steps->aggregation);
    steps->agreed[DISTANCE_OF_START] = piece ? INT64_MAX - piece->offset : 0;
    steps->agreed[RANKS_FROM_ERROR] = steps->error.class ? comm->size - comm->rank : 0;
    return coll_scope_allreduce(MPI_IN_PLACE, steps->agreed, AGREED_VALUES, MPI_INT64_T, MPI_MAX, comm,
                                COLL_LOCAL_GROUP, form);
}

static int first_rank_with_error(const struct write_steps *steps)
{
    return steps->file->comm->size - (int)steps->agreed[RANKS_FROM_ERROR];
}

int write_steps_take_collective(struct write_steps *steps, const struct coll_form *form)
{
    struct comm *comm = steps->file->comm;
    struct aggregation *buffers = &steps->aggregation;
    switch (steps->next) {
    case EXCHANGE_SIZES:
        return coll_scope_alltoall(buffers->sent, buffers->received, sizeof *buffers->sent, comm,
                                   COLL_LOCAL_GROUP, form);
    case EXCHANGE_PIECES:
        return coll_scope_alltoallv(buffers->outgoing, buffers->sent, buffers->sent_at, buffers->incoming,
                                    buffers->received, buffers->received_at, comm, COLL_LOCAL_GROUP, form);
    case SHARE_EXPLANATION:
        steps->shared = steps->error;
        return coll_scope_bcast(&steps->shared, sizeof steps->shared, first_rank_with_error(steps), comm,
                                COLL_LOCAL_GROUP, form);
    default:
        return agree(steps, form);
    }
}

void write_steps_take_local(struct write_steps *steps)
{
    if (steps->next == WRITE_OWN)
        independent_perform(steps->file, &steps->access);
    else if (steps->next == PACK)
        aggregation_pack(&steps->aggregation, INT64_MAX - steps->agreed[DISTANCE_OF_START]);
    else
        aggregation_write_part(&steps->aggregation, &steps->access);
}

bool write_steps_have_begun(const struct write_steps *steps)
{
    return steps->have_begun;
}

void write_steps_drop_data(struct write_steps *steps)
{
    steps->access.length = steps->source.left = 0;
    steps->source.next = steps->source.count;
}

/* Only the first counts. */
static void keep_error(struct write_steps *steps, int error, int number)
{
    if (!error || steps->error.class)
        return;
    steps->error.class = error;
    steps->error.number = number;
    snprintf(steps->error.reason, sizeof steps->error.reason, "%s", error_detail_take(error));
}

static void make_room(struct write_steps *steps)
{
    steps->has_part = aggregation_make_room(&steps->aggregation) > 0;
    size_t missing = steps->aggregation.missing_bytes;
    if (missing)
        keep_error(steps,
                   error_detail(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for a collective write: %s",
                                missing, limit_explain(ENOMEM, LIMIT_MEMORY, missing).text),
                   ENOMEM);
}

/* No rank is done before all have agreed that nothing is left, so its bytes are then in the file, whoever
 * wrote them. */
static enum step follow_agreement(struct write_steps *steps)
{
    steps->have_begun = true;
    steps->aggregation.aggregator_count = (int)steps->agreed[AGGREGATOR_COUNT];
    steps->aggregation.part_bytes = steps->agreed[PART_BYTES];
    if (steps->agreed[RANKS_FROM_ERROR])
        return SHARE_EXPLANATION;
    if (!steps->agreed[DISTANCE_OF_START])
        return DONE;
    return steps->agreed[IS_SCATTERED] ? PACK : WRITE_OWN;
}

static enum step end_step(struct write_steps *steps)
{
    switch (steps->next) {
    case AGREE:
        return follow_agreement(steps);
    case PACK:
        return EXCHANGE_SIZES;
    case EXCHANGE_SIZES:
        make_room(steps);
        return AGREE_ON_MEMORY;
    case AGREE_ON_MEMORY:
        return steps->agreed[RANKS_FROM_ERROR] ? SHARE_EXPLANATION : EXCHANGE_PIECES;
    case EXCHANGE_PIECES:
        return steps->has_part ? WRITE_PART : AGREE;
    case WRITE_OWN:
    case WRITE_PART:
        if (steps->next == WRITE_OWN)
            write_steps_drop_data(steps);
        keep_error(steps, independent_explain(steps->file->path, &steps->access), steps->access.number);
        return AGREE;
    default:
        keep_error(steps,
                   error_detail(steps->shared.class, "at rank %d: %.*s", first_rank_with_error(steps),
                                (int)sizeof steps->shared.reason, steps->shared.reason),
                   steps->shared.number);
        return DONE;
    }
}

void write_steps_advance(struct write_steps *steps, int error)
{
    keep_error(steps, error, EIO);
    steps->next = error ? DONE : end_step(steps);
}

int write_steps_explain(const struct write_steps *steps)
{
    return steps->error.class ? error_detail(steps->error.class, "%s", steps->error.reason) : MPI_SUCCESS;
}

int write_steps_error_number(const struct write_steps *steps)
{
    return steps->error.number;
}

/* A rank need not ask the others before it writes a few pieces to a local file, unless the hints say who may
 * write where. If all ranks do so, one collective ends the call. */
static bool may_write_first(const struct write_steps *steps)
{
    const struct file *file = steps->file;
    bool has_few = !steps->source.left && steps->source.count * (size_t)file->comm->size <= FEW_PIECES;
    bool hints_allow = steps->agreed[AGGREGATOR_COUNT] == file->comm->size && !file->hints.striping_unit &&
                       steps->access.length <= steps->agreed[PART_BYTES];
    return has_few && hints_allow && file->is_local;
}

int collective_write(struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length)
{
    if (!file->any_view_has_holes)
        return file_share_error(file, independent_write(file, position, bytes, length));
    struct write_steps *steps = write_steps_create(file, position, bytes, length);
    if (may_write_first(steps)) {
        steps->agreed[IS_SCATTERED] = false;
        steps->next = WRITE_OWN;
    }
    for (enum write_step_kind kind; (kind = write_steps_next_kind(steps)) != WRITE_STEP_NONE;) {
        int error = MPI_SUCCESS;
        if (kind == WRITE_STEP_LOCAL) {
            struct global_lock_saved_state pause = global_lock_suspend();
            write_steps_take_local(steps);
            global_lock_resume(pause);
        } else {
            error = write_steps_take_collective(steps, &coll_blocking);
        }
        write_steps_advance(steps, error);
    }
    int error = write_steps_explain(steps);
    write_steps_destroy(steps);
    return error;
}
