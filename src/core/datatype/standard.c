/* The life of a user's datatype, and the simple questions about it. */
#include "core/datatype/standard.h"

#include "base/memory.h"
#include "core/datatype/signature.h"
#include "core/progress/request.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <string.h>

void datatype_register_attributes(void)
{
    attribute_register_holder(OBJECT_DATATYPE,
                              (struct attribute_holder){.offset = offsetof(struct datatype, attributes)});
}

/* A layout is flattened as it is built, so nothing is left to do. */
int datatype_commit(struct datatype *datatype)
{
    datatype->committed = true;
    return MPI_SUCCESS;
}

int datatype_free(struct datatype *datatype)
{
    if (datatype->permanent)
        return error_detail(MPI_ERR_TYPE, "datatype is %s, which is predefined and cannot be freed",
                            datatype_describe(datatype));
    if (!datatype->handles)
        return error_detail(MPI_ERR_TYPE, "datatype has been freed already");
    int error = datatype->handles == 1 ? attributes_delete_all(datatype) : MPI_SUCCESS;
    if (error)
        return error;
    datatype->handles--;
    datatype_release(datatype);
    return MPI_SUCCESS;
}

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
    datatype->name = datatype->given_name = memcpy(memory_zeroed(length + 1, 1), name, length);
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
    struct signature_place place = signature_seek(datatype->signature, UNIT_BYTES, bytes);
    *count = place.before[UNIT_BYTES] == bytes ? place.before[UNIT_VALUES] : MPI_UNDEFINED;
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
