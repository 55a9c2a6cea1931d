/* Calls the functions of a program that was built for MPICH's ABI, for the native library. Any thread may
 * call.
 */
#pragma once

#include "bindings/fortran_support.h"

op_invoker user_reduce, user_reduce_large;
errhandler_invoker user_handle_error, user_handle_file_error;
extern const struct keyval_invoker user_keyval_invoker;

/* The native functions whose callbacks carry their state. The callbacks are in truth of MPICH's types. */
int user_grequest_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release,
                        MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *request);
int user_register_datarep(const char *name, MPI_Datarep_conversion_function *read,
                          MPI_Datarep_conversion_function *write, MPI_Datarep_extent_function *extent,
                          void *state);
int user_register_datarep_c(const char *name, MPI_Datarep_conversion_function_c *read,
                            MPI_Datarep_conversion_function_c *write, MPI_Datarep_extent_function *extent,
                            void *state);
