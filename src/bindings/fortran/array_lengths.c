#include "bindings/fortran/array_lengths.h"

#include "bindings/fortran/convert_arguments.h"

int comm_count_peers(int comm)
{
    int is_inter = 0;
    int size = 0;
    if (PMPI_Comm_test_inter(handle_for_c(comm), &is_inter) != MPI_SUCCESS)
        return 0;
    if (is_inter)
        PMPI_Comm_remote_size(handle_for_c(comm), &size);
    else
        PMPI_Comm_size(handle_for_c(comm), &size);
    return size;
}

static int count_neighbors(MPI_Comm comm, bool sources)
{
    int topology = MPI_UNDEFINED;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        int dimensions = 0;
        PMPI_Cartdim_get(comm, &dimensions);
        return 2 * dimensions;
    }
    if (topology == MPI_GRAPH) {
        int rank = 0;
        int neighbors = 0;
        if (PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS)
            PMPI_Graph_neighbors_count(comm, rank, &neighbors);
        return neighbors;
    }
    int indegree = 0;
    int outdegree = 0;
    int weighted = 0;
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &indegree, &outdegree, &weighted);
    return sources ? indegree : outdegree;
}

int comm_count_sources(int comm)
{
    return count_neighbors(handle_for_c(comm), true);
}

int comm_count_destinations(int comm)
{
    return count_neighbors(handle_for_c(comm), false);
}

bool comm_is_root(int comm, int root)
{
    int rank = 0;
    return PMPI_Comm_rank(handle_for_c(comm), &rank) == MPI_SUCCESS && rank == root;
}
