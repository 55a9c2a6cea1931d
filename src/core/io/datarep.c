#include "core/io/datarep.h"

#include "base/memory.h"
#include "core/datatype/external32.h"
#include "core/datatype/pack.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>

static struct datarep external32 = {.name = "external32", .is_external32 = true};
static struct datarep *representations = &external32;

bool datarep_is_native(const char *name)
{
    return strcasecmp(name, "native") == 0 || strcasecmp(name, "internal") == 0;
}

const struct datarep *datarep_find(const char *name)
{
    const struct datarep *representation = representations;
    while (representation && strcasecmp(representation->name, name) != 0)
        representation = representation->next;
    return representation;
}

int datarep_register(const char *name, void (*read)(void), void (*write)(void),
                     MPI_Datarep_extent_function *extent, void *state, bool wide)
{
    struct datarep representation = {.read = read,
                                     .write = write,
                                     .extent = extent,
                                     .state = state,
                                     .wide = wide,
                                     .next = representations};
    if (!name[0] || strlen(name) >= sizeof representation.name)
        return error_detail(MPI_ERR_ARG, "datarep must have 1 to %d characters", MPI_MAX_DATAREP_STRING - 1);
    if (datarep_is_native(name) || datarep_find(name))
        return error_detail(MPI_ERR_DUP_DATAREP, "datarep is '%s', which is defined already", name);
    snprintf(representation.name, sizeof representation.name, "%s", name);
    representations = memory_copy(&representation, sizeof representation);
    return MPI_SUCCESS;
}

int datarep_file_bytes(const struct file_view *view, const struct datatype *datatype, MPI_Count bytes,
                       MPI_Count *measure)
{
    const struct datarep *representation = view->representation;
    MPI_Aint each = 0;
    *measure = representation && representation->is_external32 && bytes
                   ? datatype_external_bytes(datatype, bytes)
                   : bytes;
    if (!representation || !representation->extent || !bytes)
        return MPI_SUCCESS;
    if (!datatype->basic)
        return error_detail(MPI_ERR_CONVERSION,
                            "a user's representation needs datatypes made of one predefined datatype");
    if (representation->extent(object_handle(&datatype->basic->object), &each, representation->state) !=
            MPI_SUCCESS ||
        each <= 0)
        return error_detail(MPI_ERR_CONVERSION, "the extent function of '%s' has failed",
                            representation->name);
    if (__builtin_mul_overflow(bytes / datatype->basic->size, each, measure))
        return error_detail(MPI_ERR_COUNT, "in '%s' the data are more bytes than MPI_Count holds",
                            representation->name);
    return MPI_SUCCESS;
}

int datarep_convert(const struct file_view *view, bool writes, struct buffer buffer, MPI_Count bytes,
                    void *converted)
{
    const struct datarep *representation = view->representation;
    void (*convert)(void) = NULL;
    if (representation)
        convert = writes ? representation->write : representation->read;
    MPI_Datatype handle = object_handle(&buffer.datatype->object);
    int error = MPI_SUCCESS;
    if (!bytes)
        return MPI_SUCCESS;
    if (convert) {
        MPI_Count count = bytes / buffer.datatype->basic->size;
        struct global_lock_saved_state pause = global_lock_suspend();
        error = representation->wide
                    ? ((MPI_Datarep_conversion_function_c *)convert)(buffer.address, handle, count, converted,
                                                                     0, representation->state)
                    : ((MPI_Datarep_conversion_function *)convert)(buffer.address, handle, (int)count,
                                                                   converted, 0, representation->state);
        global_lock_resume(pause);
    } else if (representation && representation->is_external32) {
        if (writes)
            datatype_pack_external32(buffer.datatype, buffer.address, 0, converted, bytes);
        else
            datatype_unpack_external32(buffer.datatype, buffer.address, 0, converted, bytes);
    } else if (writes) {
        datatype_pack(buffer.datatype, buffer.address, 0, converted, (size_t)bytes);
    } else {
        datatype_unpack(buffer.datatype, buffer.address, 0, converted, (size_t)bytes);
    }
    return error ? error_detail(MPI_ERR_CONVERSION, "a conversion function of '%s' has failed",
                                representation->name)
                 : MPI_SUCCESS;
}
