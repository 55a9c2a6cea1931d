/* Datatypes, as the rest of the library sees them: their measures, and the packed form of a buffer. Datatypes
 * are counted by reference; predefined ones are static. Call from inside the gate. */
#pragma once

#include "core/runtime/object.h"

#include <mpi.h>

struct datatype {
    struct object object;
    bool committed;
    bool dense; /* any number of elements are one run of bytes, which starts at true_lower_bound */
    MPI_Count size, extent, lower_bound, true_lower_bound, true_extent;
    /* The predefined datatype, perhaps a pair, of which all the data consist; NULL if mixed or empty. */
    struct datatype *basic;
};

/* The object behind a predefined handle, such as MPI_BYTE. */
static inline struct datatype *datatype_predefined(MPI_Datatype handle)
{
    return (struct datatype *)object_predefined[(uintptr_t)handle];
}

void datatype_retain(struct datatype *datatype);
void datatype_release(struct datatype *datatype);

/* Each moves the bytes [offset, offset + length) of the packed form of the elements at `buffer`. The range
 * may begin and end anywhere, and finding its start takes at most logarithmic time. */
void datatype_pack(const struct datatype *datatype, const void *buffer, MPI_Count offset, void *packed,
                   size_t length);
void datatype_unpack(const struct datatype *datatype, void *buffer, MPI_Count offset, const void *packed,
                     size_t length);
/* Copies the first `bytes` of one buffer's packed form to another's. */
void datatype_copy(const struct datatype *from_type, const void *from, const struct datatype *to_type,
                   void *to, MPI_Count bytes);
