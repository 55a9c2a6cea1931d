/* Datatypes and operations through the standard's interface. */
#include "check.h"

#include <limits.h>

static void return_errors(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

/* `numbers` are the integers, addresses and large counts in turn. Frees the datatype. */
static void check_contents(MPI_Datatype *datatype, int combiner, const int lengths[3], const long numbers[])
{
    MPI_Count integer_count, address_count, large_count, datatype_count, large[16];
    MPI_Aint addresses[16];
    MPI_Datatype ingredients[2];
    int actual, integers[16];
    MPI_Type_get_envelope_c(*datatype, &integer_count, &address_count, &large_count, &datatype_count,
                            &actual);
    CHECK_EQUAL(actual, combiner);
    CHECK(integer_count == lengths[0] && address_count == lengths[1] && large_count == lengths[2]);
    MPI_Type_get_contents_c(*datatype, 16, 16, 16, 2, integers, addresses, large, ingredients);
    for (int i = 0; i < lengths[0]; i++)
        CHECK_EQUAL(integers[i], *numbers++);
    for (int i = 0; i < lengths[1]; i++)
        CHECK_EQUAL(addresses[i], *numbers++);
    for (int i = 0; i < lengths[2]; i++)
        CHECK_EQUAL(large[i], *numbers++);
    CHECK(ingredients[0] == MPI_INT);
    MPI_Type_free(datatype);
}

static void contents_repeat_the_arguments(void)
{
    MPI_Datatype type;
    int lengths[] = {1, 2}, places[] = {7, 3};
    MPI_Aint addresses[] = {40, 8};
    MPI_Type_contiguous(3, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_CONTIGUOUS, (int[]){1, 0, 0}, (long[]){3});
    MPI_Type_vector(2, 3, -4, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_VECTOR, (int[]){3, 0, 0}, (long[]){2, 3, -4});
    MPI_Type_create_hvector(2, 3, 20, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_HVECTOR, (int[]){2, 1, 0}, (long[]){2, 3, 20});
    MPI_Type_create_hvector_c(2, 3, 20, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_HVECTOR, (int[]){0, 0, 3}, (long[]){2, 3, 20});
    MPI_Type_indexed(2, lengths, places, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_INDEXED, (int[]){5, 0, 0}, (long[]){2, 1, 2, 7, 3});
    MPI_Type_create_hindexed(2, lengths, addresses, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_HINDEXED, (int[]){3, 2, 0}, (long[]){2, 1, 2, 40, 8});
    MPI_Type_create_indexed_block(2, 4, places, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_INDEXED_BLOCK, (int[]){4, 0, 0}, (long[]){2, 4, 7, 3});
    MPI_Type_create_hindexed_block(2, 4, addresses, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_HINDEXED_BLOCK, (int[]){2, 2, 0}, (long[]){2, 4, 40, 8});
    MPI_Type_create_struct(2, lengths, addresses, (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
    check_contents(&type, MPI_COMBINER_STRUCT, (int[]){3, 2, 0}, (long[]){2, 1, 2, 40, 8});
    MPI_Type_create_subarray_c(1, (MPI_Count[]){9}, (MPI_Count[]){4}, (MPI_Count[]){2}, MPI_ORDER_C, MPI_INT,
                               &type);
    check_contents(&type, MPI_COMBINER_SUBARRAY, (int[]){2, 0, 3}, (long[]){1, MPI_ORDER_C, 9, 4, 2});
    MPI_Type_create_darray(3, 2, 1, (int[]){10}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){4}, (int[]){3},
                           MPI_ORDER_C, MPI_INT, &type);
    check_contents(&type, MPI_COMBINER_DARRAY, (int[]){8, 0, 0},
                   (long[]){3, 2, 1, 10, MPI_DISTRIBUTE_CYCLIC, 4, 3, MPI_ORDER_C});
    MPI_Type_create_resized(MPI_INT, -4, 12, &type);
    check_contents(&type, MPI_COMBINER_RESIZED, (int[]){0, 2, 0}, (long[]){-4, 12});
}

static int count_deletion(MPI_Datatype datatype, int key, void *value, void *state)
{
    (void)datatype, (void)key, (void)state;
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void an_ingredient_outlives_its_handle(void)
{
    MPI_Datatype inner, duplicate, outer;
    int key, deletions = 0, size, length;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, NULL);
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    MPI_Type_set_name(inner, " pair of ints  ");
    MPI_Type_set_attr(inner, key, &deletions);
    MPI_Type_dup(inner, &duplicate);
    MPI_Type_get_name(duplicate, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Type_contiguous(2, inner, &outer);
    MPI_Type_free(&duplicate);
    MPI_Type_free(&inner);
    CHECK_EQUAL(deletions, 2);
    MPI_Type_get_contents(outer, 1, 0, 1, &size, NULL, &inner);
    MPI_Type_free(&outer);
    MPI_Type_size(inner, &size);
    CHECK_EQUAL(size, 8);
    MPI_Type_get_name(inner, name, &length);
    CHECK(!strcmp(name, " pair of ints"));
    MPI_Type_free(&inner);
    MPI_Type_free_keyval(&key);
}

static void fortran_kinds_are_predefined(void)
{
    MPI_Datatype type, again;
    int size, integers[2];
    return_errors();
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    CHECK(type == again);
    MPI_Type_get_contents(type, 2, 0, 0, integers, NULL, NULL);
    CHECK(integers[0] == 7 && integers[1] == MPI_UNDEFINED);
    double sum = 1.5;
    MPI_Reduce_local(&(double){2}, &sum, 1, type, MPI_SUM);
    CHECK(sum == 3.5);
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    MPI_Type_create_f90_integer(10, &type);
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, 8);
    CHECK_CLASS(MPI_Type_create_f90_complex(40, 1, &type), MPI_ERR_ARG);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void sizes_beyond_an_int_need_the_large_forms(void)
{
    MPI_Datatype type, too_large;
    MPI_Count large, lower_bound;
    int size, unused;
    return_errors();
    MPI_Type_vector_c(1LL << 33, 1, 2, MPI_INT, &type);
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, MPI_UNDEFINED);
    MPI_Pack_size_c(3, type, MPI_COMM_SELF, &large);
    CHECK_EQUAL(large, 3LL << 35);
    MPI_Type_get_extent_c(type, &lower_bound, &large);
    CHECK_EQUAL(large, (1LL << 36) - 4);
    CHECK_CLASS(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_contiguous(INT_MAX, type, &too_large), MPI_ERR_VALUE_TOO_LARGE);
    MPI_Type_free(&type);
}

static MPI_Aint extent_of(MPI_Datatype datatype)
{
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(datatype, &lower_bound, &extent);
    return extent;
}

/* The figures are Open MPI's. */
static void an_extent_covers_the_padding_of_misaligned_parts(void)
{
    MPI_Datatype inner, outer;
    MPI_Type_create_hvector(3, 4, 25, MPI_INT, &inner);
    CHECK_EQUAL(extent_of(inner), 68);
    MPI_Type_create_hvector(2, 3, 4 * 68 + 1, inner, &outer);
    CHECK_EQUAL(extent_of(outer), 480);
    MPI_Type_free(&outer);
    MPI_Type_free(&inner);

    int ones[] = {1, 1};
    MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE_INT}, &outer);
    CHECK_EQUAL(extent_of(outer), 24);
    MPI_Type_free(&outer);
    /* Another part may lie in the padding. */
    MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, 12}, (MPI_Datatype[]){MPI_DOUBLE_INT, MPI_CHAR}, &outer);
    CHECK_EQUAL(extent_of(outer), 16);
    MPI_Type_free(&outer);
}

