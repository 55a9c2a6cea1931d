#include "core/datatype/constructors.h"

#include "core/datatype/constructor_args.h"
#include "core/datatype/signature.h"
#include "core/datatype/typemap.h"
#include "core/runtime/error_detail.h"

static struct typemap block_of(struct builder *builder, const struct datatype *datatype, MPI_Count length)
{
    return typemap_repeat(builder, typemap_of(datatype), length, datatype->extent);
}

static MPI_Count in_bytes(struct builder *builder, enum spacing spacing, MPI_Count distance,
                          const struct datatype *datatype)
{
    return spacing == IN_BYTES ? distance : builder_multiply(builder, distance, datatype->extent);
}

static enum contents_array array_of_distances(bool large, enum spacing spacing)
{
    return contents_array_for(large, spacing == IN_BYTES ? CONTENTS_ADDRESSES : CONTENTS_INTEGERS);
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
    struct constructor_arg argument = ARG_NUMBER(contents_array_for(large, CONTENTS_INTEGERS), count);
    struct builder builder = builder_start_from(MPI_COMBINER_CONTIGUOUS, &argument, 1, oldtype);
    return typemap_finish_datatype(&builder, block_of(&builder, oldtype, count), newtype);
}

int datatype_vector(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                    MPI_Count stride, struct datatype *oldtype, struct datatype **newtype)
{
    enum contents_array counts = contents_array_for(large, CONTENTS_INTEGERS);
    struct constructor_arg arguments[] = {ARG_NUMBER(counts, count), ARG_NUMBER(counts, blocklength),
                                          ARG_NUMBER(array_of_distances(large, spacing), stride)};
    struct builder builder =
        builder_start_from(spacing == IN_BYTES ? MPI_COMBINER_HVECTOR : MPI_COMBINER_VECTOR, arguments,
                           array_length(arguments), oldtype);
    struct typemap block = block_of(&builder, oldtype, count ? blocklength : 0);
    MPI_Count step = count > 1 ? in_bytes(&builder, spacing, stride, oldtype) : 0;
    return typemap_finish_datatype(&builder, typemap_repeat(&builder, block, count, step), newtype);
}

static struct typemap join_blocks(struct builder *builder, const struct datatype *oldtype,
                                  const struct indexed_blocks *blocks)
{
    struct typemap block = {0};
    if (typemap_of_runs(builder, oldtype, blocks, &block))
        return block;
    struct typemap_list list = {0};
    for (MPI_Count i = 0, block_length = 0; i < blocks->count && !builder->error; i++) {
        MPI_Count length = indexed_blocks_length(blocks, i);
        if (!length)
            continue;
        /* Equal blocks share their dataloop, by which they are found to be regular. */
        if (length != block_length)
            block = block_of(builder, oldtype, length);
        block_length = length;
        MPI_Count displacement = builder_multiply(builder, counts_at(blocks->displacements, i), blocks->unit);
        typemap_list_append(builder, &list, typemap_shift(builder, block, displacement));
    }
    return typemap_list_finish(builder, &list);
}

int datatype_indexed(bool large, enum spacing spacing, MPI_Count count, struct counts blocklengths,
                     struct counts displacements, struct datatype *oldtype, struct datatype **newtype)
{
    int error = check_blocklengths(count, blocklengths);
    if (error)
        return error;
    enum contents_array counts = contents_array_for(large, CONTENTS_INTEGERS);
    struct constructor_arg arguments[] = {
        ARG_NUMBER(counts, count), arg_values(counts, count, blocklengths),
        arg_values(array_of_distances(large, spacing), count, displacements)};
    struct builder builder =
        builder_start_from(spacing == IN_BYTES ? MPI_COMBINER_HINDEXED : MPI_COMBINER_INDEXED, arguments,
                           array_length(arguments), oldtype);
    struct indexed_blocks blocks = {.count = count,
                                    .lengths = blocklengths,
                                    .displacements = displacements,
                                    .unit = spacing == IN_BYTES ? 1 : oldtype->extent};
    return typemap_finish_datatype(&builder, join_blocks(&builder, oldtype, &blocks), newtype);
}

int datatype_indexed_block(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                           struct counts displacements, struct datatype *oldtype, struct datatype **newtype)
{
    enum contents_array counts = contents_array_for(large, CONTENTS_INTEGERS);
    struct constructor_arg arguments[] = {
        ARG_NUMBER(counts, count), ARG_NUMBER(counts, blocklength),
        arg_values(array_of_distances(large, spacing), count, displacements)};
    int combiner = spacing == IN_BYTES ? MPI_COMBINER_HINDEXED_BLOCK : MPI_COMBINER_INDEXED_BLOCK;
    struct builder builder = builder_start_from(combiner, arguments, array_length(arguments), oldtype);
    struct indexed_blocks blocks = {.count = count,
                                    .common_length = blocklength,
                                    .displacements = displacements,
                                    .unit = spacing == IN_BYTES ? 1 : oldtype->extent};
    return typemap_finish_datatype(&builder, join_blocks(&builder, oldtype, &blocks), newtype);
}

int datatype_struct(bool large, MPI_Count count, struct counts blocklengths, struct counts displacements,
                    const MPI_Datatype types[], struct datatype **newtype)
{
    int error = check_blocklengths(count, blocklengths);
    if (error)
        return error;
    enum contents_array counts = contents_array_for(large, CONTENTS_INTEGERS);
    struct constructor_arg arguments[] = {
        ARG_NUMBER(counts, count), arg_values(counts, count, blocklengths),
        arg_values(array_of_distances(large, IN_BYTES), count, displacements)};
    struct builder builder = builder_start();
    args_record(&builder, MPI_COMBINER_STRUCT, arguments, array_length(arguments), count);
    struct signature *signature = signature_start(&builder, count);
    struct typemap_list members = {0};
    for (MPI_Count i = 0; i < count && !builder.error; i++) {
        struct datatype *member = object_from_handle(types[i], OBJECT_DATATYPE);
        args_add_oldtype(&builder, member);
        signature_append(&builder, signature, member, counts_at(blocklengths, i));
        struct typemap block = block_of(&builder, member, counts_at(blocklengths, i));
        if (counts_at(blocklengths, i))
            typemap_list_append(&builder, &members,
                                typemap_shift(&builder, block, counts_at(displacements, i)));
    }
    return typemap_finish_datatype(&builder, typemap_list_finish(&builder, &members), newtype);
}

int datatype_resized(bool large, struct datatype *oldtype, MPI_Count lower_bound, MPI_Count extent,
                     struct datatype **newtype)
{
    enum contents_array array = array_of_distances(large, IN_BYTES);
    struct constructor_arg arguments[] = {ARG_NUMBER(array, lower_bound), ARG_NUMBER(array, extent)};
    struct builder builder =
        builder_start_from(MPI_COMBINER_RESIZED, arguments, array_length(arguments), oldtype);
    return typemap_finish_datatype(
        &builder, typemap_resize(&builder, typemap_of(oldtype), lower_bound, extent), newtype);
}

int datatype_dup(struct datatype *oldtype, struct datatype **newtype)
{
    struct builder builder = builder_start_from(MPI_COMBINER_DUP, NULL, 0, oldtype);
    struct datatype *duplicate = NULL;
    int error = typemap_finish_datatype(&builder, typemap_of(oldtype), &duplicate);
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
