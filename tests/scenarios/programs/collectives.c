/* Every collective, in every form, against a model in which each rank computes what all the others hold. */
#include "check.h"

#include <stdbool.h>

enum { MAX_RANKS = 32, SEEDS = 12 };

/* One trial, which every rank draws alike. Elements are `stride` integers apart. */
static struct {
    MPI_Comm comm;
    int rank, size, root, count, stride, form;
    bool in_place;
    MPI_Datatype type;
    MPI_Op op;
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    unsigned *in, *out;
} trial;

/* Runs the collective in the trial's form. */
#define RUN(blocking, nonblocking, ...)                                        \
    do {                                                                       \
        MPI_Request request;                                                   \
        if (trial.form == 0) {                                                 \
            blocking(__VA_ARGS__, trial.comm);                                 \
            break;                                                             \
        }                                                                      \
        if (trial.form == 1) {                                                 \
            nonblocking(__VA_ARGS__, trial.comm, &request);                    \
        } else {                                                               \
            blocking##_init(__VA_ARGS__, trial.comm, MPI_INFO_NULL, &request); \
            MPI_Start(&request);                                               \
        }                                                                      \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                 \
        if (trial.form == 2)                                                   \
            MPI_Request_free(&request);                                        \
    } while (0)

static unsigned value(int rank, int index)
{
    return (unsigned)(rank + 1) * 2654435761U + (unsigned)index * 40503U;
}

/* Each value is the map x -> high * x + low on 16 bits. Composing them is associative and not commutative. */
static unsigned compose(unsigned left, unsigned right)
{
    return (left >> 16) * (right >> 16) << 16 |
           (((left >> 16) * (right & 0xffff) + (left & 0xffff)) & 0xffff);
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count * trial.stride; i += trial.stride)
        ((unsigned *)inout)[i] = compose(((unsigned *)in)[i], ((unsigned *)inout)[i]);
}

static unsigned reduced(int ranks, int index)
{
    unsigned result = value(0, index);
    for (int rank = 1; rank < ranks; rank++)
        result = trial.op == MPI_SUM ? result + value(rank, index) : compose(result, value(rank, index));
    return result;
}

static unsigned *at(unsigned *buffer, int index)
{
    return buffer + (size_t)index * (size_t)trial.stride;
}

/* Fills the input, and for an operation in place the output from `place` on. Returns what to pass as sendbuf.
 */
static void *prepare(int count, bool in_place, int place)
{
    memset(trial.out, 0, sizeof(unsigned) * (size_t)(trial.count + 2) * (size_t)(trial.size * trial.stride));
    for (int i = 0; i < count; i++)
        *(in_place ? at(trial.out, place + i) : at(trial.in, i)) = value(trial.rank, i);
    return in_place ? MPI_IN_PLACE : trial.in;
}

static void expect_block(int place, int count, int rank, int first)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(*at(trial.out, place + i), value(rank, first + i));
}

static void expect_reduced(int count, int ranks, int first)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(*at(trial.out, i), reduced(ranks, first + i));
}

static void try_rooted(void)
{
    int n = trial.count, root = trial.root, rank = trial.rank, *counts = trial.counts,
        *offsets = trial.offsets;
    bool is_root = rank == root, in_place = trial.in_place && is_root;
    MPI_Datatype type = trial.type;
    prepare(n, is_root, 0);
    RUN(MPI_Bcast, MPI_Ibcast, trial.out, n, type, root);
    expect_block(0, n, root, 0);
    void *in = prepare(n, in_place, rank * n);
    RUN(MPI_Gather, MPI_Igather, in, n, type, trial.out, n, type, root);
    for (int other = 0; is_root && other < trial.size; other++)
        expect_block(other * n, n, other, 0);
    in = prepare(counts[rank], in_place, offsets[rank]);
    RUN(MPI_Gatherv, MPI_Igatherv, in, counts[rank], type, trial.out, counts, offsets, type, root);
    for (int other = 0; is_root && other < trial.size; other++)
        expect_block(offsets[other], counts[other], other, 0);
    in = prepare((n + 1) * trial.size, false, 0);
    RUN(MPI_Scatter, MPI_Iscatter, in, n, type, in_place ? MPI_IN_PLACE : trial.out, n, type, root);
    expect_block(0, in_place ? 0 : n, root, rank * n);
    RUN(MPI_Scatterv, MPI_Iscatterv, in, counts, offsets, type, trial.out, counts[rank], type, root);
    expect_block(0, counts[rank], root, offsets[rank]);
}

