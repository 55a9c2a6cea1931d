/* Kernels for MPI_MINLOC and MPI_MAXLOC. The named pairs have loops of their own. The many pairs that
 * MPI_Type_get_value_index can make share one, which compares through pointers. */
#include "core/op/minloc_maxloc.h"

#include "base/compiler.h"
#include "core/op/apply.h"
#include "core/op/kernels.h"

#include <string.h>

struct ordering {
    size_t size;
    bool (*less)(const void *left, const void *right);
    bool (*equal)(const void *left, const void *right);
};

COLD static void locate(const char *left, const char *right, char *out, size_t count,
                        const struct ordering *value, const struct ordering *index, enum op_code code)
{
    size_t size = value->size + index->size;
    for (; count; count--, left += size, right += size, out += size) {
        bool left_wins = code == OP_MINLOC ? value->less(left, right) : value->less(right, left);
        if (value->equal(left, right)) /* a tie goes to the lower index */
            left_wins = index->less(left + value->size, right + value->size);
        memmove(out, left_wins ? left : right, size);
    }
}

#define COMPARISON(name, scalar, relation)                                                               \
    static bool name##_##scalar(const void *left, const void *right)                                     \
    {                                                                                                    \
        return ((const struct cell_##scalar *)left)->v relation((const struct cell_##scalar *)right)->v; \
    }
#define ORDERING(scalar, type)       \
    struct UNALIGNED cell_##scalar { \
        type v;                      \
    };                               \
    COMPARISON(less, scalar, <)      \
    COMPARISON(equal, scalar, ==)    \
    static const struct ordering order_##scalar = {sizeof(type), less_##scalar, equal_##scalar};

#define SHARED_LOOP(op, value, index)                                                                \
    static void op##_##value##_##index(const void *left, const void *right, void *out, size_t count) \
    {                                                                                                \
        locate(left, right, out, count, &order_##value, &order_##index, OP_##op);                    \
    }
#define OWN_LOOP(op, relation, value, index)                                                               \
    static void own_##op##_##value##_##index(const void *left, const void *right, void *out, size_t count) \
    {                                                                                                      \
        KERNEL_LOOP(struct value##_##index,                                                                \
                    results[i] = a.x.v relation b.x.v || (a.x.v == b.x.v && a.at.v < b.at.v) ? a : b)      \
    }

// clang-format off
#define SHARED(value, index) SHARED_LOOP(MINLOC, value, index) SHARED_LOOP(MAXLOC, value, index)
#define SHARED_ENTRY(value, index) \
    [SCALAR_##value][SCALAR_##index] = {MINLOC_##value##_##index, MAXLOC_##value##_##index},
#define OWN(value, index)                                                                \
    struct UNALIGNED value##_##index { struct cell_##value x; struct cell_##index at; }; \
    OWN_LOOP(MINLOC, <, value, index) OWN_LOOP(MAXLOC, >, value, index)
#define OWN_ENTRY(value, index) \
    [SCALAR_##value][SCALAR_##index] = {own_MINLOC_##value##_##index, own_MAXLOC_##value##_##index},

#define WITH_EACH_INDEX(X, value)                                                   \
    X(value, INT8) X(value, INT16) X(value, INT32) X(value, INT64) X(value, INT128) \
    X(value, UINT8) X(value, UINT16) X(value, UINT32) X(value, UINT64)
#define EACH_PAIR(X)                                                                       \
    WITH_EACH_INDEX(X, INT8) WITH_EACH_INDEX(X, INT16) WITH_EACH_INDEX(X, INT32)           \
    WITH_EACH_INDEX(X, INT64) WITH_EACH_INDEX(X, INT128) WITH_EACH_INDEX(X, UINT8)         \
    WITH_EACH_INDEX(X, UINT16) WITH_EACH_INDEX(X, UINT32) WITH_EACH_INDEX(X, UINT64)       \
    WITH_EACH_INDEX(X, FLOAT) WITH_EACH_INDEX(X, DOUBLE) WITH_EACH_INDEX(X, LONG_DOUBLE)   \
    WITH_EACH_INDEX(X, FLOAT128)
#define EACH_NAMED_PAIR(X)                                                           \
    X(INT16, INT32) X(INT32, INT32) X(INT64, INT32) X(FLOAT, INT32) X(DOUBLE, INT32) \
    X(LONG_DOUBLE, INT32) X(FLOAT, FLOAT) X(DOUBLE, DOUBLE)

ORDERING(INT8, int8_t)
ORDERING(INT16, int16_t)
ORDERING(INT32, int32_t)
ORDERING(INT64, int64_t)
ORDERING(INT128, __int128)
ORDERING(UINT8, uint8_t)
ORDERING(UINT16, uint16_t)
ORDERING(UINT32, uint32_t)
ORDERING(UINT64, uint64_t)
ORDERING(FLOAT, float)
ORDERING(DOUBLE, double)
ORDERING(LONG_DOUBLE, long double)
ORDERING(FLOAT128, float128)
EACH_PAIR(SHARED)
EACH_NAMED_PAIR(OWN)

static op_kernel *const shared_kernels[SCALARS][SCALARS][2] = {EACH_PAIR(SHARED_ENTRY)};
static op_kernel *const own_kernels[SCALARS][SCALARS][2] = {EACH_NAMED_PAIR(OWN_ENTRY)};
// clang-format on

op_kernel *kernel_for_pair(enum op_code code, const struct datatype *pair)
{
    enum scalar value = pair->scalar;
    enum scalar index = pair->pair_index->scalar;
    int column = code - OP_MINLOC;
    op_kernel *own = own_kernels[value][index][column];
    return own ? own : shared_kernels[value][index][column];
}
