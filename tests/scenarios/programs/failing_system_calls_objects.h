/* For failing_system_calls.c: the collective operations that make objects, access files, or recover. */
#pragma once

#include "any_collective.h"

#include <mpi-ext.h>

/* Calls fail during `run` only. `finish` checks the result if this rank has one, and frees what it has. */
struct operation {
    const char *name;
    void (*prepare)(void);
    int (*run)(void);
    void (*finish)(bool succeeded_here, bool succeeded_everywhere);
};

static MPI_Comm ring, intercomm, made;
static MPI_Group world_group;
static unsigned salt; /* new for each attempt */

static int run_dup(void)
{
    return MPI_Comm_dup(ring, &made);
}

static int run_idup(void)
{
    MPI_Request request;
    int error = MPI_Comm_idup(ring, &made, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int run_split(void)
{
    return MPI_Comm_split(ring, 0, -world_rank, &made);
}
static int run_split_type(void)
{
    return MPI_Comm_split_type(ring, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
}
static int run_create(void)
{
    return MPI_Comm_create(ring, world_group, &made);
}
static int run_create_group(void)
{
    return MPI_Comm_create_group(ring, world_group, 0, &made);
}
static int run_create_from_group(void)
{
    return MPI_Comm_create_from_group(world_group, "sweep", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
}
static int run_merge(void)
{
    return MPI_Intercomm_merge(intercomm, world_rank % 2, &made);
}
static int run_cart(void)
{
    return MPI_Cart_create(ring, 1, &world_size, (int[]){0}, 1, &made);
}
static int run_cart_sub(void)
{
    return MPI_Cart_sub(ring, (int[]){1}, &made);
}
static int run_shrink(void)
{
    return MPIX_Comm_shrink(ring, &made);
}

/* The user chooses how many edges there are, and here they take megabytes. */
enum { EDGES = 300000 };
static int edges[EDGES];

static int run_graph(void)
{
    int index[MAX_PEERS];
    for (int rank = 0; rank < world_size; rank++)
        index[rank] = EDGES;
    memset(edges, 0, sizeof edges);
    return MPI_Graph_create(ring, world_size, index, edges, 0, &made);
}

static void point_edges_at_self(void)
{
    for (int i = 0; i < EDGES; i++)
        edges[i] = world_rank;
}

static int run_dist_graph(void)
{
    return MPI_Dist_graph_create(ring, 1, &world_rank, (int[]){EDGES / 4}, edges, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &made);
}

static int run_adjacent(void)
{
    return MPI_Dist_graph_create_adjacent(ring, EDGES, edges, MPI_UNWEIGHTED, EDGES, edges, MPI_UNWEIGHTED,
                                          MPI_INFO_NULL, 0, &made);
}

/* Where another member has no object, a collective on it returns an error, and does not wait. */
static void finish_comm(bool here, bool everywhere)
{
    if (!here)
        return;
    int members = 1, error = MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, made);
    CHECK(everywhere ? !error && members == world_size : error);
    MPI_Comm_free(&made);
}

static MPI_Comm half;

static void prepare_half(void)
{
    MPI_Comm_split(ring, world_rank % 2, 0, &half);
}
static int run_intercomm(void)
{
    return MPI_Intercomm_create(half, 0, ring, 1 - world_rank % 2, 0, &made);
}

static void finish_intercomm(bool here, bool everywhere)
{
    if (here) {
        int one = 1, members = 0, error = MPI_Allreduce(&one, &members, 1, MPI_INT, MPI_SUM, made);
        CHECK(!everywhere || (!error && members == world_size / 2));
        MPI_Comm_free(&made);
    }
    MPI_Comm_free(&half);
}

static int flag;

static int run_agree(void)
{
    flag = ~(1 << world_rank);
    return MPIX_Comm_agree(ring, &flag);
}

static int run_iagree(void)
{
    MPI_Request request;
    flag = ~(1 << world_rank);
    int error = MPIX_Comm_iagree(ring, &flag, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void finish_agree(bool here, bool everywhere)
{
    CHECK(here == everywhere);
    CHECK(!here || flag == -(1 << world_size));
}

enum { WINDOW_BYTES = 2 << 20 };
static MPI_Win window;
static unsigned own_cell, *cell;

static int run_win_create(void)
{
    cell = &own_cell;
    return MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, ring, &window);
}

static int run_win_allocate(void)
{
    return MPI_Win_allocate(WINDOW_BYTES, 1, MPI_INFO_NULL, ring, &cell, &window);
}
static int run_win_shared(void)
{
    return MPI_Win_allocate_shared(WINDOW_BYTES, 1, MPI_INFO_NULL, ring, &cell, &window);
}

static int run_win_dynamic(void)
{
    cell = NULL;
    return MPI_Win_create_dynamic(MPI_INFO_NULL, ring, &window);
}

static void finish_window(bool here, bool everywhere)
{
    if (!here)
        return;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK((MPI_Win_fence(0, window) == MPI_SUCCESS) == everywhere);
    if (everywhere && cell) {
        MPI_Put(&salt, 1, MPI_UNSIGNED, (world_rank + 1) % world_size, 0, 1, MPI_UNSIGNED, window);
        CHECK_EQUAL(MPI_Win_fence(0, window), MPI_SUCCESS);
        CHECK_EQUAL(*cell, salt);
    }
    MPI_Win_free(&window);
}

/* The ranks' runs alternate in the file, so that collective access has to exchange them. */
enum { RUN_LENGTH = 64, FILE_COUNT = 300 * 1024 };
static MPI_File file;
static unsigned file_data[FILE_COUNT];
static int file_count;

static unsigned file_value(int index)
{
    return salt * 7919U + (unsigned)(index * MAX_PEERS + world_rank);
}

static int run_open(void)
{
    return MPI_File_open(ring, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
}

static void finish_open(bool here, bool everywhere)
{
    if (here) {
        CHECK((MPI_File_set_size(file, 0) == MPI_SUCCESS) == everywhere);
        MPI_File_close(&file);
    }
}

static void prepare_file(void)
{
    CHECK_EQUAL(run_open(), MPI_SUCCESS);
    CHECK_EQUAL(MPI_File_set_size(file, 0), MPI_SUCCESS);
}

static int set_alternating_view(void)
{
    MPI_Datatype runs;
    MPI_Type_vector(FILE_COUNT / RUN_LENGTH, RUN_LENGTH, RUN_LENGTH * world_size, MPI_UNSIGNED, &runs);
    MPI_Type_commit(&runs);
    int error = MPI_File_set_view(file, (MPI_Offset)sizeof(unsigned) * RUN_LENGTH * world_rank, MPI_UNSIGNED,
                                  runs, "native", MPI_INFO_NULL);
    MPI_Type_free(&runs);
    return error;
}

static void prepare_write(void)
{
    prepare_file();
    CHECK_EQUAL(set_alternating_view(), MPI_SUCCESS);
    for (int i = 0; i < FILE_COUNT; i++)
        file_data[i] = file_value(i);
    file_count = FILE_COUNT;
}

/* For a call that writes each run by a system call of its own. */
static void prepare_short_write(void)
{
    prepare_write();
    file_count = 4 * RUN_LENGTH;
}

static int run_write_all(void)
{
    return MPI_File_write_at_all(file, 0, file_data, file_count, MPI_UNSIGNED, MPI_STATUS_IGNORE);
}
static int run_read_all(void)
{
    return MPI_File_read_at_all(file, 0, file_data, file_count, MPI_UNSIGNED, MPI_STATUS_IGNORE);
}

static int run_iwrite_all(void)
{
    MPI_Request request;
    int error = MPI_File_iwrite_at_all(file, 0, file_data, file_count, MPI_UNSIGNED, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int run_split_read(void)
{
    int error = MPI_File_read_at_all_begin(file, 0, file_data, file_count, MPI_UNSIGNED);
    return error ? error : MPI_File_read_at_all_end(file, file_data, MPI_STATUS_IGNORE);
}

static void prepare_read(void)
{
    prepare_write();
    CHECK_EQUAL(run_write_all(), MPI_SUCCESS);
    memset(file_data, 0, sizeof file_data);
}

/* The file's own collectives must still match too. */
static void finish_file(bool here, bool everywhere)
{
    (void)here, (void)everywhere;
    CHECK_EQUAL(MPI_File_set_size(file, 0), MPI_SUCCESS);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

static void finish_read(bool here, bool everywhere)
{
    for (int i = 0; here && i < file_count; i++)
        CHECK_EQUAL(file_data[i], file_value(i));
    finish_file(here, everywhere);
}

static void finish_write(bool here, bool everywhere)
{
    memset(file_data, 0, sizeof file_data);
    CHECK_EQUAL(run_read_all(), MPI_SUCCESS);
    finish_read(here, everywhere);
}

static int run_write_ordered(void)
{
    return MPI_File_write_ordered(file, &salt, 1, MPI_UNSIGNED, MPI_STATUS_IGNORE);
}

static void finish_ordered(bool here, bool everywhere)
{
    unsigned written = 0;
    MPI_File_read_at_all(file, (MPI_Offset)sizeof written * world_rank, &written, 1, MPI_UNSIGNED,
                         MPI_STATUS_IGNORE);
    CHECK(!here || written == salt);
    finish_file(here, everywhere);
}

static int run_set_size(void)
{
    return MPI_File_set_size(file, 4096);
}
static int run_preallocate(void)
{
    return MPI_File_preallocate(file, 4096);
}

static void finish_size(bool here, bool everywhere)
{
    MPI_Offset size = 0;
    MPI_File_get_size(file, &size);
    CHECK(!here || size == 4096);
    MPI_Barrier(ring);
    finish_file(here, everywhere);
}

static int run_sync(void)
{
    return MPI_File_sync(file);
}
static int run_seek_shared(void)
{
    return MPI_File_seek_shared(file, 0, MPI_SEEK_END);
}

static MPI_Datatype every_other;

static void prepare_view(void)
{
    prepare_file();
    MPI_Type_vector(1000, 1, 2, MPI_UNSIGNED, &every_other);
    MPI_Type_commit(&every_other);
}

static int run_view(void)
{
    return MPI_File_set_view(file, 0, MPI_UNSIGNED, every_other, "external32", MPI_INFO_NULL);
}

static void finish_view(bool here, bool everywhere)
{
    MPI_Type_free(&every_other);
    finish_file(here, everywhere);
}

static const struct operation object_operations[] = {
    {"MPI_Comm_dup", NULL, run_dup, finish_comm},
    {"MPI_Comm_idup", NULL, run_idup, finish_comm},
    {"MPI_Comm_split", NULL, run_split, finish_comm},
    {"MPI_Comm_split_type", NULL, run_split_type, finish_comm},
    {"MPI_Comm_create", NULL, run_create, finish_comm},
    {"MPI_Comm_create_group", NULL, run_create_group, finish_comm},
    {"MPI_Comm_create_from_group", NULL, run_create_from_group, finish_comm},
    {"MPI_Intercomm_create", prepare_half, run_intercomm, finish_intercomm},
    {"MPI_Intercomm_merge", NULL, run_merge, finish_comm},
    {"MPI_Cart_create", NULL, run_cart, finish_comm},
    {"MPI_Cart_sub", NULL, run_cart_sub, finish_comm},
    {"MPI_Graph_create", NULL, run_graph, finish_comm},
    {"MPI_Dist_graph_create", point_edges_at_self, run_dist_graph, finish_comm},
    {"MPI_Dist_graph_create_adjacent", point_edges_at_self, run_adjacent, finish_comm},
    {"MPIX_Comm_shrink", NULL, run_shrink, finish_comm},
    {"MPIX_Comm_agree", NULL, run_agree, finish_agree},
    {"MPIX_Comm_iagree", NULL, run_iagree, finish_agree},
    {"MPI_Win_create", NULL, run_win_create, finish_window},
    {"MPI_Win_allocate", NULL, run_win_allocate, finish_window},
    {"MPI_Win_allocate_shared", NULL, run_win_shared, finish_window},
    {"MPI_Win_create_dynamic", NULL, run_win_dynamic, finish_window},
    {"MPI_File_open", NULL, run_open, finish_open},
    {"MPI_File_set_view", prepare_view, run_view, finish_view},
    {"MPI_File_set_size", prepare_file, run_set_size, finish_size},
    {"MPI_File_preallocate", prepare_file, run_preallocate, finish_size},
    {"MPI_File_sync", prepare_file, run_sync, finish_file},
    {"MPI_File_seek_shared", prepare_file, run_seek_shared, finish_file},
    {"MPI_File_write_at_all", prepare_write, run_write_all, finish_write},
    {"MPI_File_iwrite_at_all", prepare_short_write, run_iwrite_all, finish_write},
    {"MPI_File_read_at_all", prepare_read, run_read_all, finish_read},
    {"MPI_File_read_at_all_begin", prepare_read, run_split_read, finish_read},
    {"MPI_File_write_ordered", prepare_file, run_write_ordered, finish_ordered},
};
