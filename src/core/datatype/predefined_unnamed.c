/* Predefined datatypes without a name are made when they are
 * first asked for, and kept. */
#include "core/datatype/predefined_unnamed.h"

#include "base/memory.h"
#include "core/datatype/constructor_args.h"
#include "core/datatype/predefined.h"
#include "core/datatype/typemap.h"
#include "core/runtime/error_detail.h"

#include <uthash.h>

struct unnamed_key {
    intptr_t combiner, first, second;
};

static struct unnamed_entry {
    struct unnamed_key key;
    struct datatype *datatype;
    UT_hash_handle hh;
} * cache;

static struct datatype *cache_find(struct unnamed_key key)
{
    struct unnamed_entry *entry = NULL;
    HASH_FIND(hh, cache, &key, sizeof key, entry);
    return entry ? entry->datatype : NULL;
}

static void cache_add(struct unnamed_key key, struct datatype *datatype)
{
    struct unnamed_entry *entry = memory_zeroed(1, sizeof *entry);
    entry->key = key;
    entry->datatype = datatype;
    HASH_ADD(hh, cache, key, sizeof key, entry);
}

/* The decimal precision and exponent range of IEEE binary128. */
enum { QUADRUPLE_DIGITS = 33, QUADRUPLE_RANGE = 4931 };

/* The kinds of gfortran, in the order in which SELECTED_INT_KIND and SELECTED_REAL_KIND try them. */
static const struct {
    int range;
    MPI_Datatype integer;
} integer_kinds[] = {
    {2, MPI_INTEGER1}, {4, MPI_INTEGER2}, {9, MPI_INTEGER4}, {18, MPI_INTEGER8}, {38, MPI_INTEGER16}};

static const struct {
    int precision, range;
    MPI_Datatype real, complex;
} real_kinds[] = {
    {FLT_DIG, -FLT_MIN_10_EXP, MPI_REAL4, MPI_COMPLEX8},
    {DBL_DIG, -DBL_MIN_10_EXP, MPI_REAL8, MPI_COMPLEX16},
    {LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
    {QUADRUPLE_DIGITS, QUADRUPLE_RANGE, MPI_REAL16, MPI_COMPLEX32},
};

static int find_f90(int combiner, int precision, int range, MPI_Datatype kind, struct datatype **datatype)
{
    struct unnamed_key key = {.combiner = combiner, .first = precision, .second = range};
    *datatype = cache_find(key);
    if (*datatype)
        return MPI_SUCCESS;
    /* An integer kind has a range and no precision. */
    int precisions = combiner == MPI_COMBINER_F90_INTEGER ? 0 : 1;
    struct constructor_arg arguments[] = {arg_ints(precisions, &precision),
                                          ARG_NUMBER(CONTENTS_INTEGERS, range)};
    struct builder builder = builder_start();
    args_record(&builder, combiner, arguments, array_length(arguments), 0);
    builder_inherit_types(&builder, datatype_predefined(kind));
    int error = typemap_finish_datatype(&builder, typemap_of(datatype_predefined(kind)), datatype);
    if (error)
        return error;
    (*datatype)->committed = (*datatype)->permanent = true;
    cache_add(key, *datatype);
    return MPI_SUCCESS;
}

int datatype_f90_integer(int range, struct datatype **datatype)
{
    for (size_t i = 0; i < array_length(integer_kinds) && range != MPI_UNDEFINED; i++)
        if (range <= integer_kinds[i].range)
            return find_f90(MPI_COMBINER_F90_INTEGER, 0, range, integer_kinds[i].integer, datatype);
    return error_detail(MPI_ERR_ARG, "r is %d, but no integer has that decimal range", range);
}

/* MPI_UNDEFINED is negative, so every kind satisfies it. */
static int find_floating(int combiner, int precision, int range, struct datatype **datatype)
{
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return error_detail(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED, but one must be given");
    for (size_t i = 0; i < array_length(real_kinds); i++)
        if (precision <= real_kinds[i].precision && range <= real_kinds[i].range)
            return find_f90(combiner, precision, range,
                            combiner == MPI_COMBINER_F90_REAL ? real_kinds[i].real : real_kinds[i].complex,
                            datatype);
    return error_detail(MPI_ERR_ARG, "p is %d and r is %d, but no real has that precision and range",
                        precision, range);
}

int datatype_f90_real(int precision, int range, struct datatype **datatype)
{
    return find_floating(MPI_COMBINER_F90_REAL, precision, range, datatype);
}

int datatype_f90_complex(int precision, int range, struct datatype **datatype)
{
    return find_floating(MPI_COMBINER_F90_COMPLEX, precision, range, datatype);
}

int datatype_match_size(int typeclass, int size, struct datatype **datatype)
{
    static const struct {
        int typeclass;
        const char *name;
        MPI_Datatype members[5];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER,
         "integer",
         {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPI_TYPECLASS_REAL, "real", {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, "complex", {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
        {MPIX_TYPECLASS_LOGICAL,
         "logical",
         {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16}},
    };
    for (size_t i = 0; i < array_length(classes); i++) {
        if (classes[i].typeclass != typeclass)
            continue;
        for (size_t j = 0; j < array_length(classes[i].members) && classes[i].members[j]; j++) {
            *datatype = datatype_predefined(classes[i].members[j]);
            if ((*datatype)->size == size)
                return MPI_SUCCESS;
        }
        return error_detail(MPI_ERR_ARG, "size is %d, but no %s type has that many bytes", size,
                            classes[i].name);
    }
    return error_detail(MPI_ERR_ARG, "typeclass is %d, which is no MPI_TYPECLASS_ constant", typeclass);
}

static bool makes_pair(const struct datatype *value, const struct datatype *index)
{
    if (!value->permanent || !index->permanent || index->basic->type_group != TYPE_GROUP_INTEGER)
        return false;
    return value->basic->type_group == TYPE_GROUP_INTEGER ||
           (value->basic->type_group == TYPE_GROUP_REAL && value->basic->scalar != SCALAR_HALF);
}

int datatype_get_value_index(struct datatype *value, struct datatype *index, struct datatype **pair)
{
    struct unnamed_key key = {
        .combiner = MPI_COMBINER_VALUE_INDEX, .first = (intptr_t)value, .second = (intptr_t)index};
    *pair = predefined_find_pair(value, index);
    if (!*pair)
        *pair = cache_find(key);
    if (*pair || !makes_pair(value, index))
        return MPI_SUCCESS;
    struct builder builder = builder_start();
    args_record(&builder, MPI_COMBINER_VALUE_INDEX, NULL, 0, 2);
    args_add_oldtype(&builder, value);
    args_add_oldtype(&builder, index);
    int error = predefined_finish_pair(&builder, value, index, pair);
    if (!error)
        cache_add(key, *pair);
    return error;
}
