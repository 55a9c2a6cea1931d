#include "core/datatype/accessors.h"

#include "base/memory.h"
#include "core/datatype/signature.h"
#include "core/progress/request.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <string.h>

int datatype_get_size(const struct datatype *datatype, MPI_Count *size)
{
    *size = datatype->size;
    return MPI_SUCCESS;
}

int datatype_get_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent)
{
    *lower_bound = datatype->lower_bound;
    *extent = datatype->extent;
    return MPI_SUCCESS;
}

int datatype_get_upper_bound(const struct datatype *datatype, MPI_Count *upper_bound)
{
    *upper_bound = datatype->lower_bound + datatype->extent;
    return MPI_SUCCESS;
}

int datatype_get_true_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent)
{
    *lower_bound = datatype->true_lower_bound;
    *extent = datatype->true_extent;
    return MPI_SUCCESS;
}

int datatype_set_name(struct datatype *datatype, const char *name)
{
    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ')
        length--;
    free(datatype->given_name);
    datatype->given_name = memory_zeroed(length + 1, 1);
    memcpy(datatype->given_name, name, length);
    datatype->name = datatype->given_name;
    return MPI_SUCCESS;
}

int datatype_get_name(MPI_Datatype handle, char *name, int *length)
{
    const struct datatype *datatype = object_from_handle(handle, OBJECT_DATATYPE);
    const char *text = datatype ? datatype->name : "MPI_DATATYPE_NULL";
    *length = (int)strlen(text);
    memcpy(name, text, *length + 1);
    return MPI_SUCCESS;
}

int datatype_get_elements(const MPI_Status *status, const struct datatype *datatype, MPI_Count *count)
{
    MPI_Count bytes = status_bytes(status);
    if (!datatype->size) {
        *count = bytes ? MPI_UNDEFINED : 0;
        return MPI_SUCCESS;
    }
    struct signature_position found = signature_seek(datatype->signature, UNIT_BYTES, bytes);
    *count = found.before[UNIT_BYTES] == bytes ? found.before[UNIT_VALUES] : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int datatype_set_elements(MPI_Status *status, const struct datatype *datatype, MPI_Count count)
{
    MPI_Count bytes = 0;
    if (datatype->size)
        bytes = signature_seek(datatype->signature, UNIT_VALUES, count).before[UNIT_BYTES];
    if (bytes == INT64_MAX && count != INT64_MAX)
        return error_detail(MPI_ERR_COUNT, "count is %lld, which is more bytes than MPI_Count holds",
                            (long long)count);
    status_set_bytes(status, bytes);
    return MPI_SUCCESS;
}
