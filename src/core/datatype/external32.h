/* The portable data representation "external32". Any thread may call. */
#pragma once

#include <mpi.h>

struct datatype;

/* The size in external32 of the values that lie wholly within the first `bytes` of the packed form. */
MPI_Count datatype_external_bytes(const struct datatype *datatype, MPI_Count bytes);
/* The reverse. Going there and back rounds an offset down to the start of a value. */
MPI_Count datatype_native_bytes(const struct datatype *datatype, MPI_Count external_bytes);
/* Like datatype_pack and datatype_unpack, with `external` in external32. The range is still one of the native
 * packed form, and must not split a value. */
void datatype_pack_external32(const struct datatype *datatype, const void *buffer, MPI_Count offset,
                              void *external, MPI_Count length);
void datatype_unpack_external32(const struct datatype *datatype, void *buffer, MPI_Count offset,
                                const void *external, MPI_Count length);
