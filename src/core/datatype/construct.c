#include "core/datatype/construct.h"

#include "core/datatype/recipe.h"
#include "core/datatype/signature.h"
#include "core/runtime/error_detail.h"

static struct shape block_of(struct builder *builder, const struct datatype *datatype, MPI_Count length)
{
    return shape_repeat(builder, shape_of(datatype), length, datatype->extent);
}

static MPI_Count in_bytes(struct builder *builder, enum spacing spacing, MPI_Count distance,
                          const struct datatype *datatype)
{
    return spacing == IN_BYTES ? distance : builder_multiply(builder, distance, datatype->extent);
}

static enum recipe_array array_of_distances(bool large, enum spacing spacing)
{
    return recipe_array_for(large, spacing == IN_BYTES ? RECIPE_ADDRESSES : RECIPE_INTEGERS);
}

static int check_blocklengths(MPI_Count count, struct counts blocklengths)
{
    for (MPI_Count i = 0; i < count; i++)
        if (counts_at(blocklengths, i) < 0)
            return error_detail(MPI_ERR_ARG, "array_of_blocklengths[%lld] is %lld, but must not be negative",
                                (long long)i, (long long)counts_at(blocklengths, i));
    return MPI_SUCCESS;
}

int datatype_contiguous(bool large, MPI_Count count, struct datatype *oldtype, struct datatype **newtype)
{
    struct recipe_argument argument = RECIPE_NUMBER(recipe_array_for(large, RECIPE_INTEGERS), count);
    struct builder builder = recipe_derive(MPI_COMBINER_CONTIGUOUS, &argument, 1, oldtype);
    return builder_finish(&builder, block_of(&builder, oldtype, count), newtype);
}

int datatype_vector(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                    MPI_Count stride, struct datatype *oldtype, struct datatype **newtype)
{
    enum recipe_array counts = recipe_array_for(large, RECIPE_INTEGERS);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(counts, count), RECIPE_NUMBER(counts, blocklength),
                                          RECIPE_NUMBER(array_of_distances(large, spacing), stride)};
    struct builder builder = recipe_derive(spacing == IN_BYTES ? MPI_COMBINER_HVECTOR : MPI_COMBINER_VECTOR,
                                           arguments, array_length(arguments), oldtype);
    struct shape block = block_of(&builder, oldtype, count ? blocklength : 0);
    MPI_Count step = count > 1 ? in_bytes(&builder, spacing, stride, oldtype) : 0;
    return builder_finish(&builder, shape_repeat(&builder, block, count, step), newtype);
}

int datatype_indexed(bool large, enum spacing spacing, MPI_Count count, struct counts blocklengths,
                     struct counts displacements, struct datatype *oldtype, struct datatype **newtype)
{
    int error = check_blocklengths(count, blocklengths);
    if (error)
        return error;
    enum recipe_array counts = recipe_array_for(large, RECIPE_INTEGERS);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(counts, count),
                                          {counts, count, blocklengths},
                                          {array_of_distances(large, spacing), count, displacements}};
    struct builder builder = recipe_derive(spacing == IN_BYTES ? MPI_COMBINER_HINDEXED : MPI_COMBINER_INDEXED,
                                           arguments, array_length(arguments), oldtype);
    struct shape_list blocks = {0};
    for (MPI_Count i = 0; i < count && !builder.error; i++) {
        if (!counts_at(blocklengths, i))
            continue;
        struct shape block = block_of(&builder, oldtype, counts_at(blocklengths, i));
        MPI_Count displacement = in_bytes(&builder, spacing, counts_at(displacements, i), oldtype);
        shape_list_append(&builder, &blocks, shape_shift(&builder, block, displacement));
    }
    return builder_finish(&builder, shape_list_finish(&builder, &blocks), newtype);
}

int datatype_indexed_block(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                           struct counts displacements, struct datatype *oldtype, struct datatype **newtype)
{
    enum recipe_array counts = recipe_array_for(large, RECIPE_INTEGERS);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(counts, count),
                                          RECIPE_NUMBER(counts, blocklength),
                                          {array_of_distances(large, spacing), count, displacements}};
    int combiner = spacing == IN_BYTES ? MPI_COMBINER_HINDEXED_BLOCK : MPI_COMBINER_INDEXED_BLOCK;
    struct builder builder = recipe_derive(combiner, arguments, array_length(arguments), oldtype);
    struct shape block = block_of(&builder, oldtype, count ? blocklength : 0);
    struct shape_list blocks = {0};
    for (MPI_Count i = 0; i < count && blocklength && !builder.error; i++) {
        MPI_Count displacement = in_bytes(&builder, spacing, counts_at(displacements, i), oldtype);
        shape_list_append(&builder, &blocks, shape_shift(&builder, block, displacement));
    }
    return builder_finish(&builder, shape_list_finish(&builder, &blocks), newtype);
}

int datatype_struct(bool large, MPI_Count count, struct counts blocklengths, struct counts displacements,
                    const MPI_Datatype types[], struct datatype **newtype)
{
    int error = check_blocklengths(count, blocklengths);
    if (error)
        return error;
    enum recipe_array counts = recipe_array_for(large, RECIPE_INTEGERS);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(counts, count),
                                          {counts, count, blocklengths},
                                          {array_of_distances(large, IN_BYTES), count, displacements}};
    struct builder builder = builder_start();
    recipe_record(&builder, MPI_COMBINER_STRUCT, arguments, array_length(arguments), count);
    struct signature *signature = signature_start(&builder, count);
    struct shape_list members = {0};
    for (MPI_Count i = 0; i < count && !builder.error; i++) {
        struct datatype *member = object_from_handle(types[i], OBJECT_DATATYPE);
        recipe_add_ingredient(&builder, member);
        signature_append(&builder, signature, member, counts_at(blocklengths, i));
        struct shape block = block_of(&builder, member, counts_at(blocklengths, i));
        if (counts_at(blocklengths, i))
            shape_list_append(&builder, &members, shape_shift(&builder, block, counts_at(displacements, i)));
    }
    return builder_finish(&builder, shape_list_finish(&builder, &members), newtype);
}

int datatype_resized(bool large, struct datatype *oldtype, MPI_Count lower_bound, MPI_Count extent,
                     struct datatype **newtype)
{
    enum recipe_array array = array_of_distances(large, IN_BYTES);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(array, lower_bound), RECIPE_NUMBER(array, extent)};
    struct builder builder = recipe_derive(MPI_COMBINER_RESIZED, arguments, array_length(arguments), oldtype);
    return builder_finish(&builder, shape_resize(&builder, shape_of(oldtype), lower_bound, extent), newtype);
}

int datatype_dup(struct datatype *oldtype, struct datatype **newtype)
{
    struct builder builder = recipe_derive(MPI_COMBINER_DUP, NULL, 0, oldtype);
    struct datatype *duplicate = NULL;
    int error = builder_finish(&builder, shape_of(oldtype), &duplicate);
    if (error)
        return error;
    duplicate->committed = oldtype->committed;
    error = attributes_copy(oldtype, duplicate);
    if (error)
        datatype_release(duplicate);
    else
        *newtype = duplicate;
    return error;
}
