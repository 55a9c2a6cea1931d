/* What the Fortran library needs of this one beyond the standard. It is no public interface, and the two
 * libraries must be of one release. Any thread may call, without the global lock. Handles are C's, and
 * valid.
 */
#pragma once

#include "core/attribute/attribute.h"
#include "core/attribute/keyval.h"
#include "core/error/errhandler.h"
#include "core/op/op.h"

#pragma GCC visibility push(default)

/* As MPI_Comm_toint and MPI_Comm_fromint, for any kind, and unseen by fault injection. */
int MPIX_Private_to_integer(const void *handle);
void *MPIX_Private_from_integer(int integer);

/* Make an object that was just created call the user's functions by another convention. */
void MPIX_Private_adapt_op(MPI_Op op, op_invoker *invoker);
void MPIX_Private_adapt_errhandler(MPI_Errhandler errhandler, errhandler_invoker *invoker);
void MPIX_Private_adapt_keyval(enum object_kind kind, int key, const struct keyval_invoker *invoker);

/* Both concern an attribute that was just set or found from Fortran. The first replaces C's pointer by
 * Fortran's integer, and the second reads the value as Fortran does. */
void MPIX_Private_reform_attribute(enum object_kind kind, void *handle, int key,
                                   struct attribute_value value);
MPI_Aint MPIX_Private_read_attribute(enum object_kind kind, void *handle, int key);

#pragma GCC visibility pop
