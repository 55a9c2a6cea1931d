/* Put, get and the accumulations: their checks, and their doing in memory that this process can reach. */
#include "core/engine/library_engine.h"
#include "core/engine/payload_copy.h"
#include "core/progress/progress.h"
#include "core/rma/origin.h"
#include "core/rma/segment_lock.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

enum { STAGING_BYTES = 4096, LARGEST_BASIC = 32 };

static inline int check_epoch(struct window *window, int rank, bool needs_lock)
{
    const struct member_state *member = &window->members[rank];
    if (likely(member->lock) || (!needs_lock && (member->is_started || window->is_fenced)))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_RMA_SYNC, "no %sepoch is open to rank %d", needs_lock ? "passive " : "",
                        rank);
}

static ALWAYS_INLINE int measure(const char *name, MPI_Count count, const struct datatype *datatype,
                                 MPI_Count *bytes)
{
    if (likely(!__builtin_mul_overflow(count, datatype->size, bytes)))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_COUNT, "%s is %lld, which is more bytes than MPI_Count holds", name,
                        (long long)count);
}

static ALWAYS_INLINE int check_range(const struct member_state *member, const struct access *target,
                                     MPI_Aint *offset)
{
    MPI_Count first = 0, end = 0;
    if (unlikely(target->displacement < 0))
        return error_detail(MPI_ERR_DISP, "target_disp is %lld, but must not be negative",
                            (long long)target->displacement);
    if (likely(!__builtin_mul_overflow(target->displacement, member->unit, offset) &&
               rma_find_span(*offset, target->count, target->datatype, &first, &end) && first >= 0 &&
               end <= member->size))
        return MPI_SUCCESS;
    return error_detail(
        MPI_ERR_RMA_RANGE, "target_disp %lld and target_count %lld reach outside the %lld bytes of rank %d",
        (long long)target->displacement, (long long)target->count, (long long)member->size, target->rank);
}

/* Finds the target's buffer, at an offset into the member's part, and the length to move, which is 0 if there
 * is nothing to do. `room` is what the receiving side holds. */
