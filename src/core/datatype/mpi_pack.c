/* What MPI_Pack writes is the packed form itself, with no header. */
#include "core/datatype/mpi_pack.h"

#include "core/datatype/external32.h"
#include "core/datatype/pack.h"
#include "core/runtime/error_detail.h"

#include <string.h>

int pack_size(MPI_Count count, const struct datatype *datatype, MPI_Count *size)
{
    if (__builtin_mul_overflow(count, datatype->size, size))
        return error_detail(MPI_ERR_COUNT, "the count is %lld, which at %lld bytes each overflows MPI_Count",
                            (long long)count, (long long)datatype->size);
    return MPI_SUCCESS;
}

int pack_external_size(const char *representation, MPI_Count count, const struct datatype *datatype,
                       MPI_Count *size)
{
    if (strcmp(representation, "external32") != 0)
        return error_detail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%.64s\", but must be \"external32\"",
                            representation);
    int error = pack_size(count, datatype, size);
    if (!error)
        *size = datatype_external_bytes(datatype, *size);
    return error;
}

/* `side` is the prefix of the arguments' names. */
static int check_room(const char *side, const void *packed, long long room, long long position,
                      long long bytes)
{
    if (position < 0 || position > room)
        return error_detail(MPI_ERR_ARG, "position is %lld, but must be from 0 to %ssize, which is %lld",
                            position, side, room);
    if (bytes > room - position)
        return error_detail(MPI_ERR_TRUNCATE,
                            "%ssize is %lld, but the data take %lld bytes from position %lld", side, room,
                            bytes, position);
    if (bytes && !packed)
        return error_detail(MPI_ERR_BUFFER, "%sbuf is NULL, but is to hold %lld bytes", side, bytes);
    return MPI_SUCCESS;
}

int pack_native(const void *buffer, MPI_Count count, const struct datatype *datatype, void *packed,
                MPI_Count room, MPI_Count *position)
{
    MPI_Count bytes = 0;
    int error = pack_size(count, datatype, &bytes);
    if (!error)
        error = check_room("out", packed, room, *position, bytes);
    if (error || !bytes)
        return error;
    datatype_pack(datatype, buffer, 0, (char *)packed + *position, bytes);
    *position += bytes;
    return MPI_SUCCESS;
}

int unpack_native(const void *packed, MPI_Count room, MPI_Count *position, void *buffer, MPI_Count count,
                  const struct datatype *datatype)
{
    MPI_Count bytes = 0;
    int error = pack_size(count, datatype, &bytes);
    if (!error)
        error = check_room("in", packed, room, *position, bytes);
    if (error || !bytes)
        return error;
    datatype_unpack(datatype, buffer, 0, (const char *)packed + *position, bytes);
    *position += bytes;
    return MPI_SUCCESS;
}

int pack_external(const char *representation, const void *buffer, MPI_Count count,
                  const struct datatype *datatype, void *packed, MPI_Count room, MPI_Count *position)
{
    MPI_Count bytes = 0;
    int error = pack_external_size(representation, count, datatype, &bytes);
    if (!error)
        error = check_room("out", packed, room, *position, bytes);
    if (error || !bytes)
        return error;
    datatype_pack_external32(datatype, buffer, 0, (char *)packed + *position, count * datatype->size);
    *position += bytes;
    return MPI_SUCCESS;
}

int unpack_external(const char *representation, const void *packed, MPI_Count room, MPI_Count *position,
                    void *buffer, MPI_Count count, const struct datatype *datatype)
{
    MPI_Count bytes = 0;
    int error = pack_external_size(representation, count, datatype, &bytes);
    if (!error)
        error = check_room("in", packed, room, *position, bytes);
    if (error || !bytes)
        return error;
    datatype_unpack_external32(datatype, buffer, 0, (const char *)packed + *position, count * datatype->size);
    *position += bytes;
    return MPI_SUCCESS;
}
