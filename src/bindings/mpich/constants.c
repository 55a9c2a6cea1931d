#include "bindings/mpich/constants.h"

#include "core/datatype/constructors_array.h"

static const struct constant_pair *find_mpich(const struct constant_set *set, int value)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->pairs[i].mpich == value)
            return &set->pairs[i];
    return NULL;
}

static const struct constant_pair *find_native(const struct constant_set *set, int value)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->pairs[i].native == value)
            return &set->pairs[i];
    return NULL;
}

int constant_for_native(const struct constant_set *set, int value)
{
    const struct constant_pair *pair = find_mpich(set, value);
    if (pair)
        return pair->native;
    /* The tag -2 is a mistake in MPICH's ABI, and must not become MPI_ANY_TAG. It takes that one's -1. */
    while ((pair = find_native(set, value)))
        value = pair->mpich;
    return value;
}

int constant_for_mpich(const struct constant_set *set, int value)
{
    const struct constant_pair *pair = find_native(set, value);
    if (pair)
        return pair->mpich;
    while ((pair = find_mpich(set, value)))
        value = pair->native;
    return value;
}

const int *constant_address_for_mpich(const struct constant_set *set, int value)
{
    const struct constant_pair *pair = find_native(set, value);
    return pair ? &pair->mpich : NULL;
}

/* Both ABIs use the same bits for a set, in another order. So the bits without a name are kept. */
int bits_for_native(const struct constant_set *set, int bits)
{
    int named = 0;
    int unnamed = bits;
    for (const struct constant_pair *pair = set->pairs; pair < set->pairs + set->count; pair++) {
        named |= bits & pair->mpich ? pair->native : 0;
        unnamed &= ~pair->mpich;
    }
    return named | unnamed;
}

int bits_for_mpich(const struct constant_set *set, int bits)
{
    int named = 0;
    int unnamed = bits;
    for (const struct constant_pair *pair = set->pairs; pair < set->pairs + set->count; pair++) {
        named |= bits & pair->native ? pair->mpich : 0;
        unnamed &= ~pair->native;
    }
    return named | unnamed;
}

static bool is_added_error(int code)
{
    int number = code & ~MPICH_ADDED_ERROR_BIT;
    return number > MPI_ERR_LASTCODE && !find_native(&error_constants, number) &&
           !find_mpich(&error_constants, number);
}

int error_for_native(int code)
{
    return is_added_error(code) ? code ^ MPICH_ADDED_ERROR_BIT : constant_for_native(&error_constants, code);
}

int error_for_mpich(int code)
{
    return is_added_error(code) ? code ^ MPICH_ADDED_ERROR_BIT : constant_for_mpich(&error_constants, code);
}

int keyval_for_native(int key)
{
    bool is_of_fortran = key > MPICH_TAG_UB && find_mpich(&keyval_constants, key - 1);
    return constant_for_native(&keyval_constants, is_of_fortran ? key - 1 : key);
}

int darg_for_native(int argument)
{
    if (argument == MPICH_DISTRIBUTE_DFLT_DARG)
        return MPI_DISTRIBUTE_DFLT_DARG;
    return argument == MPI_DISTRIBUTE_DFLT_DARG ? DARG_LITERAL_DEFAULT : argument;
}

int darg_for_mpich(int argument)
{
    if (argument == MPI_DISTRIBUTE_DFLT_DARG)
        return MPICH_DISTRIBUTE_DFLT_DARG;
    return argument == DARG_LITERAL_DEFAULT ? MPI_DISTRIBUTE_DFLT_DARG : argument;
}
