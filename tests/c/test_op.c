/* Every predefined operation on every kind of value, against the same arithmetic written plainly. */
#include "datatype_model.h"

#include "core/datatype/pack.h"
#include "core/datatype/predefined.h"
#include "core/datatype/predefined_unnamed.h"
#include "core/op/apply.h"
#include "core/op/op.h"

#include <complex.h>
#include <string.h>

/* Longer than any vector unit's unrolled loop, and no multiple of one. */
enum { COUNT = 203 };

/* Operands start at odd addresses, and `out` is first apart from them and then each of them. */
static void check_kernel(MPI_Op handle, MPI_Datatype type, const void *left, const void *right, void *result)
{
    const struct op *op = op_predefined(handle);
    const struct datatype *datatype = datatype_predefined(type);
    size_t bytes = COUNT * datatype->extent;
    assert_int_equal(op_check_accumulate(op, datatype), MPI_SUCCESS);
    char *memory = calloc(3, bytes + 1),
         *operands[] = {memory + 1, memory + 1 + bytes, memory + 1 + 2 * bytes};
    char *packed = malloc(2 * bytes);
    for (int out = 2; out >= 0; out--) {
        memcpy(operands[0], left, bytes);
        memcpy(operands[1], right, bytes);
        op_combine(op, operands[0], operands[1], operands[out], COUNT, datatype);
        datatype_pack(datatype, operands[out], 0, packed + (out == 2 ? 0 : bytes), COUNT * datatype->size);
        if (out == 2)
            memcpy(result, operands[out], bytes);
        else if (datatype->scalar != SCALAR_LONG_DOUBLE) /* which has padding */
            assert_memory_equal(packed, packed + bytes, COUNT * datatype->size);
    }
    free(packed);
    free(memory);
}

#define CHECK_OP(type, datatype, op, value, expected)       \
    do {                                                    \
        type lefts[COUNT], rights[COUNT], results[COUNT];   \
        for (int i = 0; i < COUNT; i++) {                   \
            lefts[i] = (type)(value);                       \
            rights[i] = (type)(value);                      \
        }                                                   \
        check_kernel(op, datatype, lefts, rights, results); \
        for (int i = 0; i < COUNT; i++) {                   \
            type a = lefts[i];                              \
            type b = rights[i];                             \
            assert_true(results[i] == (type)(expected));    \
        }                                                   \
    } while (0)

#define ORDERED_TEST(name, type, datatype)                                             \
    static void name##_values_are_added_multiplied_and_ordered(UNUSED void **state)    \
    {                                                                                  \
        CHECK_OP(type, datatype, MPI_SUM, draw(-100, 100), a + b);                     \
        CHECK_OP(type, datatype, MPI_PROD, draw(-100, 100), a *(__typeof__(a + 0L))b); \
        CHECK_OP(type, datatype, MPI_MIN, draw(-100, 100), MIN(a, b));                 \
        CHECK_OP(type, datatype, MPI_MAX, draw(-100, 100), MAX(a, b));                 \
        CHECK_OP(type, datatype, MPI_REPLACE, draw(-100, 100), a + 0 * b);             \
        CHECK_OP(type, datatype, MPI_NO_OP, draw(-100, 100), b + 0 * a);               \
    }
#define INTEGER_TEST(name, type, datatype)                                    \
    ORDERED_TEST(name, type, datatype)                                        \
    static void name##_values_combine_as_truths_and_bits(UNUSED void **state) \
    {                                                                         \
        CHECK_OP(type, datatype, MPI_LAND, draw(-2, 2), a &&b);               \
        CHECK_OP(type, datatype, MPI_LOR, draw(-2, 2), a || b);               \
        CHECK_OP(type, datatype, MPI_LXOR, draw(-2, 2), !a != !b);            \
        CHECK_OP(type, datatype, MPI_BAND, draw(-100, 100), a &b);            \
        CHECK_OP(type, datatype, MPI_BOR, draw(-100, 100), a | b);            \
        CHECK_OP(type, datatype, MPI_BXOR, draw(-100, 100), a ^ b);           \
    }

// clang-format off
#define EACH_INTEGER(X)                                                                             \
    X(int8, int8_t, MPI_INT8_T) X(uint8, uint8_t, MPI_UNSIGNED_CHAR) X(int16, short, MPI_SHORT)     \
    X(uint16, uint16_t, MPI_UINT16_T) X(int32, int, MPI_INT) X(uint32, unsigned, MPI_UNSIGNED)      \
    X(int64, long, MPI_LONG) X(uint64, uint64_t, MPI_UINT64_T) X(int128, __int128, MPI_INTEGER16)
#define EACH_REAL(X)                                          \
    X(single, float, MPI_FLOAT) X(double, double, MPI_DOUBLE) \
    X(extended, long double, MPI_LONG_DOUBLE) X(quadruple, float128, MPI_REAL16)
EACH_INTEGER(INTEGER_TEST)
EACH_REAL(ORDERED_TEST)
// clang-format on

