/* The named datatypes. Fortran's are laid out as gfortran does by default. */
#include "core/datatype/predefined.h"

#include "base/compiler.h"
#include "core/datatype/signature.h"
#include "core/datatype/typemap.h"

#include <assert.h>
#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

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

static const struct named_scalar {
    MPI_Datatype handle;
    const char *name;
    enum type_group type_group;
    enum scalar scalar;
    int external_size;
} named_scalars[] = {
    {NAMED(MPI_PACKED), TYPE_GROUP_OPAQUE, SCALAR_UINT8, 1},
    {NAMED(MPI_WCHAR), TYPE_GROUP_OPAQUE, SCALAR_UINT32, 2},
    {NAMED(MPI_BYTE), TYPE_GROUP_BYTE, SCALAR_UINT8, 1},
    {NAMED(MPI_CHAR), TYPE_GROUP_INTEGER, SCALAR_CHAR, 1},
    {NAMED(MPI_CHARACTER), TYPE_GROUP_INTEGER, SCALAR_CHAR, 1},
    {NAMED(MPI_SIGNED_CHAR), TYPE_GROUP_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_UNSIGNED_CHAR), TYPE_GROUP_INTEGER, SCALAR_UINT8, 1},
    {NAMED(MPI_SHORT), TYPE_GROUP_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_UNSIGNED_SHORT), TYPE_GROUP_INTEGER, SCALAR_UINT16, 2},
    {NAMED(MPI_INT), TYPE_GROUP_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_UNSIGNED), TYPE_GROUP_INTEGER, SCALAR_UINT32, 4},
    {NAMED(MPI_LONG), TYPE_GROUP_INTEGER, SCALAR_INT64, 4},
    {NAMED(MPI_UNSIGNED_LONG), TYPE_GROUP_INTEGER, SCALAR_UINT64, 4},
    {NAMED(MPI_LONG_LONG_INT), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_UNSIGNED_LONG_LONG), TYPE_GROUP_INTEGER, SCALAR_UINT64, 8},
    {NAMED(MPI_AINT), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_COUNT), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_OFFSET), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_INT8_T), TYPE_GROUP_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_UINT8_T), TYPE_GROUP_INTEGER, SCALAR_UINT8, 1},
    {NAMED(MPI_INT16_T), TYPE_GROUP_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_UINT16_T), TYPE_GROUP_INTEGER, SCALAR_UINT16, 2},
    {NAMED(MPI_INT32_T), TYPE_GROUP_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_UINT32_T), TYPE_GROUP_INTEGER, SCALAR_UINT32, 4},
    {NAMED(MPI_INT64_T), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_UINT64_T), TYPE_GROUP_INTEGER, SCALAR_UINT64, 8},
    {NAMED(MPI_INTEGER), TYPE_GROUP_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_INTEGER1), TYPE_GROUP_INTEGER, SCALAR_INT8, 1},
    {NAMED(MPI_INTEGER2), TYPE_GROUP_INTEGER, SCALAR_INT16, 2},
    {NAMED(MPI_INTEGER4), TYPE_GROUP_INTEGER, SCALAR_INT32, 4},
    {NAMED(MPI_INTEGER8), TYPE_GROUP_INTEGER, SCALAR_INT64, 8},
    {NAMED(MPI_INTEGER16), TYPE_GROUP_INTEGER, SCALAR_INT128, 16},
    {NAMED(MPI_C_BOOL), TYPE_GROUP_LOGICAL, SCALAR_UINT8, 1},
    {NAMED(MPI_CXX_BOOL), TYPE_GROUP_LOGICAL, SCALAR_UINT8, 1},
    {NAMED(MPI_LOGICAL), TYPE_GROUP_LOGICAL, SCALAR_INT32, 4},
    {NAMED(MPI_LOGICAL1), TYPE_GROUP_LOGICAL, SCALAR_INT8, 1},
    {NAMED(MPI_LOGICAL2), TYPE_GROUP_LOGICAL, SCALAR_INT16, 2},
    {NAMED(MPI_LOGICAL4), TYPE_GROUP_LOGICAL, SCALAR_INT32, 4},
    {NAMED(MPI_LOGICAL8), TYPE_GROUP_LOGICAL, SCALAR_INT64, 8},
    {NAMED(MPI_LOGICAL16), TYPE_GROUP_LOGICAL, SCALAR_INT128, 16},
    {NAMED(MPI_FLOAT), TYPE_GROUP_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_DOUBLE), TYPE_GROUP_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_LONG_DOUBLE), TYPE_GROUP_REAL, SCALAR_LONG_DOUBLE, 16},
    {NAMED(MPI_REAL), TYPE_GROUP_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_DOUBLE_PRECISION), TYPE_GROUP_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_REAL2), TYPE_GROUP_REAL, SCALAR_HALF, 2},
    {NAMED(MPI_REAL4), TYPE_GROUP_REAL, SCALAR_FLOAT, 4},
    {NAMED(MPI_REAL8), TYPE_GROUP_REAL, SCALAR_DOUBLE, 8},
    {NAMED(MPI_REAL16), TYPE_GROUP_REAL, SCALAR_FLOAT128, 16},
    {NAMED(MPI_C_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_C_DOUBLE_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_LONG_DOUBLE, 32},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_LONG_DOUBLE, 32},
    {NAMED(MPI_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_DOUBLE_COMPLEX), TYPE_GROUP_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_COMPLEX4), TYPE_GROUP_COMPLEX, SCALAR_HALF, 4},
    {NAMED(MPI_COMPLEX8), TYPE_GROUP_COMPLEX, SCALAR_FLOAT, 8},
    {NAMED(MPI_COMPLEX16), TYPE_GROUP_COMPLEX, SCALAR_DOUBLE, 16},
    {NAMED(MPI_COMPLEX32), TYPE_GROUP_COMPLEX, SCALAR_FLOAT128, 32},
};

