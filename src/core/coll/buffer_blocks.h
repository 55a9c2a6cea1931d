/* A user's buffer that has one block for each rank or neighbor. A view borrows all that it points to. */
#pragma once

#include "core/coll/schedule.h"
#include "core/runtime/count_array.h"

struct blocks_view {
    const void *address;
    MPI_Count count; /* of each block, unless there are counts */
    struct datatype *datatype;
    struct counts counts, displacements;
    const MPI_Datatype *datatypes; /* one for each block; displacements are then in bytes */
    bool varied;                   /* counts and displacements apply */
    bool repeated;                 /* every block is the first */
};

static inline struct blocks_view blocks_even(const void *address, MPI_Count count, struct datatype *datatype)
{
    return (struct blocks_view){.address = address, .count = count, .datatype = datatype};
}

static inline struct blocks_view blocks_repeated(struct buffer buffer)
{
    return (struct blocks_view){
        .address = buffer.address, .count = buffer.count, .datatype = buffer.datatype, .repeated = true};
}

static inline struct blocks_view blocks_varied(const void *address, struct counts counts,
                                               struct counts displacements, struct datatype *datatype,
                                               const MPI_Datatype *datatypes)
{
    return (struct blocks_view){.address = address,
                                .datatype = datatype,
                                .counts = counts,
                                .displacements = displacements,
                                .datatypes = datatypes,
                                .varied = true};
}

static inline struct blocks_view blocks_of_bytes(const void *address, const MPI_Count *bytes,
                                                 const MPI_Count *offsets)
{
    return blocks_varied(address, (struct counts){.values = bytes, .wide = true},
                         (struct counts){.values = offsets, .wide = true}, datatype_predefined(MPI_BYTE),
                         NULL);
}

static inline struct buffer block_at(const struct blocks_view *blocks, int index)
{
    struct buffer whole = {(void *)blocks->address, blocks->count, blocks->datatype};
    if (!blocks->varied)
        return blocks->repeated ? whole : buffer_slice(whole, index * whole.count, (index + 1) * whole.count);
    MPI_Count first = counts_at(blocks->displacements, index);
    MPI_Count count = counts_at(blocks->counts, index);
    if (!blocks->datatypes)
        return buffer_slice(whole, first, first + count);
    /* The datatype of an empty block may be null. */
    return (struct buffer){(void *)((uintptr_t)whole.address + (uintptr_t)first), count,
                           count ? object_from_handle(blocks->datatypes[index], OBJECT_DATATYPE)
                                 : datatype_predefined(MPI_BYTE)};
}

/* Copy the blocks that `order` names to or from bytes in which they follow each other. */
void blocks_pack(struct schedule *schedule, const struct blocks_view *blocks, const int *order, int count,
                 struct buffer packed);
void blocks_unpack(struct schedule *schedule, struct buffer packed, const struct blocks_view *blocks,
                   const int *order, int count);
