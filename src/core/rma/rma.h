/* One-sided communication: the functions behind the standard's. Errors are explained. Call with the global
 * lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/engine/transfer.h"
#include "core/op/op.h"

struct window;

/* `result` receives the address of allocated memory. */
int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, struct info *info, struct comm *comm,
                  void *result, struct window **created);
int window_free(struct window *window);

/* For a file, which keeps its shared pointer in a window on its own communicator, so that the two are made,
 * revoked and freed together. `is_common` is as in shared_error.h. */
struct window_arguments {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    struct info *info;
};
int window_create_on(struct comm *comm, const struct window_arguments *arguments, void *address,
                     struct window **created, bool *is_common);
/* Returns the error of a constructor that has run on the new communicator. */
struct construction;
int window_end_construction(struct construction *construction, const struct comm *parent, int error,
                            bool is_common);
/* Local. For a window that the constructor of a file or of itself does not hand out. */
void window_destroy(struct window *window);

int window_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *address);
int window_attach(struct window *window, void *base, MPI_Aint size);
int window_detach(struct window *window, const void *base);
/* NULL stands for MPI_WIN_NULL. */
int window_get_name(struct window *window, char *name, int *length);
int window_set_info(struct window *window, struct info *info);
int window_get_info(struct window *window, struct info **info);

static inline struct comm *window_comm(struct window *window)
{
    return ((struct comm_owner *)window)->comm;
}

/* What an operation reads from and writes to the target. */
struct access {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    struct datatype *datatype;
};

/* Each makes a request if it is given a place for one. */
int rma_put(const void *address, MPI_Count count, struct datatype *datatype, const struct access *target,
            struct window *window, struct request **request);
int rma_get(void *address, MPI_Count count, struct datatype *datatype, const struct access *target,
            struct window *window, struct request **request);
/* A `result` with no datatype is not wanted. */
int rma_accumulate(struct buffer origin, struct buffer result, struct access target, struct op *op,
                   struct window *window, struct request **request);
int rma_compare_and_swap(const void *value, const void *expected, void *result, struct access target,
                         struct window *window);
#define ACCESS(...) ((struct access){__VA_ARGS__})
#define BUFFER(address, ...) ((struct buffer){(void *)(address), __VA_ARGS__})

int rma_fence(int assertion, struct window *window);
int rma_post(struct group *group, int assertion, struct window *window);
int rma_start(struct group *group, int assertion, struct window *window);
int rma_complete(struct window *window);
/* Blocks if `done` is NULL. */
int rma_wait(struct window *window, int *done);

enum { RMA_EVERY_RANK = INT_MIN };
int rma_lock(int type, int rank, int assertion, struct window *window);
int rma_unlock(int rank, struct window *window);
/* With `remote`, the operations are complete at the target too. */
int rma_flush(int rank, bool remote, struct window *window);
int rma_sync(struct window *window);

/* For the active messages of windows, and for failures and revocations. */
void rma_register_handlers(void);
