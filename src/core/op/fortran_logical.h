/* Logical reductions for a Fortran compiler whose .TRUE. is -1, as Intel's and NVIDIA's is. That of GNU
 * Fortran is 1, like C's. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"
#include "core/op/apply.h"
#include "core/op/op.h"

/* 1 or -1. */
extern int fortran_logical_true;

/* NULL where the kernel of an integer serves. */
op_kernel *fortran_logical_kernel(enum op_code code, const struct datatype *basic);
