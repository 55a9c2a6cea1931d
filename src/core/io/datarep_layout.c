#include "core/io/datarep_layout.h"

#include "core/datatype/accessors.h"
#include "core/datatype/constructors.h"
#include "core/datatype/constructors_array.h"
#include "core/datatype/get_contents.h"
#include "core/io/datarep.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>

enum { MAX_NESTING = 1000 }; /* bounds the recursion */

/* What MPI_Type_get_contents_c gives, and how far it has been read. */
struct constructor_arguments {
    int combiner;
    bool is_large;
    int *integers;
    MPI_Aint *addresses;
    MPI_Count *large_counts;
    MPI_Datatype *datatypes;
    MPI_Count datatype_count, next_integer, next_address, next_large_count;
};

static const int *take_integers(struct constructor_arguments *contents, MPI_Count count)
{
    contents->next_integer += count;
    return contents->integers + contents->next_integer - count;
}

/* Counts, or distances in the given unit. */
static struct counts take_array(struct constructor_arguments *contents, enum spacing spacing, MPI_Count count)
{
    if (contents->is_large) {
        contents->next_large_count += count;
        return (struct counts){contents->large_counts + contents->next_large_count - count, true};
    }
    if (spacing == IN_ELEMENTS)
        return (struct counts){take_integers(contents, count), false};
    contents->next_address += count;
    return (struct counts){contents->addresses + contents->next_address - count, true};
}

static MPI_Count take_number(struct constructor_arguments *contents, enum spacing spacing)
{
    return counts_at(take_array(contents, spacing, 1), 0);
}

static int repeat_vector(struct constructor_arguments *contents, enum spacing spacing, struct datatype *old,
                         struct datatype **layout)
{
    MPI_Count count = take_number(contents, IN_ELEMENTS);
    MPI_Count length = take_number(contents, IN_ELEMENTS);
    return datatype_vector(true, spacing, count, length, take_number(contents, spacing), old, layout);
}

static int repeat_indexed(struct constructor_arguments *contents, enum spacing spacing, struct datatype *old,
                          struct datatype **layout)
{
    MPI_Count count = take_number(contents, IN_ELEMENTS);
    struct counts lengths = take_array(contents, IN_ELEMENTS, count);
    struct counts displacements = take_array(contents, spacing, count);
    if (contents->combiner == MPI_COMBINER_STRUCT)
        return datatype_struct(true, count, lengths, displacements, contents->datatypes, layout);
    return datatype_indexed(true, spacing, count, lengths, displacements, old, layout);
}

static int repeat_indexed_block(struct constructor_arguments *contents, enum spacing spacing,
                                struct datatype *old, struct datatype **layout)
{
    MPI_Count count = take_number(contents, IN_ELEMENTS);
    MPI_Count length = take_number(contents, IN_ELEMENTS);
    return datatype_indexed_block(true, spacing, count, length, take_array(contents, spacing, count), old,
                                  layout);
}

static int repeat_subarray(struct constructor_arguments *contents, struct datatype *old,
                           struct datatype **layout)
{
    int dimensions = *take_integers(contents, 1);
    struct counts sizes = take_array(contents, IN_ELEMENTS, dimensions);
    struct counts subsizes = take_array(contents, IN_ELEMENTS, dimensions);
    struct counts starts = take_array(contents, IN_ELEMENTS, dimensions);
    return datatype_subarray(true, dimensions, sizes, subsizes, starts, *take_integers(contents, 1), old,
                             layout);
}

static int repeat_darray(struct constructor_arguments *contents, struct datatype *old,
                         struct datatype **layout)
{
    int size = *take_integers(contents, 1);
    int rank = *take_integers(contents, 1);
    int dimensions = *take_integers(contents, 1);
    struct counts sizes = take_array(contents, IN_ELEMENTS, dimensions);
    const int *distributions = take_integers(contents, dimensions);
    const int *arguments = take_integers(contents, dimensions);
    const int *processes = take_integers(contents, dimensions);
    return datatype_darray(true, size, rank, dimensions, sizes, distributions, arguments, processes,
                           *take_integers(contents, 1), old, layout);
}

static int repeat_resized(struct constructor_arguments *contents, struct datatype *old,
                          struct datatype **layout)
{
    MPI_Count lower_bound = take_number(contents, IN_BYTES);
    return datatype_resized(true, old, lower_bound, take_number(contents, IN_BYTES), layout);
}

