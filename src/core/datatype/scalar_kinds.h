/* What the values of a basic datatype are: to the machine (a scalar), and to the standard, whose groups of
 * types say which reduction operations apply. */
#pragma once

#include <float.h>

#if LDBL_MANT_DIG == 113
typedef long double float128;
#else
typedef __float128 float128;
#endif

enum scalar {
    SCALAR_INT8,
    SCALAR_INT16,
    SCALAR_INT32,
    SCALAR_INT64,
    SCALAR_INT128,
    SCALAR_UINT8,
    SCALAR_UINT16,
    SCALAR_UINT32,
    SCALAR_UINT64,
    SCALAR_HALF,
    SCALAR_FLOAT,
    SCALAR_DOUBLE,
    SCALAR_LONG_DOUBLE,
    SCALAR_FLOAT128,
    SCALARS,
    SCALAR_INTEGERS = SCALAR_HALF,
};

enum type_group {
    TYPE_GROUP_OPAQUE,
    TYPE_GROUP_BYTE,
    TYPE_GROUP_INTEGER,
    TYPE_GROUP_LOGICAL,
    TYPE_GROUP_REAL,
    TYPE_GROUP_COMPLEX, /* two scalars */
    TYPE_GROUP_PAIR,
};