static ALWAYS_INLINE int prepare(struct window *window, const struct access *target, MPI_Count bytes,
                                 MPI_Count room, struct request **request, struct buffer *place,
                                 size_t *length)
{
    int rank = target->rank;
    MPI_Aint offset = target->displacement;
    *length = 0;
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    if (unlikely((unsigned)rank >= (unsigned)window->comm->size))
        return error_detail(MPI_ERR_RANK, "target_rank is %d, but the window has %d ranks", rank,
                            window->comm->size);
    progress_check_events(library_progress);
    int error = window_check_member(window, rank);
    if (!error)
        error = check_epoch(window, rank, request);
    if (!error && unlikely(bytes > room))
        error = error_detail(MPI_ERR_TRUNCATE, "%lld bytes do not fit a buffer of %lld", (long long)bytes,
                             (long long)room);
    if (!error && bytes && window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        error = check_range(&window->members[rank], target, &offset);
    if (error)
        return error;
    window->has_used_fence = window->is_fenced;
    *place = (struct buffer){(void *)offset, target->count, target->datatype};
    *length = (size_t)bytes;
    return MPI_SUCCESS;
}

static inline bool is_near(const struct window *window, int rank, struct buffer *place)
{
    if (!window->segment && (rank != window->comm->rank || window->flavor == MPI_WIN_FLAVOR_DYNAMIC))
        return false;
    place->address = window->members[rank].base + (uintptr_t)place->address;
    return true;
}

static inline int done(int error, struct request **request)
{
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

static ALWAYS_INLINE void copy(const struct buffer *from, const struct buffer *to, size_t bytes)
{
    if (likely(from->datatype->dense && to->datatype->dense))
        payload_copy(buffer_start(to), buffer_start(from), bytes);
    else
        datatype_copy(from->datatype, from->address, to->datatype, to->address, (MPI_Count)bytes);
}

static ALWAYS_INLINE int move(enum rma_kind kind, struct buffer own, const struct access *target,
                              struct window *window, struct request **request)
{
    bool puts = kind == RMA_PUT;
    MPI_Count here, there;
    if (measure("origin_count", own.count, own.datatype, &here) ||
        measure("target_count", target->count, target->datatype, &there))
        return MPI_ERR_COUNT;
    struct buffer place, none = {0};
    size_t length;
    int error = prepare(window, target, puts ? here : there, puts ? there : here, request, &place, &length);
    if (unlikely(!length))
        return done(error, request);
    if (unlikely(!is_near(window, target->rank, &place)))
        return origin_send_operation(window, target->rank,
                                     (struct rma_operation){kind, .target = place, .length = length},
                                     puts ? own : none, puts ? none : own, request);
    copy(puts ? &own : &place, puts ? &place : &own, length);
    if (puts)
        window->has_stored = true;
    return done(MPI_SUCCESS, request);
}

int rma_put(const void *address, MPI_Count count, struct datatype *datatype, const struct access *target,
            struct window *window, struct request **request)
{
    return move(RMA_PUT, (struct buffer){(void *)address, count, datatype}, target, window, request);
}

int rma_get(void *address, MPI_Count count, struct datatype *datatype, const struct access *target,
            struct window *window, struct request **request)
{
    return move(RMA_GET, (struct buffer){address, count, datatype}, target, window, request);
}

static int do_atomically(struct window *window, int rank, struct rma_operation operation,
                         struct buffer origin, struct buffer result)
{
    char operand[STAGING_BYTES], former[STAGING_BYTES];
    size_t total = operation.length,
           most = STAGING_BYTES - STAGING_BYTES % (size_t)operation.target.datatype->basic->size;
    int error = window->segment ? segment_lock(window, rank, SEGMENT_LOCK_ACCUMULATE) : MPI_SUCCESS;
    window->has_stored = true;
    for (size_t offset = 0; offset < total && !error; offset += operation.length) {
        operation.offset = (MPI_Count)offset;
        operation.length = total - offset < most ? total - offset : most;
        operation.former = result.datatype ? former : NULL;
        operation.operand =
            origin.datatype && origin.datatype->dense ? buffer_start(&origin) + offset : operand;
        if (origin.datatype && !origin.datatype->dense)
            datatype_pack(origin.datatype, origin.address, operation.offset, operand, operation.length);
        rma_operation_apply(&operation);
        if (result.datatype)
            datatype_unpack(result.datatype, result.address, operation.offset, former, operation.length);
    }
    if (window->segment && !error)
        segment_unlock(window, rank, SEGMENT_LOCK_ACCUMULATE);
    return error;
}

int rma_accumulate(struct buffer origin, struct buffer result, struct access target, struct op *op,
                   struct window *window, struct request **request)
{
    struct rma_operation operation = {.kind = RMA_ACCUMULATE, .op = op};
    if (op->code == OP_NO_OP && !result.datatype)
        return error_detail(MPI_ERR_OP, "op is MPI_NO_OP, which is only for operations that fetch");
    if (op->code == OP_NO_OP)
        origin.datatype = NULL;
    else if (!origin.datatype || !origin.datatype->committed || origin.count < 0)
        return error_detail(origin.count < 0 ? MPI_ERR_COUNT : MPI_ERR_TYPE,
                            "origin_count or origin_datatype is invalid");
    MPI_Count room, result_room = INT64_MAX;
    if (measure("target_count", target.count, target.datatype, &room) ||
        (result.datatype && measure("result_count", result.count, result.datatype, &result_room)))
        return MPI_ERR_COUNT;
    MPI_Count bytes = room;
    if (origin.datatype && measure("origin_count", origin.count, origin.datatype, &bytes))
        return MPI_ERR_COUNT;
    room = result_room < room ? result_room : room;
    int error = op_check_accumulate(op, target.datatype);
    if (!error && bytes && !target.datatype->basic)
        error = error_detail(MPI_ERR_TYPE, "target_datatype is not made of one predefined datatype");
    if (!error)
        error = prepare(window, &target, bytes, room, request, &operation.target, &operation.length);
    if (operation.length && !is_near(window, target.rank, &operation.target))
        return origin_send_operation(window, target.rank, operation, origin, result, request);
    return done(operation.length ? do_atomically(window, target.rank, operation, origin, result) : error,
                request);
}

int rma_compare_and_swap(const void *value, const void *expected, void *result, struct access target,
                         struct window *window)
{
    struct datatype *type = target.datatype;
    struct rma_operation operation = {.kind = RMA_SWAP};
    char operand[2 * LARGEST_BASIC];
    if (type->basic != type ||
        (op_check(op_predefined(MPI_BAND), type) && op_check(op_predefined(MPI_LAND), type)))
        return error_detail(MPI_ERR_TYPE, "datatype is %s, which cannot be compared",
                            datatype_describe(type));
    if (!value || !expected || !result)
        return error_detail(MPI_ERR_ARG, "origin_addr, compare_addr or result_addr is NULL");
    int error = prepare(window, &target, type->size, type->size, NULL, &operation.target, &operation.length);
    if (!operation.length)
        return error;
    memcpy(operand, value, operation.length);
    memcpy(operand + operation.length, expected, operation.length);
    if (!is_near(window, target.rank, &operation.target))
        return origin_send_operation(window, target.rank, operation, BUFFER(operand, 2, type),
                                     BUFFER(result, 1, type), NULL);
    return do_atomically(window, target.rank, operation, BUFFER(operand, 2, type), BUFFER(result, 1, type));
}
