/* How GNU Fortran passes an array of assumed rank. The compiler fixes this layout. */
#pragma once

#include <stddef.h>

struct array_descriptor {
    char *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct array_dimension {
        ptrdiff_t stride, lower, upper; /* the stride is in elements */
    } dimensions[];
};
