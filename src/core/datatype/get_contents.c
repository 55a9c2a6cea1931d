#include "core/datatype/get_contents.h"

#include "core/datatype/constructor_args.h"
#include "core/runtime/error_detail.h"

static int refuse_large_counts(const struct constructor_args *args)
{
    if (args && args->lengths[CONTENTS_LARGE_COUNTS])
        return error_detail(MPI_ERR_TYPE,
                            "datatype was made by a large-count constructor, so it needs the _c form");
    return MPI_SUCCESS;
}

int datatype_get_envelope(const struct datatype *datatype, MPI_Count *integers, MPI_Count *addresses,
                          MPI_Count *large_counts, MPI_Count *datatypes, int *combiner)
{
    static const struct constructor_args named = {.combiner = MPI_COMBINER_NAMED};
    const struct constructor_args *args = datatype->args ? datatype->args : &named;
    int error = large_counts ? MPI_SUCCESS : refuse_large_counts(args);
    if (error)
        return error;
    *integers = args->lengths[CONTENTS_INTEGERS];
    *addresses = args->lengths[CONTENTS_ADDRESSES];
    if (large_counts)
        *large_counts = args->lengths[CONTENTS_LARGE_COUNTS];
    *datatypes = args->datatype_count;
    *combiner = args->combiner;
    return MPI_SUCCESS;
}

static int check_room(const char *name, long long room, long long needed)
{
    if (room < needed)
        return error_detail(MPI_ERR_ARG, "%s is %lld, but the datatype has %lld", name, room, needed);
    return MPI_SUCCESS;
}

int datatype_get_large_contents(const struct datatype *datatype, MPI_Count max_integers,
                                MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
                                int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
                                MPI_Datatype datatypes[])
{
    const struct constructor_args *args = datatype->args;
    if (!args)
        return error_detail(MPI_ERR_TYPE, "datatype is %s, which is predefined and has no contents",
                            datatype_describe(datatype));
    if (check_room("max_integers", max_integers, args->lengths[CONTENTS_INTEGERS]) ||
        check_room("max_addresses", max_addresses, args->lengths[CONTENTS_ADDRESSES]) ||
        check_room("max_large_counts", max_large_counts, args->lengths[CONTENTS_LARGE_COUNTS]) ||
        check_room("max_datatypes", max_datatypes, args->datatype_count))
        return MPI_ERR_ARG;
    for (MPI_Count i = 0; i < args->lengths[CONTENTS_INTEGERS]; i++)
        integers[i] = (int)args->numbers[CONTENTS_INTEGERS][i];
    for (MPI_Count i = 0; i < args->lengths[CONTENTS_ADDRESSES]; i++)
        addresses[i] = args->numbers[CONTENTS_ADDRESSES][i];
    for (MPI_Count i = 0; i < args->lengths[CONTENTS_LARGE_COUNTS]; i++)
        large_counts[i] = args->numbers[CONTENTS_LARGE_COUNTS][i];
    for (MPI_Count i = 0; i < args->datatype_count; i++) {
        datatype_retain_for_user(args->datatypes[i]);
        datatypes[i] = object_handle(&args->datatypes[i]->object);
    }
    return MPI_SUCCESS;
}

int datatype_get_contents(const struct datatype *datatype, MPI_Count max_integers, MPI_Count max_addresses,
                          MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                          MPI_Datatype datatypes[])
{
    MPI_Count none[1];
    int error = refuse_large_counts(datatype->args);
    if (error)
        return error;
    return datatype_get_large_contents(datatype, max_integers, max_addresses, 0, max_datatypes, integers,
                                       addresses, none, datatypes);
}
