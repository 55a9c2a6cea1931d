#include "core/datatype/datatype.h"

#include "core/datatype/constructor_args.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

static void free_datatype(struct datatype *datatype)
{
    struct datatype_allocation *allocation = NULL;
    struct datatype_allocation *next = NULL;
    LL_FOREACH_SAFE (datatype->allocations, allocation, next)
        free(allocation);
    free(datatype->given_name);
    attributes_discard(&datatype->attributes);
    object_destroy(&datatype->object);
    free(datatype);
}

/* Freeing a datatype may free those that it was made from. This works through a list rather than by
 * recursion, because a program may derive one from another a million times over. */
void datatype_destroy(struct datatype *datatype)
{
    assert(!datatype->permanent);
    datatype->next = NULL;
    struct datatype *unreferenced = datatype;
    while (unreferenced) {
        datatype = unreferenced;
        unreferenced = unreferenced->next;
        for (MPI_Count i = 0; datatype->args && i < datatype->args->datatype_count; i++) {
            struct datatype *oldtype = datatype->args->datatypes[i];
            if (!oldtype->permanent && --oldtype->object.references == 0)
                LL_PREPEND(unreferenced, oldtype);
        }
        free_datatype(datatype);
    }
}

const char *datatype_describe(const struct datatype *datatype)
{
    if (*datatype->name)
        return datatype->name;
    return datatype->permanent ? "an unnamed predefined datatype" : "a derived datatype";
}

/* A dataloop is flattened as it is built, so nothing is left to do. */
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

void datatype_register_attributes(void)
{
    attribute_register_holder(OBJECT_DATATYPE,
                              (struct attribute_holder){.offset = offsetof(struct datatype, attributes)});
}
