/* The named datatypes. Fortran's are laid out as gfortran does by default. */
#include "core/datatype/predefined.h"

#include "base/compiler.h"
#include "core/datatype/signature.h"

#include <assert.h>
#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>

static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4 && sizeof(bool) == 1 && sizeof(long double) == 16,
              "the table is for 64-bit Linux");

struct datatype datatype_named[DATATYPE_HANDLES];

static const struct {
    int size, alignment;
} scalars[SCALARS] = {
    [SCALAR_INT8] = {1, 1},
    [SCALAR_INT16] = {2, alignof(int16_t)},
    [SCALAR_INT32] = {4, alignof(int32_t)},
    [SCALAR_INT64] = {8, alignof(int64_t)},
    [SCALAR_INT128] = {16, alignof(__int128)},
    [SCALAR_UINT8] = {1, 1},
    [SCALAR_UINT16] = {2, alignof(uint16_t)},
    [SCALAR_UINT32] = {4, alignof(uint32_t)},
    [SCALAR_UINT64] = {8, alignof(uint64_t)},
    [SCALAR_HALF] = {2, 2},
    [SCALAR_FLOAT] = {4, alignof(float)},
    [SCALAR_DOUBLE] = {8, alignof(double)},
    [SCALAR_LONG_DOUBLE] = {16, alignof(long double)},
    [SCALAR_FLOAT128] = {16, alignof(float128)},
};

#define NAMED(handle) handle, #handle
#define SCALAR_CHAR (CHAR_MIN < 0 ? SCALAR_INT8 : SCALAR_UINT8)

static const struct simple {
    MPI_Datatype handle;
    const char *name;
    enum family family;
    enum scalar scalar;
    int external_size;
} simples[] = {
    {NAMED(MPI_PACKED), FAMILY_OPAQUE, SCALAR_UINT8, 1},
    {NAMED(MPI_WCHAR), FAMILY_OPAQUE, SCALAR_UINT32, 2},
    {NAMED(MPI_BYTE), FAMILY_BYTE, SCALAR_UINT8, 1},
    {NAMED(MPI_CHAR), FAMILY_INTEGER, SCALAR_CHAR, 1},
    {NAMED(MPI_CHARACTER), FAMILY_INTEGER, SCALAR_CHAR, 1},
    {NAMED(MPI_SIGNED_CHAR), FAMILY_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_UNSIGNED_CHAR), FAMILY_INTEGER, SCALAR_UINT8, 1},
    {NAMED(MPI_SHORT), FAMILY_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_UNSIGNED_SHORT), FAMILY_INTEGER, SCALAR_UINT16, 2},
    {NAMED(MPI_INT), FAMILY_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_UNSIGNED), FAMILY_INTEGER, SCALAR_UINT32, 4},
    {NAMED(MPI_LONG), FAMILY_INTEGER, SCALAR_INT64, 4},
    {NAMED(MPI_UNSIGNED_LONG), FAMILY_INTEGER, SCALAR_UINT64, 4},
    {NAMED(MPI_LONG_LONG_INT), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_UNSIGNED_LONG_LONG), FAMILY_INTEGER, SCALAR_UINT64, 8},
    {NAMED(MPI_AINT), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_COUNT), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_OFFSET), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_INT8_T), FAMILY_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_UINT8_T), FAMILY_INTEGER, SCALAR_UINT8, 1},
    {NAMED(MPI_INT16_T), FAMILY_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_UINT16_T), FAMILY_INTEGER, SCALAR_UINT16, 2},
    {NAMED(MPI_INT32_T), FAMILY_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_UINT32_T), FAMILY_INTEGER, SCALAR_UINT32, 4},
    {NAMED(MPI_INT64_T), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_UINT64_T), FAMILY_INTEGER, SCALAR_UINT64, 8},
    {NAMED(MPI_INTEGER), FAMILY_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_INTEGER1), FAMILY_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_INTEGER2), FAMILY_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_INTEGER4), FAMILY_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_INTEGER8), FAMILY_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_INTEGER16), FAMILY_INTEGER, SCALAR_INT128, 16},
    {NAMED(MPI_C_BOOL), FAMILY_LOGICAL, SCALAR_UINT8, 1},
    {NAMED(MPI_CXX_BOOL), FAMILY_LOGICAL, SCALAR_UINT8, 1},
    {NAMED(MPI_LOGICAL), FAMILY_LOGICAL, SCALAR_INT32, 4},
    {NAMED(MPI_LOGICAL1), FAMILY_LOGICAL, SCALAR_INT8, 1},
    {NAMED(MPI_LOGICAL2), FAMILY_LOGICAL, SCALAR_INT16, 2},
    {NAMED(MPI_LOGICAL4), FAMILY_LOGICAL, SCALAR_INT32, 4},
    {NAMED(MPI_LOGICAL8), FAMILY_LOGICAL, SCALAR_INT64, 8},
    {NAMED(MPI_LOGICAL16), FAMILY_LOGICAL, SCALAR_INT128, 16},
    {NAMED(MPI_FLOAT), FAMILY_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_DOUBLE), FAMILY_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_LONG_DOUBLE), FAMILY_REAL, SCALAR_LONG_DOUBLE, 16},
    {NAMED(MPI_REAL), FAMILY_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_DOUBLE_PRECISION), FAMILY_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_REAL2), FAMILY_REAL, SCALAR_HALF, 2},
    {NAMED(MPI_REAL4), FAMILY_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_REAL8), FAMILY_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_REAL16), FAMILY_REAL, SCALAR_FLOAT128, 16},
    {NAMED(MPI_C_COMPLEX), FAMILY_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_C_DOUBLE_COMPLEX), FAMILY_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), FAMILY_COMPLEX, SCALAR_LONG_DOUBLE, 32},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), FAMILY_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), FAMILY_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), FAMILY_COMPLEX, SCALAR_LONG_DOUBLE, 32},
    {NAMED(MPI_COMPLEX), FAMILY_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_DOUBLE_COMPLEX), FAMILY_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_COMPLEX4), FAMILY_COMPLEX, SCALAR_HALF, 4},
    {NAMED(MPI_COMPLEX8), FAMILY_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_COMPLEX16), FAMILY_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_COMPLEX32), FAMILY_COMPLEX, SCALAR_FLOAT128, 32},
};