static void external32_has_the_standard_bytes(void)
{
    unsigned char packed[30];
    MPI_Aint position = 0;
    long double extended = -2.5L;
    long integer = -2;
    MPI_Pack_external("external32", &extended, 1, MPI_LONG_DOUBLE, packed, sizeof packed, &position);
    MPI_Pack_external("external32", &integer, 1, MPI_LONG, packed, sizeof packed, &position);
    MPI_Pack_external("external32", (float[]){1, -2}, 1, MPI_C_FLOAT_COMPLEX, packed, sizeof packed,
                      &position);
    MPI_Pack_external("external32", L"\u20ac", 1, MPI_WCHAR, packed, sizeof packed, &position);
    const unsigned char expected[] = {0xc0, 0, 0x40, [16] = 0xff, 0xff, 0xff, 0xfe, 0x3f, 0x80,
                                      0,    0, 0xc0, 0,           0,    0,    0x20, 0xac};
    CHECK(position == sizeof expected && !memcmp(packed, expected, sizeof expected));
    position = 0, extended = 0, integer = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, &extended, 1, MPI_LONG_DOUBLE);
    MPI_Unpack_external("external32", packed, sizeof packed, &position, &integer, 1, MPI_LONG);
    CHECK(extended == -2.5L && integer == -2);
}

