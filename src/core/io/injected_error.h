/* The fault `file-error` in the calls of files. Call with the global lock held. */
#pragma once

#include "base/tracepoint.h"
#include "core/io/file.h"

/* The explained error with which the present call is to fail, or MPI_SUCCESS. */
static inline int file_injected_error(const char *path)
{
    int number = trace_file_access();
    return number ? file_explain(number, path) : MPI_SUCCESS;
}
