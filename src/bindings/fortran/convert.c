#include "bindings/fortran/convert.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

struct block {
    struct block *next;
    void *room[];
};

void *scratch_allocate(struct scratch *scratch, MPI_Count count, size_t size)
{
    struct block *block = memory_zeroed(1, sizeof *block + (count > 0 ? (size_t)count * size : 0));
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->room;
}

void scratch_release(struct scratch *scratch)
{
    for (struct block *block; (block = scratch->blocks); free(block))
        scratch->blocks = block->next;
}

void *handles_for_c(struct scratch *scratch, const int *integers, MPI_Count count)
{
    void **handles = scratch_allocate(scratch, count, sizeof *handles);
    for (MPI_Count i = 0; i < count; i++)
        handles[i] = handle_for_c(integers[i]);
    return handles;
}

void handles_for_fortran(int *integers, const void *handles, MPI_Count count)
{
    void *const *each = handles;
    for (MPI_Count i = 0; i < count; i++)
        if (each[i])
            integers[i] = handle_for_fortran(each[i]);
}

int *integers_for_c(int *integers)
{
    if (integers == &exeunt_addresses_.unweighted)
        return MPI_UNWEIGHTED;
    if (integers == &exeunt_addresses_.weights_empty)
        return MPI_WEIGHTS_EMPTY;
    return integers == &exeunt_addresses_.errcodes_ignore ? MPI_ERRCODES_IGNORE : integers;
}

void indices_for_fortran(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] >= 0;
}

char *string_for_c(struct scratch *scratch, const char *text, size_t length, bool trims_front)
{
    while (length && text[length - 1] == ' ')
        length--;
    for (; trims_front && length && *text == ' '; length--)
        text++;
    return memcpy(scratch_allocate(scratch, (MPI_Count)length + 1, 1), text, length);
}

void string_for_fortran(char *text, size_t length, const char *string)
{
    size_t used = strnlen(string, length);
    memset(mempcpy(text, string, used), ' ', length - used);
}

char **strings_for_c(struct scratch *scratch, const char *texts, size_t length, int count, int step)
{
    size_t stride = length * (size_t)step;
    if (texts == &exeunt_arguments_.argv_null)
        return MPI_ARGV_NULL;
    if (count < 0)
        for (count = 0; *string_for_c(scratch, texts + count * stride, length, true);)
            count++;
    char **strings = scratch_allocate(scratch, count + 1, sizeof *strings);
    for (int i = 0; i < count; i++)
        strings[i] = string_for_c(scratch, texts + i * stride, length, true);
    return strings;
}

char ***argvs_for_c(struct scratch *scratch, const char *texts, size_t length, int count)
{
    if (texts == &exeunt_arguments_.argvs_null)
        return MPI_ARGVS_NULL;
    char ***lists = scratch_allocate(scratch, count, sizeof *lists);
    for (int i = 0; i < count; i++)
        lists[i] = strings_for_c(scratch, texts + i * length, length, -1, count);
    return lists;
}

int comm_count_peers(int comm)
{
    int is_inter = 0, size = 0;
    if (PMPI_Comm_test_inter(handle_for_c(comm), &is_inter) == MPI_SUCCESS)
        (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(handle_for_c(comm), &size);
    return size;
}

static int count_neighbours(MPI_Comm comm, bool sources)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, other = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART && PMPI_Cartdim_get(comm, &in) == MPI_SUCCESS)
        return 2 * in;
    if (topology == MPI_GRAPH && PMPI_Comm_rank(comm, &other) == MPI_SUCCESS)
        return PMPI_Graph_neighbors_count(comm, other, &in) == MPI_SUCCESS ? in : 0;
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &other);
    return sources ? in : out;
}

int comm_count_sources(int comm)
{
    return count_neighbours(handle_for_c(comm), true);
}

int comm_count_destinations(int comm)
{
    return count_neighbours(handle_for_c(comm), false);
}

bool comm_has_as_root(int comm, int root)
{
    int rank = 0;
    return PMPI_Comm_rank(handle_for_c(comm), &rank) == MPI_SUCCESS && rank == root;
}
