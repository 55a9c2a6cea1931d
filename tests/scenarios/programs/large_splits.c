/* Splits and distributed graphs among more ranks than an allgather serves, against plain arrays. Every rank
 * draws the same random numbers. */
#include "check.h"

#include <limits.h>
#include <signal.h>

enum { MAX_RANKS = 64, TRIALS = 12 };

static uint64_t seed = 17;
static int colors[MAX_RANKS], keys[MAX_RANKS];

static int below(int bound)
{
    return (int)random_below(&seed, (uint64_t)bound);
}

static void draw_colors_and_keys(void)
{
    int color_kind = below(3), key_kind = below(4), period = 1 + below(7), undefined_share = below(3);
    for (int rank = 0; rank < world_size; rank++) {
        const int color[] = {rank % period, rank / period, below(period)};
        const int key[] = {0, -rank, below(4), below(2) ? INT_MIN + below(2) : INT_MAX - below(2)};
        colors[rank] = below(8) < undefined_share ? MPI_UNDEFINED : color[color_kind];
        keys[rank] = key[key_kind];
    }
}

/* Lists the ranks first, ..., end - 1 of the world that have this rank's color, in the order of a split. */
static int list_members(int first, int end, int *members)
{
    int count = 0;
    for (int rank = first; colors[world_rank] != MPI_UNDEFINED && rank < end; rank++) {
        if (colors[rank] != colors[world_rank])
            continue;
        int place = count++;
        for (; place > 0 && keys[members[place - 1]] > keys[rank]; place--)
            members[place] = members[place - 1];
        members[place] = rank;
    }
    return count;
}

static void expect_group(MPI_Group group, int first, int end)
{
    int members[MAX_RANKS], comparison;
    MPI_Group world, expected;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, list_members(first, end, members), members, &expected);
    MPI_Group_compare(group, expected, &comparison);
    CHECK_EQUAL(comparison, MPI_IDENT);
    MPI_Group_free(&expected);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

static void expect_part(MPI_Comm part)
{
    CHECK_EQUAL(part == MPI_COMM_NULL, colors[world_rank] == MPI_UNDEFINED);
    if (part == MPI_COMM_NULL)
        return;
    MPI_Group group;
    MPI_Comm_group(part, &group);
    expect_group(group, 0, world_size);
    MPI_Barrier(part);
    MPI_Comm_free(&part);
}

static void split_by_type(int host_count)
{
    MPI_Comm part;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", "mpi://WORLD");
    const int types[] = {MPI_COMM_TYPE_SHARED, MPI_COMM_TYPE_RESOURCE_GUIDED, MPI_COMM_TYPE_HW_UNGUIDED};
    /* On one host, what an unguided split gives depends on the machine. */
    for (int i = 0; i < (host_count > 1 ? 3 : 2); i++) {
        draw_colors_and_keys();
        for (int rank = 0; rank < world_size; rank++)
            if (colors[rank] != MPI_UNDEFINED)
                colors[rank] =
                    types[i] == MPI_COMM_TYPE_RESOURCE_GUIDED ? 0 : rank / (world_size / host_count);
        int type = colors[world_rank] == MPI_UNDEFINED ? MPI_UNDEFINED : types[i];
        MPI_Comm_split_type(MPI_COMM_WORLD, type, keys[world_rank], info, &part);
        expect_part(part);
    }
    MPI_Info_free(&info);
}

static void split_an_intercommunicator(void)
{
    int border = 1 + below(world_size - 1), members[MAX_RANKS];
    int is_upper = world_rank >= border;
    MPI_Comm half, inter, part;
    MPI_Comm_split(MPI_COMM_WORLD, is_upper, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, is_upper ? 0 : border, 0, &inter);
    draw_colors_and_keys();
    MPI_Comm_split(inter, colors[world_rank], keys[world_rank], &part);
    const int first[] = {0, border}, end[] = {border, world_size};
    CHECK_EQUAL(part == MPI_COMM_NULL, list_members(first[!is_upper], end[!is_upper], members) == 0);
    if (part != MPI_COMM_NULL) {
        MPI_Group group;
        MPI_Comm_group(part, &group);
        expect_group(group, first[is_upper], end[is_upper]);
        MPI_Comm_remote_group(part, &group);
        expect_group(group, first[!is_upper], end[!is_upper]);
        MPI_Comm_free(&part);
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* Each rank names two edges between any ranks. The weight tells which edge it is. */
static void create_a_graph(void)
{
    enum { MAX_EDGES = 2 * MAX_RANKS };
    int from[MAX_EDGES] = {0}, to[MAX_EDGES] = {0}, own = 2 * world_rank;
    for (int edge = 0; edge < 2 * world_size; edge++) {
        from[edge] = below(world_size);
        to[edge] = below(2) ? below(world_size) : 3;
    }
    MPI_Comm graph;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 2, &from[own], (int[]){1, 1}, &to[own], (int[]){own, own + 1},
                          MPI_INFO_NULL, 0, &graph);
    int sources[MAX_EDGES], source_weights[MAX_EDGES], destinations[MAX_EDGES],
        destination_weights[MAX_EDGES];
    int indegree, outdegree, weighted, in = 0, out = 0;
    MPI_Dist_graph_neighbors_count(graph, &indegree, &outdegree, &weighted);
    MPI_Dist_graph_neighbors(graph, indegree, sources, source_weights, outdegree, destinations,
                             destination_weights);
    for (int edge = 0; edge < 2 * world_size; edge++) {
        if (to[edge] == world_rank)
            CHECK(in < indegree && sources[in] == from[edge] && source_weights[in++] == edge);
        if (from[edge] == world_rank)
            CHECK(out < outdegree && destinations[out] == to[edge] && destination_weights[out++] == edge);
    }
    CHECK(in == indegree && out == outdegree);
    MPI_Comm_free(&graph);
}

/* HOSTS says on how many hosts the ranks are, in equal blocks. */
static void all_agree_with_a_model(void)
{
    CHECK(world_size <= MAX_RANKS);
    for (int trial = 0; trial < TRIALS; trial++) {
        MPI_Comm part;
        draw_colors_and_keys();
        MPI_Comm_split(MPI_COMM_WORLD, colors[world_rank], keys[world_rank], &part);
        expect_part(part);
        if (trial % 4)
            continue;
        split_by_type((int)strtol(variable_or("HOSTS", "1"), NULL, 10));
        split_an_intercommunicator();
        create_a_graph();
    }
}

/* An inner node of the tree is missing. */
static void every_survivor_gets_an_error(void)
{
    MPI_Comm copy, part;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){1});
    if (world_rank == 8)
        raise(SIGKILL);
    CHECK_CLASS(MPI_Comm_split(MPI_COMM_WORLD, world_rank % 3, 0, &part), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Comm_split_type(copy, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part),
                MPIX_ERR_PROC_FAILED);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &copy);
    for (int rank = 0; rank < world_size; rank++)
        colors[rank] = rank == 8 ? MPI_UNDEFINED : rank % 3;
    CHECK_EQUAL(MPI_Comm_split(copy, colors[world_rank], 0, &part), MPI_SUCCESS);
    expect_part(part);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(all_agree_with_a_model), CASE(every_survivor_gets_an_error)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
