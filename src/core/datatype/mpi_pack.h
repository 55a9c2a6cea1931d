/* MPI_Pack, MPI_Unpack, MPI_Pack_size and their forms for external32. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

int pack_native(const void *buffer, MPI_Count count, const struct datatype *datatype, void *packed,
                MPI_Count room, MPI_Count *position);
int unpack_native(const void *packed, MPI_Count room, MPI_Count *position, void *buffer, MPI_Count count,
                  const struct datatype *datatype);
int pack_size(MPI_Count count, const struct datatype *datatype, MPI_Count *size);
int pack_external(const char *representation, const void *buffer, MPI_Count count,
                  const struct datatype *datatype, void *packed, MPI_Count room, MPI_Count *position);
int unpack_external(const char *representation, const void *packed, MPI_Count room, MPI_Count *position,
                    void *buffer, MPI_Count count, const struct datatype *datatype);
int pack_external_size(const char *representation, MPI_Count count, const struct datatype *datatype,
                       MPI_Count *size);
