/* Gives a datatype's recipe back to the user. */
#include "core/datatype/recipe.h"
#include "core/datatype/standard.h"
#include "core/runtime/error_detail.h"

static int refuse_large_counts(const struct recipe *recipe)
{
    if (recipe && recipe->lengths[RECIPE_LARGE_COUNTS])
        return error_detail(MPI_ERR_TYPE,
                            "datatype was made by a large-count constructor, so it needs the _c form");
    return MPI_SUCCESS;
}

int datatype_get_envelope(const struct datatype *datatype, MPI_Count *integers, MPI_Count *addresses,
                          MPI_Count *large_counts, MPI_Count *datatypes, int *combiner)
{
    static const struct recipe named = {.combiner = MPI_COMBINER_NAMED};
    const struct recipe *recipe = datatype->recipe ? datatype->recipe : &named;
    int error = large_counts ? MPI_SUCCESS : refuse_large_counts(recipe);
    if (error)
        return error;
    *integers = recipe->lengths[RECIPE_INTEGERS];
    *addresses = recipe->lengths[RECIPE_ADDRESSES];
    if (large_counts)
        *large_counts = recipe->lengths[RECIPE_LARGE_COUNTS];
    *datatypes = recipe->datatype_count;
    *combiner = recipe->combiner;
    return MPI_SUCCESS;
}

static int check_room(const char *name, long long room, long long needed)
{
    return room < needed
               ? error_detail(MPI_ERR_ARG, "%s is %lld, but the datatype has %lld", name, room, needed)
               : MPI_SUCCESS;
}

int datatype_get_large_contents(const struct datatype *datatype, MPI_Count max_integers,
                                MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
                                int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
                                MPI_Datatype datatypes[])
{
    const struct recipe *recipe = datatype->recipe;
    if (!recipe)
        return error_detail(MPI_ERR_TYPE, "datatype is %s, which is predefined and has no contents",
                            datatype_describe(datatype));
    if (check_room("max_integers", max_integers, recipe->lengths[RECIPE_INTEGERS]) ||
        check_room("max_addresses", max_addresses, recipe->lengths[RECIPE_ADDRESSES]) ||
        check_room("max_large_counts", max_large_counts, recipe->lengths[RECIPE_LARGE_COUNTS]) ||
        check_room("max_datatypes", max_datatypes, recipe->datatype_count))
        return MPI_ERR_ARG;
    for (MPI_Count i = 0; i < recipe->lengths[RECIPE_INTEGERS]; i++)
        integers[i] = (int)recipe->numbers[RECIPE_INTEGERS][i];
    for (MPI_Count i = 0; i < recipe->lengths[RECIPE_ADDRESSES]; i++)
        addresses[i] = recipe->numbers[RECIPE_ADDRESSES][i];
    for (MPI_Count i = 0; i < recipe->lengths[RECIPE_LARGE_COUNTS]; i++)
        large_counts[i] = recipe->numbers[RECIPE_LARGE_COUNTS][i];
    for (MPI_Count i = 0; i < recipe->datatype_count; i++) {
        datatype_retain_for_user(recipe->datatypes[i]);
        datatypes[i] = object_handle(&recipe->datatypes[i]->object);
    }
    return MPI_SUCCESS;
}

int datatype_get_contents(const struct datatype *datatype, MPI_Count max_integers, MPI_Count max_addresses,
                          MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                          MPI_Datatype datatypes[])
{
    MPI_Count none[1];
    int error = refuse_large_counts(datatype->recipe);
    return error ? error
                 : datatype_get_large_contents(datatype, max_integers, max_addresses, 0, max_datatypes,
                                               integers, addresses, none, datatypes);
}