static const struct pair {
    MPI_Datatype handle;
    const char *name;
    MPI_Datatype value, index;
} pairs[] = {
    {NAMED(MPI_FLOAT_INT), MPI_FLOAT, MPI_INT},
    {NAMED(MPI_DOUBLE_INT), MPI_DOUBLE, MPI_INT},
    {NAMED(MPI_LONG_INT), MPI_LONG, MPI_INT},
    {NAMED(MPI_2INT), MPI_INT, MPI_INT},
    {NAMED(MPI_SHORT_INT), MPI_SHORT, MPI_INT},
    {NAMED(MPI_LONG_DOUBLE_INT), MPI_LONG_DOUBLE, MPI_INT},
    {NAMED(MPI_2REAL), MPI_REAL, MPI_REAL},
    {NAMED(MPI_2DOUBLE_PRECISION), MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
    {NAMED(MPI_2INTEGER), MPI_INTEGER, MPI_INTEGER},
};

int predefined_finish_pair(struct builder *builder, struct datatype *value, struct datatype *index,
                           struct datatype **pair)
{
    struct signature *signature = signature_start(builder, 2);
    signature_append(builder, signature, value, 1);
    signature_append(builder, signature, index, 1);
    struct shape_list members = {0};
    MPI_Count index_offset = (value->size + index->alignment - 1) / index->alignment * index->alignment;
    shape_list_append(builder, &members, shape_of(value));
    shape_list_append(builder, &members, shape_shift(builder, shape_of(index), index_offset));
    int error = builder_finish(builder, shape_list_finish(builder, &members), pair);
    if (error)
        return error;
    struct datatype *built = *pair;
    built->committed = built->permanent = true;
    built->basic = built;
    built->family = FAMILY_PAIR;
    built->scalar = value->basic->scalar;
    built->pair_value = value->basic;
    built->pair_index = index->basic;
    return MPI_SUCCESS;
}

struct datatype *predefined_find_pair(const struct datatype *value, const struct datatype *index)
{
    for (const struct pair *row = pairs; row < pairs + array_length(pairs); row++)
        if (datatype_predefined(row->value) == value && datatype_predefined(row->index) == index)
            return datatype_predefined(row->handle);
    return NULL;
}

static void define_simple(const struct simple *row, struct signature *signature)
{
    struct datatype *datatype = datatype_predefined(row->handle);
    MPI_Count size = (MPI_Count)scalars[row->scalar].size * (row->family == FAMILY_COMPLEX ? 2 : 1);
    *signature = (struct signature){.length = {size, 1, row->external_size}, .leaf = datatype};
    *datatype = (struct datatype){
        .committed = true,
        .dense = true,
        .permanent = true,
        .size = size,
        .extent = size,
        .true_extent = size,
        .basic = datatype,
        .family = row->family,
        .scalar = row->scalar,
        .alignment = scalars[row->scalar].alignment,
        .layout = shape_of_run(size).layout,
        .signature = signature,
        .name = row->name,
    };
    object_predefine(&datatype->object, OBJECT_DATATYPE, row->handle);
}

static void define_pair(const struct pair *row)
{
    struct builder builder = {.datatype = datatype_predefined(row->handle)};
    struct datatype *pair = builder.datatype;
    pair->name = row->name;
    pair->permanent = true;
    object_predefine(&pair->object, OBJECT_DATATYPE, row->handle);
    if (predefined_finish_pair(&builder, datatype_predefined(row->value), datatype_predefined(row->index),
                               &pair))
        abort(); /* out of memory before main */
}

void datatype_predefine_all(void)
{
    static struct signature signatures[array_length(simples)];
    for (size_t i = 0; i < array_length(simples); i++)
        define_simple(&simples[i], &signatures[i]);
    for (size_t i = 0; i < array_length(pairs); i++)
        define_pair(&pairs[i]);
}