static void bad_arguments_change_nothing(void)
{
    MPI_Datatype type = MPI_BYTE;
    int data[4] = {0}, position = 2, zero[] = {0}, one[] = {1}, four[] = {4};
    MPI_Aint size;
    char packed[16];
    return_errors();
    CHECK_CLASS(MPI_Type_indexed(1, (int[]){-1}, zero, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_subarray(1, four, four, one, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_subarray(1, four, four, zero, 0, MPI_INT, &type), MPI_ERR_ARG);
    int block[] = {MPI_DISTRIBUTE_BLOCK};
    CHECK_CLASS(MPI_Type_create_darray(2, 0, 1, four, block, one, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_darray(2, 0, 1, four, block, one, four, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK(type == MPI_BYTE);
    CHECK_CLASS(MPI_Pack(data, 4, MPI_INT, packed, sizeof packed, &position, MPI_COMM_SELF),
                MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Unpack(packed, sizeof packed, &position, data, 4, MPI_INT, MPI_COMM_SELF),
                MPI_ERR_TRUNCATE);
    CHECK_EQUAL(position, 2);
    CHECK_CLASS(MPI_Pack_external_size("native", 1, MPI_INT, &size), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_CLASS(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
    MPI_Type_contiguous(2, MPI_INT, &type);
    CHECK_CLASS(MPI_Pack(data, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_get_contents(type, 1, 0, 0, data, NULL, NULL), MPI_ERR_ARG);
    MPI_Type_free(&type);
}

static void append_digit(void *in, void *inout, int *count, MPI_Datatype *datatype)
{
    CHECK(*datatype == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += 10 * ((int *)in)[i];
}

static void a_user_operation_keeps_its_operands_in_order(void)
{
    MPI_Op op;
    int commutes, numbers[] = {3, 4};
    MPI_Op_create(append_digit, 0, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Reduce_local((int[]){1, 2}, numbers, 2, MPI_INT, op);
    CHECK(!commutes && numbers[0] == 13 && numbers[1] == 24);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
}

/* The message is far larger than any frame, and both datatypes are freed while it is under way. */
static void a_matrix_arrives_transposed(void)
{
    enum { SIDE = 301 };
    static double matrix[SIDE][SIDE + 1], transposed[SIDE][SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        matrix[i / SIDE][i % SIDE] = i + world_rank;
    MPI_Datatype rows, column, columns;
    MPI_Type_vector(SIDE, SIDE, SIDE + 1, MPI_DOUBLE, &rows);
    MPI_Type_vector(SIDE, 1, SIDE, MPI_DOUBLE, &column);
    MPI_Type_create_resized(column, 0, sizeof(double), &columns);
    MPI_Type_commit(&rows);
    MPI_Type_commit(&columns);
    MPI_Request requests[2];
    int source = (world_rank + world_size - 1) % world_size;
    MPI_Irecv(transposed, SIDE, columns, source, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(matrix, 1, rows, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&rows);
    MPI_Type_free(&column);
    MPI_Type_free(&columns);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SIDE * SIDE; i++)
        CHECK(transposed[i % SIDE][i / SIDE] == i + source);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(contents_repeat_the_arguments),
        CASE(an_ingredient_outlives_its_handle),
        CASE(fortran_kinds_are_predefined),
        CASE(sizes_beyond_an_int_need_the_large_forms),
        CASE(an_extent_covers_the_padding_of_misaligned_parts),
        CASE(external32_has_the_standard_bytes),
        CASE(bad_arguments_change_nothing),
        CASE(a_user_operation_keeps_its_operands_in_order),
        CASE(a_matrix_arrives_transposed),
    };
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
