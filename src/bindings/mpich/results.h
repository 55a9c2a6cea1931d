/* Converts, in place, the results of native functions whose meaning the API table cannot state. Any thread
 * may call. */
#pragma once

#include <mpi.h>

/* `value` is really a void **. Some predefined attributes hold named constants. */
void results_convert_attribute(int native_key, void *value);

/* The integers of MPI_Type_get_contents. Those of an array's constructor hold named constants. */
void results_convert_contents(MPI_Datatype datatype, int *integers);

/* The address of a buffer that was detached, which may be MPI_BUFFER_AUTOMATIC. */
void results_convert_detached(void *address);

/* The codes of a spawn that has failed. Only the root knows how many there are, and `count` is 0 elsewhere.
 */
void results_convert_codes(int *codes, MPI_Count count);

/* For a string to which MPICH's ABI gives less room. One that does not fit is cut if the function has a
 * `length` to return, which may be NULL. Otherwise the result is a native error, which has been raised. */
int results_copy_string(const char *function, char *string, size_t room, const char *native, int *length);
