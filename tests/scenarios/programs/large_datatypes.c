/* The large-count forms of the functions on datatypes and operations, with sizes that need them. */
#include "check.h"

#define BIG ((MPI_Count)1 << 33)

/* Frees the datatype. */
static void expect_shape(MPI_Datatype type, int combiner, MPI_Count size, MPI_Count lower, MPI_Count extent)
{
    MPI_Count found[2] = {0}, ignored;
    MPI_Aint addresses[2] = {0};
    int small = 0;
    MPI_Type_size_c(type, &found[0]);
    MPI_Type_size_x(type, &found[1]);
    MPI_Type_size(type, &small);
    CHECK(found[0] == size && found[1] == size && small == MPI_UNDEFINED);
    MPI_Type_get_extent_x(type, &found[0], &found[1]);
    MPI_Type_get_extent(type, &addresses[0], &addresses[1]);
    CHECK(found[0] == lower && found[1] == extent && addresses[0] == lower && addresses[1] == extent);
    MPI_Type_get_envelope_c(type, &ignored, &ignored, &ignored, &ignored, &small);
    CHECK_EQUAL(small, combiner);
    MPI_Type_free(&type);
}

static void expect_true_bounds(MPI_Datatype type, MPI_Count lower, MPI_Count extent)
{
    MPI_Count found[4] = {0};
    MPI_Aint addresses[2] = {0};
    MPI_Type_get_true_extent_c(type, &found[0], &found[1]);
    MPI_Type_get_true_extent_x(type, &found[2], &found[3]);
    MPI_Type_get_true_extent(type, &addresses[0], &addresses[1]);
    CHECK(found[0] == lower && found[2] == lower && addresses[0] == lower);
    CHECK(found[1] == extent && found[3] == extent && addresses[1] == extent);
}

static void constructors(void)
{
    const MPI_Count lengths[] = {BIG, 2}, places[] = {4 * BIG, -BIG};
    MPI_Datatype type, resized;
    MPI_Type_contiguous_c(BIG, MPI_INT, &type);
    MPI_Type_create_resized_c(type, -BIG, 8 * BIG, &resized);
    expect_true_bounds(resized, 0, 4 * BIG);
    expect_shape(resized, MPI_COMBINER_RESIZED, 4 * BIG, -BIG, 8 * BIG);
    expect_shape(type, MPI_COMBINER_CONTIGUOUS, 4 * BIG, 0, 4 * BIG);
    MPI_Type_indexed_c(2, lengths, places, MPI_INT, &type);
    expect_shape(type, MPI_COMBINER_INDEXED, 4 * BIG + 8, -4 * BIG, 24 * BIG);
    MPI_Type_create_hindexed_c(2, lengths, places, MPI_INT, &type);
    expect_shape(type, MPI_COMBINER_HINDEXED, 4 * BIG + 8, -BIG, 9 * BIG);
    MPI_Type_create_indexed_block_c(2, BIG, places, MPI_INT, &type);
    expect_shape(type, MPI_COMBINER_INDEXED_BLOCK, 8 * BIG, -4 * BIG, 24 * BIG);
    MPI_Type_create_hindexed_block_c(2, BIG, places, MPI_INT, &type);
    expect_shape(type, MPI_COMBINER_HINDEXED_BLOCK, 8 * BIG, -BIG, 9 * BIG);
    MPI_Type_create_struct_c(2, lengths, places, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &type);
    expect_shape(type, MPI_COMBINER_STRUCT, 2 * BIG + 16, -BIG, 7 * BIG);

    /* The third of four blocks. */
    MPI_Type_create_darray_c(4, 2, 1, (MPI_Count[]){4 * BIG}, (int[]){MPI_DISTRIBUTE_BLOCK},
                             (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){4}, MPI_ORDER_C, MPI_SHORT, &type);
    expect_true_bounds(type, 4 * BIG, 2 * BIG);
    expect_shape(type, MPI_COMBINER_DARRAY, 2 * BIG, 0, 8 * BIG);
}

/* The position is beyond 32 bits, and the buffer's address is as much too low. */
static void packing(void)
{
    const short data[2] = {0x0102, 0x0304};
    short back[2] = {0};
    char packed[sizeof data];
    void *far = (void *)((uintptr_t)packed - BIG);
    MPI_Count position = BIG, end = BIG + (MPI_Count)sizeof packed, size = 0;
    MPI_Pack_c(data, 2, MPI_SHORT, far, end, &position, MPI_COMM_WORLD);
    CHECK_EQUAL(position, end);
    position = BIG;
    MPI_Unpack_c(far, end, &position, back, 2, MPI_SHORT, MPI_COMM_WORLD);
    CHECK(position == end && memcmp(back, data, sizeof data) == 0);

    position = BIG;
    MPI_Pack_external_c("external32", data, 2, MPI_SHORT, far, end, &position);
    CHECK(position == end && memcmp(packed, "\1\2\3\4", 4) == 0);
    position = BIG;
    memset(back, 0, sizeof back);
    MPI_Unpack_external_c("external32", far, end, &position, back, 2, MPI_SHORT);
    CHECK(position == end && memcmp(back, data, sizeof data) == 0);

    int small = 0;
    MPI_Pack_external_size_c("external32", BIG, MPI_LONG, &size);
    MPI_Pack_size(3, MPI_DOUBLE, MPI_COMM_WORLD, &small);
    CHECK(size == 4 * BIG && small == 3 * sizeof(double));
}

static void subtract(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    for (MPI_Count i = 0; i < *count; i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void operations(void)
{
    int result[3] = {1, 2, 3}, commutes = 1;
    MPI_Op op;
    MPI_Op_create_c(subtract, 0, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Reduce_local_c((int[]){10, 30}, result, 2, MPI_INT, op);
    CHECK(!commutes && result[0] == 9 && result[1] == 28 && result[2] == 3);
    MPI_Op_free(&op);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(constructors), CASE(packing), CASE(operations)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
