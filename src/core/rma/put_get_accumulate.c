#include "core/rma/put_get_accumulate.h"

#include "core/datatype/pack.h"
#include "core/engine/library_engine.h"
#include "core/engine/payload_memcpy.h"
#include "core/op/apply.h"
#include "core/progress/progress.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"
#include "core/rma/segment_lock.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

#include <sys/param.h>

enum { STAGING_BYTES = 4096, VALUES_PER_PIECE = 1024 };

static inline int check_epoch(struct window *window, int rank, bool needs_lock)
{
    if (likely(window->has_locked_all) || (!needs_lock && window->is_fenced))
        return MPI_SUCCESS;
    const struct window_member *member = window_member(window, rank);
    if (likely(member->lock) || (!needs_lock && member->is_started))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_RMA_SYNC, "no %sepoch is open to rank %d", needs_lock ? "passive " : "",
                        rank);
}

static ALWAYS_INLINE int count_bytes(const char *name, MPI_Count count, const struct datatype *datatype,
                                     MPI_Count *bytes)
{
    if (likely(!__builtin_mul_overflow(count, datatype->size, bytes)))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_COUNT, "%s is %lld, which is more bytes than MPI_Count holds", name,
                        (long long)count);
}

/* Finds the bytes [*first, *end) of the member's part that the target's buffer spans. False if they overflow.
 */
static ALWAYS_INLINE bool find_target_span(const struct rma_target *target, MPI_Aint offset, MPI_Count *first,
                                           MPI_Count *end)
{
    const struct datatype *datatype = target->datatype;
    if (unlikely(!datatype->dense))
        return rma_find_span(offset, target->count, datatype, first, end);
    /* count_bytes has checked the product. */
    return !__builtin_add_overflow(offset, datatype->true_lower_bound, first) &&
           !__builtin_add_overflow(*first, target->count * datatype->size, end);
}

static int check_displacement(const struct rma_target *target)
{
    if (target->displacement >= 0)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_DISP, "target_disp is %lld, but must not be negative",
                        (long long)target->displacement);
}

static ALWAYS_INLINE int check_range(const struct window_part *part, const struct rma_target *target)
{
    MPI_Aint offset;
    MPI_Count first = 0, end = 0;
    if (unlikely(target->displacement < 0))
        return check_displacement(target);
    bool has_span = !__builtin_mul_overflow(target->displacement, part->unit, &offset) &&
                    find_target_span(target, offset, &first, &end);
    if (likely(has_span && first >= 0 && end <= part->size))
        return MPI_SUCCESS;
    return error_detail(
        MPI_ERR_RMA_RANGE, "target_disp %lld and target_count %lld reach outside the %lld bytes of rank %d",
        (long long)target->displacement, (long long)target->count, (long long)part->size, target->rank);
}

/* Checks as much as this process knows. The target checks the rest. */
static ALWAYS_INLINE int check_target_range(const struct window *window, const struct rma_target *target)
{
    if (likely(!window->only_target_knows_range))
        return check_range(window_part(window, target->rank), target);
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_SUCCESS;
    return target->rank == window->comm->rank ? check_range(&window->own, target)
                                              : check_displacement(target);
}

/* Finds the target's buffer, with its displacement as its address, and the length to move, which is 0 if
 * there is nothing to do. `room` is what the receiving side holds. */
static ALWAYS_INLINE int check_and_locate(struct window *window, const struct rma_target *target,
                                          MPI_Count bytes, MPI_Count room, struct request **request,
                                          struct buffer *target_buffer, size_t *length)
{
    int rank = target->rank;
    *length = 0;
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    if (unlikely((unsigned)rank >= (unsigned)window->comm->size))
        return error_detail(MPI_ERR_RANK, "target_rank is %d, but the window has %d ranks", rank,
                            window->comm->size);
    progress_check_events(library_progress);
    int error = window_check_member(window, rank);
    if (!error)
        error = check_epoch(window, rank, request != NULL);
    if (!error && unlikely(bytes > room))
        error = error_detail(MPI_ERR_TRUNCATE, "%lld bytes do not fit a buffer of %lld", (long long)bytes,
                             (long long)room);
    if (!error && bytes)
        error = check_target_range(window, target);
    if (error)
        return error;
    window->has_fence_operation = window->is_fenced;
    *target_buffer = RMA_BUFFER(target->displacement, target->count, target->datatype);
    *length = (size_t)bytes;
    return MPI_SUCCESS;
}

/* If this process can reach the buffer with loads and stores, turns its displacement into an address. Its own
 * part of a dynamic window is reached by packets too, since their handler checks the range. */
