/* A type signature in 64 bits, so that two processes can compare theirs. Signatures of equal length that
 * match have matching digests, however their datatypes were built. Call with the global lock held.
 *
 * Basic types are told apart by their representation and not by their name, so MPI_INT matches MPI_INT32_T.
 */
#pragma once

#include "core/datatype/datatype.h"

/* Of no data, and of data that include MPI_BYTE or MPI_PACKED. It matches every digest. */
enum { TYPE_DIGEST_ANY = 0 };

/* Of the first `bytes` of the packed form of any number of elements. */
uint64_t type_digest_of(const struct datatype *datatype, MPI_Count bytes);
bool type_digests_match(uint64_t a, uint64_t b);

/* For messages: "MPI_INT", or "mixed types that begin with MPI_INT". */
struct type_text {
    char text[80];
};
struct type_text type_digest_describe(uint64_t digest);
