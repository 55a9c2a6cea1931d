/* The communication calls of a window. Each checks its arguments, and then acts directly on memory that this
 * process can reach, or sends packets. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/completed_request.h"
#include "core/engine/transfer.h"
#include "core/op/op.h"

struct window;

/* The arguments target_rank, target_disp, target_count and target_datatype. */
struct rma_target {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    struct datatype *datatype;
};

/* For the API table. */
#define RMA_TARGET(rank_, displacement_, count_, datatype_) \
    ((struct rma_target){                                   \
        .rank = (rank_), .displacement = (displacement_), .count = (count_), .datatype = (datatype_)})
#define RMA_BUFFER(address_, count_, datatype_) \
    ((struct buffer){.address = (void *)(address_), .count = (count_), .datatype = (datatype_)})

/* The result of an operation that is complete when its call returns. */
static inline int rma_finish_at_once(int error, struct request **request)
{
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

/* Each makes a request unless `request` is NULL. */
/* The entry points try fast_path.h before these three. */
int rma_put_in_general(const void *address, MPI_Count count, struct datatype *datatype,
                       const struct rma_target *target, struct window *window, struct request **request);
int rma_get_in_general(void *address, MPI_Count count, struct datatype *datatype,
                       const struct rma_target *target, struct window *window, struct request **request);
/* A `result` with no datatype is not wanted. */
int rma_accumulate_in_general(struct buffer origin, struct buffer result, struct rma_target target,
                              struct op *op, struct window *window, struct request **request);
int rma_compare_and_swap(const void *value, const void *expected, void *result, struct rma_target target,
                         struct window *window);

/* An accumulation whose buffers are all arrays of values of one basic datatype, so that nothing is packed. */
struct dense_accumulation {
    const struct op *op;
    const struct datatype *basic;
    size_t count;
    const char *operand; /* not read for MPI_NO_OP */
    char *former;        /* NULL if it is not wanted */
};

/* The standard wants them apart, but programs do pass one variable as both. */
static inline bool rma_has_separate_buffers(const struct dense_accumulation *what)
{
    uintptr_t operand = (uintptr_t)what->operand, former = (uintptr_t)what->former;
    size_t bytes = what->count * (size_t)what->basic->size;
    return !former || operand >= former + bytes || former >= operand + bytes;
}

/* `values` are the target's, in this process. All is checked, and the buffers are separate. */
int rma_accumulate_dense(struct window *window, int rank, char *values,
                         const struct dense_accumulation *what);