static void try_exchanges(void)
{
    int n = trial.count, rank = trial.rank, *counts = trial.counts, *offsets = trial.offsets;
    int pair_counts[MAX_RANKS], places[MAX_RANKS], byte_places[MAX_RANKS];
    MPI_Datatype type = trial.type, types[MAX_RANKS];
    void *in = prepare(n, trial.in_place, rank * n);
    RUN(MPI_Allgather, MPI_Iallgather, in, n, type, trial.out, n, type);
    for (int other = 0; other < trial.size; other++)
        expect_block(other * n, n, other, 0);
    in = prepare(counts[rank], trial.in_place, offsets[rank]);
    RUN(MPI_Allgatherv, MPI_Iallgatherv, in, counts[rank], type, trial.out, counts, offsets, type);
    for (int other = 0; other < trial.size; other++) {
        expect_block(offsets[other], counts[other], other, 0);
        pair_counts[other] = (counts[rank] + counts[other]) / 2;
        places[other] = other * n;
        byte_places[other] = other * n * trial.stride * (int)sizeof(unsigned);
        types[other] = type;
    }
    for (int variant = 0; variant < 3; variant++) {
        in = prepare(n * trial.size, trial.in_place, 0);
        if (variant == 0)
            RUN(MPI_Alltoall, MPI_Ialltoall, in, n, type, trial.out, n, type);
        else if (variant == 1)
            RUN(MPI_Alltoallv, MPI_Ialltoallv, in, pair_counts, places, type, trial.out, pair_counts, places,
                type);
        else
            RUN(MPI_Alltoallw, MPI_Ialltoallw, in, pair_counts, byte_places, types, trial.out, pair_counts,
                byte_places, types);
        for (int other = 0; other < trial.size; other++)
            expect_block(other * n, variant ? pair_counts[other] : n, other, rank * n);
    }
}

static void try_reductions(void)
{
    int n = trial.count, rank = trial.rank, size = trial.size, before = 0, total = 0;
    void *in = prepare(n, trial.in_place && rank == trial.root, 0);
    RUN(MPI_Reduce, MPI_Ireduce, in, trial.out, n, trial.type, trial.op, trial.root);
    expect_reduced(rank == trial.root ? n : 0, size, 0);
    in = prepare(n, trial.in_place, 0);
    RUN(MPI_Allreduce, MPI_Iallreduce, in, trial.out, n, trial.type, trial.op);
    expect_reduced(n, size, 0);
    in = prepare(n, trial.in_place, 0);
    RUN(MPI_Scan, MPI_Iscan, in, trial.out, n, trial.type, trial.op);
    expect_reduced(n, rank + 1, 0);
    in = prepare(n, trial.in_place, 0);
    RUN(MPI_Exscan, MPI_Iexscan, in, trial.out, n, trial.type, trial.op);
    expect_reduced(rank ? n : 0, rank, 0);
    in = prepare(n * size, trial.in_place, 0);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, trial.out, n, trial.type, trial.op);
    expect_reduced(n, size, rank * n);
    for (int other = 0; other < size; total += trial.counts[other++])
        before += other < rank ? trial.counts[other] : 0;
    in = prepare(total, trial.in_place, 0);
    RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, in, trial.out, trial.counts, trial.type, trial.op);
    expect_reduced(trial.counts[rank], size, before);
}

