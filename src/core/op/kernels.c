/* Kernels on single values. On x86 those that can gain are compiled a second time for AVX2. That excludes
 * fused multiplication, so hosts with different processors get the same bits. The choice is made by table, as
 * sanitizers cannot run the resolvers of target_clones. */
#include "core/op/kernels.h"

#include "core/op/apply.h"
#include "core/op/fortran_logical.h"

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#else
#define AVX2
#define HAS_AVX2 false
#endif

enum instruction_set { BASELINE, WITH_AVX2, INSTRUCTION_SETS };

#define PLAIN(name, type, statement)                                               \
    static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                              \
        KERNEL_LOOP(struct type, statement)                                        \
    }
#define VECTOR(name, type, statement)                                                          \
    PLAIN(name, type, statement)                                                               \
    AVX2 static void name##_avx2(const void *left, const void *right, void *out, size_t count) \
    {                                                                                          \
        UNROLLED_KERNEL_LOOP(struct type, statement)                                           \
    }
#define PLAIN_ENTRY(name)                     \
    {                                         \
        [BASELINE] = name, [WITH_AVX2] = name \
    }
#define VECTOR_ENTRY(name)                           \
    {                                                \
        [BASELINE] = name, [WITH_AVX2] = name##_avx2 \
    }

#define ORDERED(FORM, name, type)                                \
    struct UNALIGNED name {                                      \
        type v;                                                  \
    };                                                           \
    FORM(min_##name, name, results[i].v = a.v < b.v ? a.v : b.v) \
    FORM(max_##name, name, results[i].v = a.v > b.v ? a.v : b.v)

/* Unsigned arithmetic wraps, and gives the right bits for signed values too. */
#define INTEGER(FORM, name)                                         \
    FORM(sum_##name, name, results[i].v = a.v + b.v)                \
    FORM(prod_##name, name, results[i].v = 1U * a.v * b.v)          \
    FORM(land_##name, name, results[i].v = (a.v != 0) & (b.v != 0)) \
    FORM(lor_##name, name, results[i].v = (a.v | b.v) != 0)         \
    FORM(lxor_##name, name, results[i].v = (a.v != 0) ^ (b.v != 0)) \
    FORM(band_##name, name, results[i].v = a.v & b.v)               \
    FORM(bor_##name, name, results[i].v = a.v | b.v)                \
    FORM(bxor_##name, name, results[i].v = a.v ^ b.v)

#define REAL(FORM, name, type)                                                                           \
    ORDERED(FORM, name, type)                                                                            \
    FORM(sum_##name, name, results[i].v = a.v + b.v)                                                     \
    FORM(prod_##name, name, results[i].v = a.v * b.v)                                                    \
    struct UNALIGNED complex_##name {                                                                    \
        type re, im;                                                                                     \
    };                                                                                                   \
    FORM(sum_complex_##name, complex_##name, (results[i].re = a.re + b.re, results[i].im = a.im + b.im)) \
    FORM(prod_complex_##name, complex_##name,                                                            \
         (results[i].re = a.re * b.re - a.im * b.im, results[i].im = a.re * b.im + a.im * b.re))

// clang-format off
ORDERED(VECTOR, i8, int8_t)
ORDERED(VECTOR, i16, int16_t)
ORDERED(VECTOR, i32, int32_t)
ORDERED(VECTOR, i64, int64_t)
ORDERED(PLAIN, i128, __int128)
ORDERED(VECTOR, u8, uint8_t)
ORDERED(VECTOR, u16, uint16_t)
ORDERED(VECTOR, u32, uint32_t)
ORDERED(VECTOR, u64, uint64_t)
struct UNALIGNED u128 { unsigned __int128 v; };
INTEGER(VECTOR, u8)
INTEGER(VECTOR, u16)
INTEGER(VECTOR, u32)
INTEGER(VECTOR, u64)
INTEGER(PLAIN, u128)
REAL(VECTOR, f32, float)
REAL(VECTOR, f64, double)
REAL(PLAIN, extended, long double)
REAL(PLAIN, f128, float128)
#ifdef __FLT16_MAX__
REAL(PLAIN, f16, _Float16)
#endif

#define ARITHMETIC_ROW(ENTRY, name) [OP_SUM] = ENTRY(sum_##name), [OP_PROD] = ENTRY(prod_##name)
#define ORDERED_ROW(ENTRY, name) [OP_MIN] = ENTRY(min_##name), [OP_MAX] = ENTRY(max_##name)
#define REAL_ROW(ENTRY, name) ARITHMETIC_ROW(ENTRY, name), ORDERED_ROW(ENTRY, name)
#define INTEGER_ROW(ENTRY, name, bits) ORDERED_ROW(ENTRY, name), ARITHMETIC_ROW(ENTRY, bits),   \
    [OP_LAND] = ENTRY(land_##bits), [OP_LOR] = ENTRY(lor_##bits), [OP_LXOR] = ENTRY(lxor_##bits), \
    [OP_BAND] = ENTRY(band_##bits), [OP_BOR] = ENTRY(bor_##bits), [OP_BXOR] = ENTRY(bxor_##bits)
// clang-format on

static op_kernel *const single_kernels[SCALARS][OP_BXOR + 1][INSTRUCTION_SETS] = {
    [SCALAR_INT8] = {INTEGER_ROW(VECTOR_ENTRY, i8, u8)},
    [SCALAR_INT16] = {INTEGER_ROW(VECTOR_ENTRY, i16, u16)},
    [SCALAR_INT32] = {INTEGER_ROW(VECTOR_ENTRY, i32, u32)},
    [SCALAR_INT64] = {INTEGER_ROW(VECTOR_ENTRY, i64, u64)},
    [SCALAR_INT128] = {INTEGER_ROW(PLAIN_ENTRY, i128, u128)},
    [SCALAR_UINT8] = {INTEGER_ROW(VECTOR_ENTRY, u8, u8)},
    [SCALAR_UINT16] = {INTEGER_ROW(VECTOR_ENTRY, u16, u16)},
    [SCALAR_UINT32] = {INTEGER_ROW(VECTOR_ENTRY, u32, u32)},
    [SCALAR_UINT64] = {INTEGER_ROW(VECTOR_ENTRY, u64, u64)},
    [SCALAR_FLOAT] = {REAL_ROW(VECTOR_ENTRY, f32)},
    [SCALAR_DOUBLE] = {REAL_ROW(VECTOR_ENTRY, f64)},
    [SCALAR_LONG_DOUBLE] = {REAL_ROW(PLAIN_ENTRY, extended)},
    [SCALAR_FLOAT128] = {REAL_ROW(PLAIN_ENTRY, f128)},
#ifdef __FLT16_MAX__
    [SCALAR_HALF] = {REAL_ROW(PLAIN_ENTRY, f16)},
#endif
};

static op_kernel *const complex_kernels[SCALARS][OP_BXOR + 1][INSTRUCTION_SETS] = {
    [SCALAR_FLOAT] = {ARITHMETIC_ROW(VECTOR_ENTRY, complex_f32)},
    [SCALAR_DOUBLE] = {ARITHMETIC_ROW(VECTOR_ENTRY, complex_f64)},
    [SCALAR_LONG_DOUBLE] = {ARITHMETIC_ROW(PLAIN_ENTRY, complex_extended)},
    [SCALAR_FLOAT128] = {ARITHMETIC_ROW(PLAIN_ENTRY, complex_f128)},
#ifdef __FLT16_MAX__
    [SCALAR_HALF] = {ARITHMETIC_ROW(PLAIN_ENTRY, complex_f16)},
#endif
};

op_kernel *kernel_for_value(enum op_code code, const struct datatype *basic)
{
    enum instruction_set instructions = HAS_AVX2 ? WITH_AVX2 : BASELINE;
    if (basic->type_group == TYPE_GROUP_COMPLEX)
        return complex_kernels[basic->scalar][code][instructions];
    if (basic->type_group == TYPE_GROUP_LOGICAL && fortran_logical_kernel(code, basic))
        return fortran_logical_kernel(code, basic);
    return single_kernels[basic->scalar][code][instructions];
}
