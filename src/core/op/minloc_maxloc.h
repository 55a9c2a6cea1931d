/* The arithmetic of MPI_MINLOC and MPI_MAXLOC. Any thread may call. */
#pragma once

#include "core/op/apply.h"
#include "core/op/op.h"

/* NULL where the compiler lacks the type. */
op_kernel *kernel_for_pair(enum op_code code, const struct datatype *pair);