static void complex_values_are_added_and_multiplied(UNUSED void **state)
{
    CHECK_OP(float complex, MPI_C_FLOAT_COMPLEX, MPI_SUM, draw(-9, 9) + I * draw(-9, 9), a + b);
    CHECK_OP(float complex, MPI_COMPLEX, MPI_PROD, draw(-9, 9) + I * draw(-9, 9), a * b);
    CHECK_OP(double complex, MPI_C_DOUBLE_COMPLEX, MPI_SUM, draw(-9, 9) + I * draw(-9, 9), a + b);
    CHECK_OP(double complex, MPI_DOUBLE_COMPLEX, MPI_PROD, draw(-9, 9) + I * draw(-9, 9), a * b);
    CHECK_OP(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, draw(-9, 9) + I * draw(-9, 9), a * b);
}

#define CHECK_LOCATION(value_type, value_handle, index_type, index_handle)                               \
    for (int sign = -1; sign <= 1; sign += 2) {                                                          \
        struct {                                                                                         \
            value_type value;                                                                            \
            index_type index;                                                                            \
        } in[COUNT], inout[COUNT], expected[COUNT];                                                      \
        for (int i = 0; i < COUNT; i++) {                                                                \
            in[i].value = draw(-2, 2), in[i].index = draw(0, 9);                                         \
            inout[i].value = draw(-2, 2), inout[i].index = draw(0, 9);                                   \
            expected[i] = sign * in[i].value > sign * inout[i].value ? in[i] : inout[i];                 \
            if (in[i].value == inout[i].value)                                                           \
                expected[i].index = MIN(in[i].index, inout[i].index);                                    \
        }                                                                                                \
        struct datatype *pair = NULL;                                                                    \
        datatype_get_value_index(datatype_predefined(value_handle), datatype_predefined(index_handle),   \
                                 &pair);                                                                 \
        assert_int_equal(pair->extent, sizeof *in);                                                      \
        assert_false(                                                                                    \
            op_reduce_local(in, inout, COUNT, pair, op_predefined(sign > 0 ? MPI_MAXLOC : MPI_MINLOC))); \
        for (int i = 0; i < COUNT; i++)                                                                  \
            assert_true(inout[i].value == expected[i].value && inout[i].index == expected[i].index);     \
    }

static void ties_go_to_the_lower_index(UNUSED void **state)
{
    CHECK_LOCATION(short, MPI_SHORT, int, MPI_INT)
    CHECK_LOCATION(int, MPI_INT, int, MPI_INT)
    CHECK_LOCATION(double, MPI_DOUBLE, int, MPI_INT)
    CHECK_LOCATION(long double, MPI_LONG_DOUBLE, int, MPI_INT)
    CHECK_LOCATION(short, MPI_SHORT, uint64_t, MPI_UINT64_T)
    CHECK_LOCATION(double, MPI_DOUBLE, uint8_t, MPI_UINT8_T)
}

static void a_derived_datatype_is_reduced_around_its_gaps(UNUSED void **state)
{
    enum { BLOCKS = 3000, LENGTH = 3 * BLOCKS };
    static int in[LENGTH], inout[LENGTH], packed[LENGTH];
    struct datatype *vector = NULL;
    datatype_vector(false, IN_ELEMENTS, BLOCKS, 2, 3, datatype_predefined(MPI_INT), &vector);
    for (int i = 0; i < LENGTH; i++)
        in[i] = i, inout[i] = 7, packed[i] = 100000;
    op_apply(op_predefined(MPI_SUM), in, inout, 1, vector);
    op_apply_packed(op_predefined(MPI_SUM), vector, inout, sizeof(int), packed, vector->size - sizeof(int));
    for (int i = 0; i < LENGTH; i++)
        assert_int_equal(inout[i], i % 3 == 2 || i == 0 ? 7 : 100007 + i);
    datatype_release(vector);
}

static void operations_refuse_types_that_they_are_not_defined_for(UNUSED void **state)
{
    const struct {
        MPI_Op op;
        MPI_Datatype datatype;
    } refused[] = {{MPI_SUM, MPI_BYTE},    {MPI_BAND, MPI_DOUBLE}, {MPI_MAX, MPI_COMPLEX},
                   {MPI_MINLOC, MPI_INT},  {MPI_SUM, MPI_2INT},    {MPI_LOR, MPI_FLOAT},
                   {MPI_REPLACE, MPI_INT}, {MPI_SUM, MPI_C_BOOL}};
    for (size_t i = 0; i < array_length(refused); i++)
        assert_int_equal(op_check(op_predefined(refused[i].op), datatype_predefined(refused[i].datatype)),
                         MPI_ERR_OP);
}

#define ORDERED_ENTRY(name, ...) cmocka_unit_test(name##_values_are_added_multiplied_and_ordered),
#define INTEGER_ENTRY(name, ...) \
    ORDERED_ENTRY(name) cmocka_unit_test(name##_values_combine_as_truths_and_bits),

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(complex_values_are_added_and_multiplied),
        cmocka_unit_test(ties_go_to_the_lower_index),
        cmocka_unit_test(a_derived_datatype_is_reduced_around_its_gaps),
        cmocka_unit_test(operations_refuse_types_that_they_are_not_defined_for),
        EACH_INTEGER(INTEGER_ENTRY) EACH_REAL(ORDERED_ENTRY)};
    datatype_predefine_all();
    op_predefine_all();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
