/* The value of an attribute, and how it is converted when one language sets it and another reads it. Any
 * thread may call. */
#pragma once

#include <mpi.h>

enum attribute_form {
    ATTRIBUTE_POINTER, /* set from C */
    ATTRIBUTE_INTEGER, /* by Fortran's MPI_ATTR_PUT: C reads a pointer to an int */
    ATTRIBUTE_ADDRESS, /* by Fortran's MPI_xxx_SET_ATTR: C reads a pointer to an MPI_Aint */
};

struct attribute_value {
    enum attribute_form form;
    union {
        void *pointer;
        int integer;
        MPI_Aint address;
    };
};

/* What C reads. It may point into `value`. */
void *attribute_value_for_c(struct attribute_value *value);
/* What Fortran reads; MPI_ATTR_GET truncates it. */
MPI_Aint attribute_value_for_fortran(const struct attribute_value *value);