static void run_trial(uint64_t seed, MPI_Op composition, MPI_Datatype strided)
{
    const int counts[] = {1, 0, 3, 9001, 60, 2, 700, trial.size > 9 ? 5 : 140001};
    trial.count = counts[seed % 8];
    trial.form = (int)(seed % 3);
    trial.root = (int)random_below(&seed, (uint64_t)trial.size);
    trial.in_place = random_below(&seed, 2);
    trial.stride = random_below(&seed, 3) ? 1 : 2;
    trial.type = trial.stride == 1 ? MPI_UNSIGNED : strided;
    trial.op = random_below(&seed, 3) ? MPI_SUM : composition;
    for (int rank = trial.size - 1, offset = 0; rank >= 0; offset += trial.counts[rank--] + 1) {
        trial.counts[rank] = (int)random_below(&seed, (uint64_t)trial.count + 1);
        trial.offsets[rank] = offset;
    }
    size_t room = (size_t)(trial.count + 2) * (size_t)(trial.size * trial.stride);
    trial.in = calloc(room, sizeof(unsigned));
    trial.out = calloc(room, sizeof(unsigned));
    try_rooted();
    try_exchanges();
    try_reductions();
    free(trial.in);
    free(trial.out);
}

/* On communicators of every size up to the world's, or on the world alone if that is large. */
static void agree_with_the_model(void)
{
    MPI_Op composition;
    MPI_Datatype strided;
    MPI_Op_create(compose_all, 0, &composition);
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &strided);
    MPI_Type_commit(&strided);
    for (trial.size = world_size > 9 ? world_size : 1; trial.size <= world_size; trial.size++) {
        MPI_Comm_split(MPI_COMM_WORLD, world_rank < trial.size ? 0 : MPI_UNDEFINED, -world_rank, &trial.comm);
        if (trial.comm == MPI_COMM_NULL)
            continue;
        MPI_Comm_rank(trial.comm, &trial.rank);
        for (int seed = 0; seed < SEEDS; seed++)
            run_trial((uint64_t)trial.size * SEEDS + (uint64_t)seed, composition, strided);
        MPI_Comm_free(&trial.comm);
    }
}

static void give_the_same_bits_everywhere(void)
{
    enum { COUNT = 9000 };
    static double values[COUNT], sums[COUNT], first[COUNT];
    for (int count = 3; count <= COUNT; count *= 3000) {
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < count; i++)
                values[i] = 1e10 / (value(world_rank, i) + 1.0);
            MPI_Allreduce(values, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            if (round == 0)
                MPI_Bcast(memcpy(first, sums, sizeof sums), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
            for (int i = 0; i < count; i++)
                CHECK(sums[i] == first[i]);
        }
    }
}

static void work_between_groups(void)
{
    MPI_Comm half, inter, merged;
    int side = world_rank % 2, sum = 0, expected = 0, all[MAX_RANKS], remote_size, rank;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 5, &inter);
    MPI_Comm_remote_size(inter, &remote_size);
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, inter);
    MPI_Allgather(&world_rank, 1, MPI_INT, all, 1, MPI_INT, inter);
    for (int i = 0; i < remote_size; expected += all[i++])
        CHECK_EQUAL(all[i], 2 * i + 1 - side);
    CHECK_EQUAL(sum, expected);
    int token = world_rank;
    MPI_Bcast(&token, 1, MPI_INT, side ? 1 : world_rank == 2 ? MPI_ROOT : MPI_PROC_NULL, inter);
    CHECK_EQUAL(token, side ? 2 : world_rank);
    MPI_Intercomm_merge(inter, side, &merged);
    MPI_Comm_rank(merged, &rank);
    CHECK_EQUAL(rank, world_rank / 2 + (side ? remote_size : 0));
}

static void follow_a_topology(void)
{
    MPI_Comm ring;
    int out[2] = {10 * world_rank, 10 * world_rank + 1}, in[2], below, above;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    MPI_Cart_shift(ring, 0, 1, &below, &above);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);
    CHECK(above == (world_rank + 1) % world_size && in[0] == 10 * below + 1 && in[1] == 10 * above);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(agree_with_the_model), CASE(give_the_same_bits_everywhere),
                                      CASE(work_between_groups), CASE(follow_a_topology)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
