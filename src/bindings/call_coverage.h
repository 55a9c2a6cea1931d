/* The record of which MPI functions were ever called, by which CI finds those that no test calls. It exists
 * only in a build with CMake's EXEUNT_CALL_RECORD. The file has one byte for each function, in the order of
 * enum call. Every process maps it, so a call counts even if its process is killed. Any thread may call. */
#pragma once

#include "base/mpi_function_list.h"

#ifdef CALL_RECORD
void call_record_mark(enum call call);
#else
static inline void call_record_mark(UNUSED enum call call)
{
}
#endif
