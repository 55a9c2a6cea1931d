/* Cartesian and graph topologies, and the collectives on their neighbourhoods, on 7 ranks. */
#include "check.h"

enum { MAX_NEIGHBORS = 8, UNTOUCHED = -1 };
enum operation { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, OPERATIONS };

/* Who sends the block at each place, and which of the sender's blocks it is. */
struct neighbourhood {
    MPI_Comm comm;
    int count, ranks[MAX_NEIGHBORS], blocks[MAX_NEIGHBORS];
};

#define START(blocking, nonblocking, ...)                  \
    (form == 0   ? blocking(__VA_ARGS__, comm)             \
     : form == 1 ? nonblocking(__VA_ARGS__, comm, request) \
                 : blocking##_init(__VA_ARGS__, comm, MPI_INFO_NULL, request))

/* The variants with displacements leave a gap after each block that they receive. */
static int start(enum operation operation, int form, const int *out, int *in, MPI_Comm comm,
                 MPI_Request *request)
{
    static int ones[MAX_NEIGHBORS], dense[MAX_NEIGHBORS], spaced[MAX_NEIGHBORS];
    static MPI_Aint dense_bytes[MAX_NEIGHBORS], spaced_bytes[MAX_NEIGHBORS];
    static MPI_Datatype types[MAX_NEIGHBORS];
    for (int i = 0; i < MAX_NEIGHBORS; i++) {
        ones[i] = 1;
        dense[i] = i;
        spaced[i] = 2 * i;
        dense_bytes[i] = dense[i] * (MPI_Aint)sizeof(int);
        spaced_bytes[i] = spaced[i] * (MPI_Aint)sizeof(int);
        types[i] = MPI_INT;
    }
    switch (operation) {
    case ALLGATHER:
        return START(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT);
    case ALLGATHERV:
        return START(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 1, MPI_INT, in, ones, spaced,
                     MPI_INT);
    case ALLTOALL:
        return START(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT);
    case ALLTOALLV:
        return START(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, ones, dense, MPI_INT, in, ones,
                     spaced, MPI_INT);
    default:
        return START(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, ones, dense_bytes, types, in, ones,
                     spaced_bytes, types);
    }
}

static void try_collective(const struct neighbourhood *around, enum operation operation, int form)
{
    int out[MAX_NEIGHBORS], in[2 * MAX_NEIGHBORS], model[2 * MAX_NEIGHBORS], rank;
    int stride = operation == ALLGATHER || operation == ALLTOALL ? 1 : 2;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_rank(around->comm, &rank);
    for (int i = 0; i < 2 * MAX_NEIGHBORS; i++)
        in[i] = model[i] = UNTOUCHED;
    for (int i = 0; i < MAX_NEIGHBORS; i++)
        out[i] = 100 * rank + i;
    for (int i = 0; i < around->count; i++)
        if (around->ranks[i] != MPI_PROC_NULL)
            model[stride * i] = 100 * around->ranks[i] + (operation >= ALLTOALL ? around->blocks[i] : 0);
    CHECK_CLASS(start(operation, form, out, in, around->comm, &request), MPI_SUCCESS);
    if (form == 2)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == 2)
        MPI_Request_free(&request);
    for (int i = 0; i < 2 * MAX_NEIGHBORS; i++)
        CHECK_EQUAL(in[i], model[i]);
}

/* Tries them on a duplicate, which must have kept the topology. Frees the communicator. */
static void try_collectives(struct neighbourhood around, int topology)
{
    MPI_Comm original = around.comm;
    int found;
    MPI_Comm_dup(original, &around.comm);
    MPI_Comm_free(&original);
    MPI_Topo_test(around.comm, &found);
    CHECK_EQUAL(found, topology);
    for (enum operation operation = ALLGATHER; operation < OPERATIONS; operation++)
        for (int form = 0; form < 3; form++)
            try_collective(&around, operation, form);
    MPI_Comm_free(&around.comm);
}

static void dimensions_are_balanced(void)
{
    /* The nodes, the dimensions given, and those expected. */
    const int rows[][7] = {{1, 0, 0, 0, 1, 1, 1},
                           {7, 0, 0, 0, 7, 1, 1},
                           {72, 0, 0, 1, 9, 8, 1},
                           {60, 0, 0, 0, 5, 4, 3},
                           {60, 0, 2, 0, 6, 2, 5},
                           {5040, 0, 0, 0, 21, 16, 15},
                           {1 << 30, 0, 0, 0, 1024, 1024, 1024}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        int dims[3] = {rows[i][1], rows[i][2], rows[i][3]};
        MPI_Dims_create(rows[i][0], 3, dims);
        CHECK(memcmp(dims, rows[i] + 4, sizeof dims) == 0);
    }
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){0, 3}), MPI_ERR_DIMS);
}

