/* The usual put, get, accumulation and flush on a segment, inline in the entry points. Each is a few loads
 * and a copy, so a call and its saved registers would cost as much again. Whatever is unusual or wrong goes
 * on to the general function. Call with the global lock held. */
#pragma once

#include "core/engine/payload_memcpy.h"
#include "core/rma/lost_member.h"
#include "core/rma/passive_target.h"
#include "core/rma/put_get_accumulate.h"

/* Whether the window has a segment, the rank is a member that this process has locked, and there is no
 * failure or revocation to look into. */
static ALWAYS_INLINE bool rma_is_fast_target(const struct window *window, int rank)
{
    if (!window->segment || (unsigned)rank >= (unsigned)window->comm->size)
        return false;
    const struct window_member *member = window->members.recent[(unsigned)rank % RECENT_MEMBERS];
    bool is_locked = window->has_locked_all || (member && member->rank == rank && member->lock);
    return is_locked && window_is_surely_intact(window) &&
           !atomic_load_explicit(&library_progress->posted, memory_order_relaxed);
}

/* The target's address, if both sides have the same count of one predefined datatype. Else NULL. */
static ALWAYS_INLINE char *rma_locate_fast(const struct window *window, MPI_Count count,
                                           const struct datatype *datatype, struct rma_target target)
{
    if (datatype != target.datatype || count != target.count || !datatype->permanent || !datatype->dense ||
        !rma_is_fast_target(window, target.rank))
        return NULL;
    const struct window_part *part = &window->parts[target.rank];
    uint64_t offset = 0, bytes = 0, end = 0;
    bool overflows = __builtin_mul_overflow((uint64_t)target.displacement, (uint64_t)part->unit, &offset) ||
                     __builtin_mul_overflow((uint64_t)count, (uint64_t)datatype->size, &bytes) ||
                     __builtin_add_overflow(offset, bytes, &end);
    return overflows || !bytes || end > (uint64_t)part->size ? NULL : part->base + offset;
}

static ALWAYS_INLINE int rma_put(const void *address, MPI_Count count, struct datatype *datatype,
                                 struct rma_target target, struct window *window, struct request **request)
{
    char *to = rma_locate_fast(window, count, datatype, target);
    if (unlikely(!to))
        return rma_put_in_general(
            address, count, datatype,
            &RMA_TARGET(target.rank, target.displacement, target.count, target.datatype), window, request);
    window->has_stored = true;
    payload_copy(to, address, (size_t)(count * datatype->size));
    return rma_finish_at_once(MPI_SUCCESS, request);
}

static ALWAYS_INLINE int rma_get(void *address, MPI_Count count, struct datatype *datatype,
                                 struct rma_target target, struct window *window, struct request **request)
{
    const char *from = rma_locate_fast(window, count, datatype, target);
    if (unlikely(!from))
        return rma_get_in_general(
            address, count, datatype,
            &RMA_TARGET(target.rank, target.displacement, target.count, target.datatype), window, request);
    payload_copy(address, from, (size_t)(count * datatype->size));
    return rma_finish_at_once(MPI_SUCCESS, request);
}

static ALWAYS_INLINE int rma_accumulate(struct buffer origin, struct buffer result, struct rma_target target,
                                        struct op *op, struct window *window, struct request **request)
{
    char *values = rma_locate_fast(window, origin.count, origin.datatype, target);
    bool has_usual_result = result.datatype
                                ? result.datatype == target.datatype && result.count == target.count
                                : op->code != OP_NO_OP;
    struct dense_accumulation what = {.op = op,
                                      .basic = target.datatype,
                                      .count = (size_t)target.count,
                                      .operand = origin.address,
                                      .former = result.address};
    if (unlikely(!values || target.datatype->basic != target.datatype || !has_usual_result ||
                 !rma_has_separate_buffers(&what)))
        return rma_accumulate_in_general(origin, result, target, op, window, request);
    int error = op_check_accumulate(op, target.datatype);
    if (!error)
        error = rma_accumulate_dense(window, target.rank, values, &what);
    return rma_finish_at_once(error, request);
}

static ALWAYS_INLINE int rma_flush(int rank, bool remote, struct window *window)
{
    bool is_time_to_poll = (window->flush_count + 1) % SEGMENT_FLUSHES_PER_POLL == 0;
    if (unlikely(is_time_to_poll || !rma_is_fast_target(window, rank)))
        return rma_flush_in_general(rank, remote, window);
    window->flush_count++;
    window_order_accesses(window);
    return MPI_SUCCESS;
}
