#include "core/attribute/value.h"

void *attribute_value_for_c(struct attribute_value *value)
{
    if (value->form == ATTRIBUTE_POINTER)
        return value->pointer;
    return value->form == ATTRIBUTE_INTEGER ? (void *)&value->integer : (void *)&value->address;
}

MPI_Aint attribute_value_for_fortran(const struct attribute_value *value)
{
    if (value->form == ATTRIBUTE_POINTER)
        return (MPI_Aint)value->pointer;
    return value->form == ATTRIBUTE_INTEGER ? value->integer : value->address;
}
