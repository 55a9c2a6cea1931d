/* Moves data between a user's buffer and its packed form: the bytes of its elements in the order of the type
 * map, with no gaps. Every message travels in that form. Any thread may call. */
#pragma once

#include <mpi.h>
#include <stddef.h>

struct datatype;

/* Each moves the bytes [offset, offset + length) of the packed form of the elements at `buffer`. The range
 * may begin and end anywhere, and finding its start takes at most logarithmic time. */
void datatype_pack(const struct datatype *datatype, const void *buffer, MPI_Count offset, void *packed,
                   size_t length);
void datatype_unpack(const struct datatype *datatype, void *buffer, MPI_Count offset, const void *packed,
                     size_t length);
/* Copies the first `bytes` of one buffer's packed form to another's. */
void datatype_copy(const struct datatype *from_type, const void *from, const struct datatype *to_type,
                   void *to, MPI_Count bytes);