static inline bool resolve_direct_address(const struct window *window, int rank, struct buffer *target_buffer)
{
    if (!window->segment && (rank != window->comm->rank || window->flavor == MPI_WIN_FLAVOR_DYNAMIC))
        return false;
    const struct window_part *part = window_part(window, rank);
    target_buffer->address = part->base + (MPI_Aint)target_buffer->address * part->unit;
    return true;
}

static ALWAYS_INLINE void copy(const struct buffer *from, const struct buffer *to, size_t bytes)
{
    if (likely(from->datatype->dense && to->datatype->dense))
        payload_copy(buffer_start(to), buffer_start(from), bytes);
    else
        datatype_copy(from->datatype, from->address, to->datatype, to->address, (MPI_Count)bytes);
}

static ALWAYS_INLINE int send_put_or_get(struct window_member *member, const struct rma_operation *operation,
                                         const struct buffer *origin, struct request **request)
{
    static const struct buffer none;
    if (operation->kind == RMA_PUT)
        return origin_send_operation(member, operation, origin, &none, request);
    return origin_send_operation(member, operation, &none, origin, request);
}

static ALWAYS_INLINE int put_or_get(enum rma_kind kind, struct buffer origin, const struct rma_target *target,
                                    struct window *window, struct request **request)
{
    MPI_Count origin_bytes, target_bytes;
    if (count_bytes("origin_count", origin.count, origin.datatype, &origin_bytes) ||
        count_bytes("target_count", target->count, target->datatype, &target_bytes))
        return MPI_ERR_COUNT;
    MPI_Count bytes = kind == RMA_PUT ? origin_bytes : target_bytes;
    MPI_Count room = kind == RMA_PUT ? target_bytes : origin_bytes;
    struct buffer target_buffer;
    size_t length;
    int error = check_and_locate(window, target, bytes, room, request, &target_buffer, &length);
    if (unlikely(!length))
        return rma_finish_at_once(error, request);
    if (unlikely(!resolve_direct_address(window, target->rank, &target_buffer))) {
        struct rma_operation operation = {
            .kind = kind,
            .target = RMA_BUFFER(target->displacement, target->count, target->datatype),
            .length = length};
        return send_put_or_get(window_member(window, target->rank), &operation, &origin, request);
    }
    if (kind == RMA_PUT) {
        copy(&origin, &target_buffer, length);
        window->has_stored = true;
    } else {
        copy(&target_buffer, &origin, length);
    }
    return rma_finish_at_once(MPI_SUCCESS, request);
}

int rma_put_in_general(const void *address, MPI_Count count, struct datatype *datatype,
                       const struct rma_target *target, struct window *window, struct request **request)
{
    return put_or_get(RMA_PUT, RMA_BUFFER(address, count, datatype), target, window, request);
}

int rma_get_in_general(void *address, MPI_Count count, struct datatype *datatype,
                       const struct rma_target *target, struct window *window, struct request **request)
{
    return put_or_get(RMA_GET, RMA_BUFFER(address, count, datatype), target, window, request);
}

static void accumulate_staged(struct rma_operation operation, struct buffer origin, struct buffer result)
{
    char operand[STAGING_BYTES], former[STAGING_BYTES];
    size_t total = operation.length;
    size_t max_length = STAGING_BYTES - STAGING_BYTES % (size_t)operation.target.datatype->basic->size;
    for (size_t offset = 0; offset < total; offset += operation.length) {
        operation.offset = (MPI_Count)offset;
        operation.length = total - offset < max_length ? total - offset : max_length;
        operation.former = result.datatype ? former : NULL;
        operation.operand = operand;
        if (origin.datatype && origin.datatype->dense)
            operation.operand = buffer_start(&origin) + offset;
        else if (origin.datatype)
            datatype_pack(origin.datatype, origin.address, operation.offset, operand, operation.length);
        rma_operation_apply(&operation);
        if (result.datatype)
            datatype_unpack(result.datatype, result.address, operation.offset, former, operation.length);
    }
}

/* Without a segment the memory is this process's own, and the global lock keeps other operations away. */
static ALWAYS_INLINE int begin_atomic_access(struct window *window, int rank)
{
    window->has_stored = true;
    return window->segment ? segment_lock(window, rank, SEGMENT_LOCK_ACCUMULATE) : MPI_SUCCESS;
}

static ALWAYS_INLINE void end_atomic_access(struct window *window, int rank)
{
    if (window->segment)
        segment_unlock(window, rank, SEGMENT_LOCK_ACCUMULATE);
}

