/* The predefined datatypes that are chosen by their properties. Those without a name are made when they are
 * first asked for, and kept. */
#include "base/memory.h"
#include "core/datatype/predefined.h"
#include "core/datatype/recipe.h"
#include "core/datatype/standard.h"
#include "core/runtime/error_detail.h"

#include <uthash.h>

struct key {
    intptr_t combiner, first, second;
};

static struct known {
    struct key key;
    struct datatype *datatype;
    UT_hash_handle hh;
} * table;

static struct datatype *recall(struct key key)
{
    struct known *known = NULL;
    HASH_FIND(hh, table, &key, sizeof key, known);
    return known ? known->datatype : NULL;
}

static void remember(struct key key, struct datatype *datatype)
{
    struct known *known = memory_zeroed(1, sizeof *known);
    known->key = key;
    known->datatype = datatype;
    HASH_ADD(hh, table, key, sizeof key, known);
}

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
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
};

static int find_f90(int combiner, int precision, int range, MPI_Datatype kind, struct datatype **datatype)
{
    struct key key = {combiner, precision, range};
    if ((*datatype = recall(key)))
        return MPI_SUCCESS;
    struct recipe_argument arguments[] = {
        {RECIPE_INTEGERS, combiner == MPI_COMBINER_F90_INTEGER ? 0 : 1, {&precision, false}},
        RECIPE_NUMBER(RECIPE_INTEGERS, range)};
    struct builder builder = builder_start();
    recipe_record(&builder, combiner, arguments, array_length(arguments), 0);
    builder_inherit_types(&builder, datatype_predefined(kind));
    int error = builder_finish(&builder, shape_of(datatype_predefined(kind)), datatype);
    if (error)
        return error;
    (*datatype)->committed = (*datatype)->permanent = true;
    remember(key, *datatype);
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
    if (!value->permanent || !index->permanent || index->basic->family != FAMILY_INTEGER)
        return false;
    return value->basic->family == FAMILY_INTEGER ||
           (value->basic->family == FAMILY_REAL && value->basic->scalar != SCALAR_HALF);
}

int datatype_get_value_index(struct datatype *value, struct datatype *index, struct datatype **pair)
{
    struct key key = {MPI_COMBINER_VALUE_INDEX, (intptr_t)value, (intptr_t)index};
    if ((*pair = predefined_find_pair(value, index)) || (*pair = recall(key)) || !makes_pair(value, index))
        return MPI_SUCCESS;
    struct builder builder = builder_start();
    recipe_record(&builder, MPI_COMBINER_VALUE_INDEX, NULL, 0, 2);
    recipe_add_ingredient(&builder, value);
    recipe_add_ingredient(&builder, index);
    int error = predefined_finish_pair(&builder, value, index, pair);
    if (!error)
        remember(key, *pair);
    return error;
}