/* The contents' datatypes have been replaced by their layouts. */
static int repeat_constructor(struct constructor_arguments *contents, struct datatype **layout)
{
    struct datatype *old =
        contents->datatype_count ? object_from_handle(contents->datatypes[0], OBJECT_DATATYPE) : NULL;
    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
        return datatype_contiguous(true, 1, old, layout);
    case MPI_COMBINER_CONTIGUOUS:
        return datatype_contiguous(true, take_number(contents, IN_ELEMENTS), old, layout);
    case MPI_COMBINER_VECTOR:
        return repeat_vector(contents, IN_ELEMENTS, old, layout);
    case MPI_COMBINER_HVECTOR:
        return repeat_vector(contents, IN_BYTES, old, layout);
    case MPI_COMBINER_INDEXED:
        return repeat_indexed(contents, IN_ELEMENTS, old, layout);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
        return repeat_indexed(contents, IN_BYTES, old, layout);
    case MPI_COMBINER_INDEXED_BLOCK:
        return repeat_indexed_block(contents, IN_ELEMENTS, old, layout);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return repeat_indexed_block(contents, IN_BYTES, old, layout);
    case MPI_COMBINER_SUBARRAY:
        return repeat_subarray(contents, old, layout);
    case MPI_COMBINER_DARRAY:
        return repeat_darray(contents, old, layout);
    case MPI_COMBINER_RESIZED:
        return repeat_resized(contents, old, layout);
    default:
        return error_detail(MPI_ERR_INTERN, "a datatype has the unknown combiner %d", contents->combiner);
    }
}

static void free_contents(struct constructor_arguments *contents)
{
    free(contents->integers);
    free(contents->addresses);
    free(contents->large_counts);
    free((void *)contents->datatypes);
}

/* The datatypes in the contents are borrowed from this one. */
static int read_contents(const struct datatype *datatype, struct constructor_arguments *contents)
{
    MPI_Count integers, addresses, large_counts, datatypes;
    datatype_get_envelope(datatype, &integers, &addresses, &large_counts, &datatypes, &contents->combiner);
    contents->is_large = large_counts != 0;
    contents->integers = calloc((size_t)integers + 1, sizeof(int));
    contents->addresses = calloc((size_t)addresses + 1, sizeof(MPI_Aint));
    contents->large_counts = calloc((size_t)large_counts + 1, sizeof(MPI_Count));
    contents->datatypes = (MPI_Datatype *)calloc((size_t)datatypes + 1, sizeof(MPI_Datatype));
    if (!contents->integers || !contents->addresses || !contents->large_counts || !contents->datatypes)
        return error_detail(MPI_ERR_NO_MEM, "there is no memory to lay out the datatype in the file");
    int error = datatype_get_large_contents(datatype, integers, addresses, large_counts, datatypes,
                                            contents->integers, contents->addresses, contents->large_counts,
                                            contents->datatypes);
    if (error)
        return error;
    contents->datatype_count = datatypes;
    for (MPI_Count i = 0; i < datatypes; i++) {
        struct datatype *ingredient = object_from_handle(contents->datatypes[i], OBJECT_DATATYPE);
        if (!ingredient->permanent)
            datatype_free(ingredient);
    }
    return MPI_SUCCESS;
}

static int lay_out(const struct file_view *view, const struct datatype *datatype, int depth,
                   struct datatype **layout)
{
    if (datatype->permanent) {
        MPI_Count bytes = 0;
        int error = datarep_file_bytes(view, datatype, datatype->size, &bytes);
        return error ? error : datatype_contiguous(true, bytes, datatype_predefined(MPI_BYTE), layout);
    }
    if (depth == MAX_NESTING)
        return error_detail(MPI_ERR_TYPE,
                            "the datatype nests more than %d constructors, too many for datarep '%s'",
                            MAX_NESTING, view->representation->name);
    struct constructor_arguments contents = {0};
    MPI_Count done = 0;
    int error = read_contents(datatype, &contents);
    while (!error && done < contents.datatype_count) {
        struct datatype *part = NULL;
        error =
            lay_out(view, object_from_handle(contents.datatypes[done], OBJECT_DATATYPE), depth + 1, &part);
        if (!error)
            contents.datatypes[done++] = object_handle(&part->object);
    }
    if (!error)
        error = repeat_constructor(&contents, layout);
    while (done)
        datatype_release(object_from_handle(contents.datatypes[--done], OBJECT_DATATYPE));
    free_contents(&contents);
    return error;
}

int datarep_layout(const struct file_view *view, struct datatype *datatype, struct datatype **layout)
{
    if (view->representation)
        return lay_out(view, datatype, 0, layout);
    datatype_retain(datatype);
    *layout = datatype;
    return MPI_SUCCESS;
}