static const struct named_pair {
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
    struct typemap_list members = {0};
    MPI_Count index_offset = roundup(value->size, index->alignment);
    typemap_list_append(builder, &members, typemap_of(value));
    typemap_list_append(builder, &members, typemap_shift(builder, typemap_of(index), index_offset));
    int error = typemap_finish_datatype(builder, typemap_list_finish(builder, &members), pair);
    if (error)
        return error;
    struct datatype *built = *pair;
    built->committed = built->permanent = true;
    built->basic = built;
    built->type_group = TYPE_GROUP_PAIR;
    built->scalar = value->basic->scalar;
    built->pair_value = value->basic;
    built->pair_index = index->basic;
    return MPI_SUCCESS;
}

struct datatype *predefined_find_pair(const struct datatype *value, const struct datatype *index)
{
    for (const struct named_pair *row = pairs; row < pairs + array_length(pairs); row++)
        if (datatype_predefined(row->value) == value && datatype_predefined(row->index) == index)
            return datatype_predefined(row->handle);
    return NULL;
}

static void define_scalar(const struct named_scalar *row, struct signature *signature)
{
    struct datatype *datatype = datatype_predefined(row->handle);
    MPI_Count size = scalars[row->scalar].size;
    if (row->type_group == TYPE_GROUP_COMPLEX)
        size *= 2;
    *signature = (struct signature){
        .length = {[UNIT_BYTES] = size, [UNIT_VALUES] = 1, [UNIT_EXTERNAL_BYTES] = row->external_size},
        .leaf = datatype};
    *datatype = (struct datatype){
        .committed = true,
        .dense = true,
        .permanent = true,
        .size = size,
        .extent = size,
        .true_extent = size,
        .basic = datatype,
        .type_group = row->type_group,
        .scalar = row->scalar,
        .alignment = scalars[row->scalar].alignment,
        .dataloop = typemap_of_run(size).dataloop,
        .signature = signature,
        .name = row->name,
    };
    object_predefine(&datatype->object, OBJECT_DATATYPE, row->handle);
}

static void define_pair(const struct named_pair *row)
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

static void define_marker(MPI_Datatype handle, const char *name, enum marked_bounds bound)
{
    struct datatype *marker = datatype_predefined(handle);
    *marker =
        (struct datatype){.committed = true, .dense = true, .permanent = true, .marked = bound, .name = name};
    object_predefine(&marker->object, OBJECT_DATATYPE, handle);
}

void datatype_predefine_all(void)
{
    static struct signature signatures[array_length(named_scalars)];
    for (size_t i = 0; i < array_length(named_scalars); i++)
        define_scalar(&named_scalars[i], &signatures[i]);
    for (size_t i = 0; i < array_length(pairs); i++)
        define_pair(&pairs[i]);
    define_marker(NAMED(MPI_LB), MARKED_LOWER);
    define_marker(NAMED(MPI_UB), MARKED_UPPER);
}