/* Two rows that do not wrap, of three columns that do. */
static void a_grid(void)
{
    const int shape[] = {2, 3}, wraps[] = {0, 1};
    int row = world_rank / 3, column = world_rank % 3, dims[2], periods[2], at[2], rank, count;
    MPI_Comm grid, line;
    MPI_Cart_map(MPI_COMM_WORLD, 2, shape, wraps, &rank);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, wraps, 0, &grid);
    CHECK((grid == MPI_COMM_NULL) == (world_rank == 6) && (rank == MPI_UNDEFINED) == (world_rank == 6));
    if (grid == MPI_COMM_NULL)
        return;
    MPI_Cartdim_get(grid, &count);
    MPI_Cart_get(grid, 2, dims, periods, at);
    CHECK(count == 2 && dims[1] == 3 && !periods[0] && periods[1] && at[0] == row && at[1] == column);
    MPI_Cart_coords(grid, 5, 2, at);
    MPI_Cart_rank(grid, (int[]){1, -5}, &rank);
    CHECK(at[0] == 1 && at[1] == 2 && rank == 4);
    MPI_Cart_shift(grid, 1, 5, &at[0], &at[1]);
    CHECK(at[0] == 3 * row + (column + 1) % 3 && at[1] == 3 * row + (column + 2) % 3);
    MPI_Cart_sub(grid, (int[]){1, 0}, &line);
    try_collectives(
        (struct neighbourhood){line, 2, {row ? 0 : MPI_PROC_NULL, row ? MPI_PROC_NULL : 1}, {1, 0}},
        MPI_CART);
    try_collectives((struct neighbourhood){grid,
                                           4,
                                           {row ? column : MPI_PROC_NULL, row ? MPI_PROC_NULL : 3 + column,
                                            3 * row + (column + 2) % 3, 3 * row + (column + 1) % 3},
                                           {1, 0, 3, 2}},
                    MPI_CART);
}

/* A star around node 0. */
static void a_graph(void)
{
    const int index[] = {3, 4, 5, 6}, edges[] = {3, 1, 2, 0, 0, 0}, place_at_hub[] = {0, 1, 2, 0};
    int found_index[4], found_edges[6], nodes, count, rank;
    MPI_Comm star;
    MPI_Graph_map(MPI_COMM_WORLD, 4, index, edges, &rank);
    MPI_Graph_create(MPI_COMM_WORLD, 4, index, edges, 0, &star);
    CHECK((star == MPI_COMM_NULL) == (world_rank >= 4) && (rank == MPI_UNDEFINED) == (world_rank >= 4));
    if (world_rank >= 4)
        return;
    MPI_Graphdims_get(star, &nodes, &count);
    MPI_Graph_get(star, 4, 6, found_index, found_edges);
    CHECK(nodes == 4 && count == 6 && memcmp(found_index, index, sizeof index) == 0 &&
          memcmp(found_edges, edges, sizeof edges) == 0);
    MPI_Graph_neighbors_count(star, 0, &count);
    MPI_Graph_neighbors(star, 0, 3, found_edges);
    CHECK(count == 3 && memcmp(found_edges, edges, 3 * sizeof *edges) == 0);
    try_collectives(world_rank ? (struct neighbourhood){star, 1, {0}, {place_at_hub[world_rank]}}
                               : (struct neighbourhood){star, 3, {3, 1, 2}, {0}},
                    MPI_GRAPH);
}

static int rank_at(int distance)
{
    return (world_rank + distance + world_size) % world_size;
}

/* The edge to the next rank is there twice. */
static void a_graph_of_adjacent_edges(void)
{
    struct neighbourhood around = {MPI_COMM_NULL, 3, {rank_at(-3), rank_at(-1), rank_at(-1)}, {1, 0, 2}};
    int in, out, is_weighted;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, around.ranks, MPI_UNWEIGHTED, 3,
                                   (int[]){rank_at(1), rank_at(3), rank_at(1)}, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                   0, &around.comm);
    MPI_Dist_graph_neighbors_count(around.comm, &in, &out, &is_weighted);
    CHECK(in == 3 && out == 3 && !is_weighted);
    try_collectives(around, MPI_DIST_GRAPH);
}

/* Each rank names an edge of the ring between two others. Its weight is its source. */
static void a_graph_of_distant_edges(void)
{
    int source = rank_at(2), destination = rank_at(3), weights[2];
    MPI_Comm ring;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &source, &(int){1}, &destination, &source, MPI_INFO_NULL, 0,
                          &ring);
    MPI_Dist_graph_neighbors(ring, 1, &source, &weights[0], 1, &destination, &weights[1]);
    CHECK(source == rank_at(-1) && destination == rank_at(1) && weights[0] == source &&
          weights[1] == world_rank);
    try_collectives((struct neighbourhood){ring, 1, {source}, {0}}, MPI_DIST_GRAPH);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(dimensions_are_balanced), CASE(a_grid), CASE(a_graph),
                                      CASE(a_graph_of_adjacent_edges), CASE(a_graph_of_distant_edges)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
