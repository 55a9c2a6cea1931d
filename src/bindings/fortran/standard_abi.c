#include "bindings/fortran/standard_abi.h"

typedef void fortran_reduce(void *in, void *inout, void *count, int *datatype);
typedef void fortran_handle_error(int *handle, int *code);

static void reduce(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((fortran_reduce *)function)(in, inout, &(int){(int)count}, &(int){handle_for_fortran(datatype)});
}

static void reduce_large(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((fortran_reduce *)function)(in, inout, &count, &(int){handle_for_fortran(datatype)});
}

static void handle_error(errhandler_function *function, void *handle, int *code)
{
    ((fortran_handle_error *)function)(&(int){handle_for_fortran(handle)}, code);
}

void abi_adapt_op(MPI_Op op, bool is_large)
{
    MPIX_Private_adapt_op(op, is_large ? reduce_large : reduce);
}

void abi_adapt_errhandler(MPI_Errhandler errhandler)
{
    MPIX_Private_adapt_errhandler(errhandler, handle_error);
}
