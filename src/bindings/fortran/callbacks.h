/* Calls Fortran's callbacks for the C library. Any thread may call. */
#pragma once

#include "bindings/fortran/convert_arguments.h"

typedef void fortran_procedure(void);

extern const struct keyval_invoker callback_keyval_address, callback_keyval_integer;

/* The MPI functions whose callbacks carry their state, with Fortran's procedures and state. */
int callback_grequest_start(fortran_procedure *query, fortran_procedure *release, fortran_procedure *cancel,
                            MPI_Aint *state, MPI_Request *request);
int callback_register_datarep(const char *name, fortran_procedure *read, fortran_procedure *write,
                              fortran_procedure *extent, MPI_Aint state);
int callback_register_datarep_c(const char *name, fortran_procedure *read, fortran_procedure *write,
                                fortran_procedure *extent, MPI_Aint state);
int callback_termination_set_handler(fortran_procedure *handler, MPI_Aint state);
