#include "core/topology/cartesian.h"

#include "core/constructor/all_constructors.h"
#include "core/runtime/error_detail.h"
#include "core/topology/topology.h"

static int measure(const struct comm *comm, int ndims, const int *dims, int *size)
{
    if (ndims < 0)
        return error_detail(MPI_ERR_DIMS, "ndims is %d, but must not be negative", ndims);
    long long product = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0)
            return error_detail(MPI_ERR_DIMS, "dims[%d] is %d, but must not be negative", i, dims[i]);
        product *= dims[i];
        if (product > comm->size)
            return error_detail(MPI_ERR_ARG, "dims make a grid of at least %lld nodes, but comm has %d ranks",
                                product, comm->size);
    }
    *size = (int)product;
    return MPI_SUCCESS;
}

/* Negative if the coordinate lies off the grid. */
static int wrap(const struct topology *grid, int dimension, long long coordinate)
{
    int extent = grid->dims[dimension];
    if (grid->periods[dimension])
        return (int)((coordinate % extent + extent) % extent);
    return coordinate < 0 || coordinate >= extent ? -1 : (int)coordinate;
}

static int stride_of(const struct topology *grid, int dimension)
{
    int stride = 1;
    for (int i = dimension + 1; i < grid->ndims; i++)
        stride *= grid->dims[i];
    return stride;
}

static int coordinate_of(const struct topology *grid, int rank, int dimension)
{
    return rank / stride_of(grid, dimension) % grid->dims[dimension];
}

static int step(const struct topology *grid, int rank, int dimension, long long displacement)
{
    int from = coordinate_of(grid, rank, dimension);
    int to = wrap(grid, dimension, from + displacement);
    return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride_of(grid, dimension);
}

/* Keeps the dimensions that `remain` selects, or all if it is NULL. */
static void attach_grid(struct comm *comm, int ndims, const int *dims, const int *periods, const int *remain)
{
    struct topology *grid = topology_attach(comm, MPI_CART, 4 * (size_t)ndims);
    grid->dims = topology_store(grid, NULL, ndims);
    grid->periods = topology_store(grid, NULL, ndims);
    for (int i = 0; i < ndims; i++)
        if (!remain || remain[i]) {
            grid->dims[grid->ndims] = dims[i];
            grid->periods[grid->ndims++] = periods[i] != 0;
        }
    int degree = 2 * grid->ndims;
    int *ranks = topology_store(grid, NULL, degree);
    for (int i = 0; i < degree; i++)
        ranks[i] = step(grid, comm->rank, i / 2, i % 2 ? 1 : -1);
    grid->neighbors = (struct neighbors){
        .indegree = degree, .outdegree = degree, .sources = ranks, .destinations = ranks, .cartesian = true};
}

int cartesian_create(struct comm *comm, int ndims, const int *dims, const int *periods, struct comm **result)
{
    int size;
    int error = measure(comm, ndims, dims, &size);
    if (!error)
        error = constructor_create_from_first_ranks(comm, size, result);
    if (!error && *result)
        attach_grid(*result, ndims, dims, periods, NULL);
    return error;
}

int cartesian_map(struct comm *comm, int ndims, const int *dims, int *rank)
{
    int size;
    int error = measure(comm, ndims, dims, &size);
    if (!error)
        *rank = comm->rank < size ? comm->rank : MPI_UNDEFINED;
    return error;
}

int cartesian_get_ndims(struct comm *comm, int *ndims)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    if (!error)
        *ndims = grid->ndims;
    return error;
}

int cartesian_coords(struct comm *comm, int rank, int room, int *coords)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    if (error)
        return error;
    if (room < grid->ndims)
        return error_detail(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", room, grid->ndims);
    for (int i = grid->ndims - 1; i >= 0; i--) {
        coords[i] = rank % grid->dims[i];
        rank /= grid->dims[i];
    }
    return MPI_SUCCESS;
}

int cartesian_get(struct comm *comm, int room, int *dims, int *periods, int *coords)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    if (error)
        return error;
    topology_copy_out(dims, room, grid->dims, grid->ndims);
    topology_copy_out(periods, room, grid->periods, grid->ndims);
    return cartesian_coords(comm, comm->rank, room, coords);
}

int cartesian_rank(struct comm *comm, const int *coords, int *rank)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    int found = 0;
    if (error)
        return error;
    if (grid->ndims && !coords)
        return error_detail(MPI_ERR_ARG, "coords is NULL");
    for (int i = 0; i < grid->ndims; i++) {
        int coordinate = wrap(grid, i, coords[i]);
        if (coordinate < 0)
            return error_detail(MPI_ERR_ARG,
                                "coords[%d] is %d, but that dimension has %d nodes and is not periodic", i,
                                coords[i], grid->dims[i]);
        found = found * grid->dims[i] + coordinate;
    }
    *rank = found;
    return MPI_SUCCESS;
}

int cartesian_shift(struct comm *comm, int direction, int displacement, int *source, int *destination)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    if (error)
        return error;
    if (direction < 0 || direction >= grid->ndims)
        return error_detail(MPI_ERR_ARG, "direction is %d, but the grid has %d dimensions", direction,
                            grid->ndims);
    *source = step(grid, comm->rank, direction, -(long long)displacement);
    *destination = step(grid, comm->rank, direction, displacement);
    return MPI_SUCCESS;
}

int cartesian_sub(struct comm *comm, const int *remain, struct comm **result)
{
    const struct topology *grid;
    int error = topology_find(comm, MPI_CART, &grid);
    int color = 0;
    if (error)
        return error;
    if (grid->ndims && !remain)
        return error_detail(MPI_ERR_ARG, "remain_dims is NULL");
    for (int i = 0; i < grid->ndims; i++)
        if (!remain[i])
            color = color * grid->dims[i] + coordinate_of(grid, comm->rank, i);
    error = constructor_split(comm, color, 0, result);
    if (!error)
        attach_grid(*result, grid->ndims, grid->dims, grid->periods, remain);
    return error;
}
