/* The predefined datatypes that are chosen by their properties: a Fortran kind, a size, or a value and an
 * index. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

/* These give predefined datatypes: the same one for the same arguments. */
int datatype_f90_integer(int range, struct datatype **datatype);
int datatype_f90_real(int precision, int range, struct datatype **datatype);
int datatype_f90_complex(int precision, int range, struct datatype **datatype);
int datatype_match_size(int typeclass, int size, struct datatype **datatype);
/* NULL if the two make no pair. */
int datatype_get_value_index(struct datatype *value, struct datatype *index, struct datatype **pair);
