#include "core/op/fortran_logical.h"

#include <string.h>

int fortran_logical_true = 1;

static bool is_true(const char *value, size_t size)
{
    static const char zeros[sizeof(__int128)];
    return memcmp(value, zeros, size) != 0;
}

static void combine(enum op_code code, size_t size, const char *left, const char *right, char *out,
                    size_t count)
{
    for (size_t at = 0; at < count * size; at += size) {
        bool one = is_true(left + at, size);
        bool other = is_true(right + at, size);
        bool result = one != other;
        if (code != OP_LXOR)
            result = code == OP_LAND ? one && other : one || other;
        memset(out + at, result ? -1 : 0, size);
    }
}

#define KERNEL(code, size)                                                                  \
    static void code##_##size(const void *left, const void *right, void *out, size_t count) \
    {                                                                                       \
        combine(code, size, left, right, out, count);                                       \
    }
#define KERNELS(size) KERNEL(OP_LAND, size) KERNEL(OP_LOR, size) KERNEL(OP_LXOR, size)
#define ROW(size) [size] = {[OP_LAND] = OP_LAND_##size, [OP_LOR] = OP_LOR_##size, [OP_LXOR] = OP_LXOR_##size},

// clang-format off
#define EACH_SIZE(X) X(1) X(2) X(4) X(8) X(16)
EACH_SIZE(KERNELS)
static op_kernel *const kernels[sizeof(__int128) + 1][OP_BXOR + 1] = {EACH_SIZE(ROW)};
// clang-format on

op_kernel *fortran_logical_kernel(enum op_code code, const struct datatype *basic)
{
    /* The bool of C and C++ is the one logical type that is unsigned. */
    bool is_fortran = basic->type_group == TYPE_GROUP_LOGICAL && basic->scalar != SCALAR_UINT8;
    return is_fortran && fortran_logical_true == -1 ? kernels[basic->size][code] : NULL;
}