/* The former values are read a piece at a time, which is then still in the cache when it is combined. */
int rma_accumulate_dense(struct window *window, int rank, char *values, const struct dense_accumulation *what)
{
    size_t size = (size_t)what->basic->size;
    size_t step = what->former ? VALUES_PER_PIECE : what->count;
    op_kernel *kernel = what->op->code == OP_NO_OP ? NULL : op_find_kernel(what->op, what->basic);
    int error = begin_atomic_access(window, rank);
    if (error)
        return error;
    for (size_t done = 0; done < what->count; done += step) {
        size_t count = MIN(what->count - done, step);
        size_t offset = done * size;
        if (what->former)
            payload_copy(what->former + offset, values + offset, count * size);
        if (kernel)
            kernel(what->operand + offset, values + offset, values + offset, count);
    }
    end_atomic_access(window, rank);
    return MPI_SUCCESS;
}

static bool is_dense_or_absent(const struct buffer *buffer)
{
    return !buffer->datatype || buffer->datatype->dense;
}

static int accumulate_directly(struct window *window, int rank, const struct rma_operation *operation,
                               const struct buffer *origin, const struct buffer *result)
{
    const struct datatype *basic = operation->target.datatype->basic;
    if (operation->target.datatype->dense && is_dense_or_absent(origin) && is_dense_or_absent(result)) {
        struct dense_accumulation what = {.op = operation->op,
                                          .basic = basic,
                                          .count = operation->length / (size_t)basic->size,
                                          .operand = origin->datatype ? buffer_start(origin) : NULL,
                                          .former = result->datatype ? buffer_start(result) : NULL};
        if (rma_has_separate_buffers(&what))
            return rma_accumulate_dense(window, rank, buffer_start(&operation->target), &what);
    }
    int error = begin_atomic_access(window, rank);
    if (error)
        return error;
    accumulate_staged(*operation, *origin, *result);
    end_atomic_access(window, rank);
    return MPI_SUCCESS;
}

int rma_accumulate_in_general(struct buffer origin, struct buffer result, struct rma_target target,
                              struct op *op, struct window *window, struct request **request)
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
    if (count_bytes("target_count", target.count, target.datatype, &room) ||
        (result.datatype && count_bytes("result_count", result.count, result.datatype, &result_room)))
        return MPI_ERR_COUNT;
    MPI_Count bytes = room;
    if (origin.datatype && count_bytes("origin_count", origin.count, origin.datatype, &bytes))
        return MPI_ERR_COUNT;
    room = result_room < room ? result_room : room;
    int error = op_check_accumulate(op, target.datatype);
    if (!error && bytes && !target.datatype->basic)
        error = error_detail(MPI_ERR_TYPE, "target_datatype is not made of one predefined datatype");
    if (!error)
        error = check_and_locate(window, &target, bytes, room, request, &operation.target, &operation.length);
    if (!operation.length)
        return rma_finish_at_once(error, request);
    if (!resolve_direct_address(window, target.rank, &operation.target))
        return origin_send_operation(window_member(window, target.rank), &operation, &origin, &result,
                                     request);
    return rma_finish_at_once(accumulate_directly(window, target.rank, &operation, &origin, &result),
                              request);
}

int rma_compare_and_swap(const void *value, const void *expected, void *result, struct rma_target target,
                         struct window *window)
{
    struct datatype *type = target.datatype;
    struct rma_operation operation = {.kind = RMA_COMPARE_AND_SWAP};
    char operand[2 * RMA_MAX_VALUE_BYTES];
    /* The standard allows integers, bytes and logicals, which are the types that one of these two takes. */
    bool is_comparable = type->basic == type && (op_check(op_predefined(MPI_BAND), type) == MPI_SUCCESS ||
                                                 op_check(op_predefined(MPI_LAND), type) == MPI_SUCCESS);
    if (!is_comparable)
        return error_detail(MPI_ERR_TYPE, "datatype is %s, which cannot be compared",
                            datatype_describe(type));
    if (!value || !expected || !result)
        return error_detail(MPI_ERR_ARG, "origin_addr, compare_addr or result_addr is NULL");
    int error =
        check_and_locate(window, &target, type->size, type->size, NULL, &operation.target, &operation.length);
    if (!operation.length)
        return error;
    payload_copy(operand, value, operation.length);
    payload_copy(operand + operation.length, expected, operation.length);
    if (!resolve_direct_address(window, target.rank, &operation.target))
        return origin_send_operation(window_member(window, target.rank), &operation,
                                     &RMA_BUFFER(operand, 2, type), &RMA_BUFFER(result, 1, type), NULL);
    error = begin_atomic_access(window, target.rank);
    if (error)
        return error;
    payload_copy(result, operation.target.address, operation.length);
    if (memcmp(result, operand + operation.length, operation.length) == 0)
        payload_copy(operation.target.address, operand, operation.length);
    end_atomic_access(window, target.rank);
    return MPI_SUCCESS;
}
