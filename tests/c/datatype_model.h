/* Random datatypes, each beside a naive model: its type map written out entry by entry, straight from the
 * standard's definitions. Beyond those, an extent covers the extents of its parts. */
#pragma once

#include "base/compiler.h"
#include "core/datatype/accessors.h"
#include "core/datatype/constructors.h"
#include "core/datatype/constructors_array.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include <cmocka.h>

enum { MODEL_PARTS = 12, MODEL_DIMENSIONS = 3, MODEL_ENTRY_LIMIT = 300 };

struct entry {
    MPI_Count displacement;
    int size, external_size;
    MPI_Datatype type;
};

struct model {
    struct datatype *datatype;
    struct entry *entries;
    int count;
    bool marked;
    MPI_Count lower, upper;
    bool has_parts;
    MPI_Count parts_upper; /* the highest upper bound of a part that has data */
};

static uint64_t model_seed;

static inline int draw(int low, int high)
{
    model_seed = model_seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int)((model_seed >> 33) % (uint64_t)(high - low + 1));
}

static inline void model_free(struct model *model)
{
    datatype_release(model->datatype);
    free(model->entries);
}

static inline void model_add_entry(struct model *model, struct entry entry)
{
    if (!(model->count & (model->count - 1)))
        model->entries = reallocarray(model->entries, 2 * model->count + 1, sizeof entry);
    assert_non_null(model->entries);
    model->entries[model->count++] = entry;
}

static inline void model_true_bounds(const struct model *model, MPI_Count *lower, MPI_Count *upper)
{
    *lower = *upper = model->count ? model->entries->displacement : 0;
    for (int i = 0; i < model->count; i++) {
        *lower = MIN(*lower, model->entries[i].displacement);
        *upper = MAX(*upper, model->entries[i].displacement + model->entries[i].size);
    }
}

/* Every type that the model uses is aligned to its size. */
static inline void model_settle(struct model *model)
{
    if (model->marked)
        return;
    model_true_bounds(model, &model->lower, &model->upper);
    if (model->has_parts)
        model->upper = model->parts_upper;
    for (int i = 0; i < model->count; i++)
        while ((model->upper - model->lower) % model->entries[i].size)
            model->upper++;
}

static inline MPI_Count model_extent(const struct model *model)
{
    return model->upper - model->lower;
}

static inline void model_add_block(struct model *model, const struct model *old, int length, MPI_Count at)
{
    for (; length; length--, at += model_extent(old)) {
        for (int i = 0; i < old->count; i++) {
            struct entry entry = old->entries[i];
            entry.displacement += at;
            model_add_entry(model, entry);
        }
        if (old->count) {
            model->parts_upper =
                model->has_parts ? MAX(model->parts_upper, old->upper + at) : old->upper + at;
            model->has_parts = true;
        }
        if (!old->marked)
            continue;
        model->lower = model->marked ? MIN(model->lower, old->lower + at) : old->lower + at;
        model->upper = model->marked ? MAX(model->upper, old->upper + at) : old->upper + at;
        model->marked = true;
    }
}

static inline void model_mark(struct model *model, MPI_Count lower, MPI_Count extent)
{
    model->marked = true;
    model->lower = lower;
    model->upper = lower + extent;
}

static inline struct model model_basic(void)
{
    static const struct entry basics[] = {{0, 1, 1, MPI_CHAR}, {0, 2, 2, MPI_SHORT},
                                          {0, 4, 4, MPI_INT},  {0, 8, 8, MPI_DOUBLE},
                                          {0, 8, 4, MPI_LONG}, {0, 16, 16, MPI_INTEGER16}};
    struct entry entry = basics[draw(0, 5)];
    struct model model = {.datatype = datatype_predefined(entry.type)};
    model_add_entry(&model, entry);
    if (entry.type == MPI_SHORT && draw(0, 1)) {
        model.datatype = datatype_predefined(MPI_SHORT_INT);
        model_add_entry(&model, (struct entry){4, 4, 4, MPI_INT});
    }
    model_settle(&model);
    return model;
}

static inline int model_vector(struct model *model, const struct model *old)
{
    int count = draw(0, 9), length = draw(0, 7) ? draw(1, 3) : draw(0, 20), stride = draw(-3, 6);
    enum spacing spacing = draw(0, 1);
    stride *= spacing == IN_BYTES ? draw(1, 9) : 1;
    for (int i = 0; i < count; i++)
        model_add_block(model, old, length, (spacing == IN_BYTES ? 1 : model_extent(old)) * i * stride);
    return datatype_vector(false, spacing, count, length, stride, old->datatype, &model->datatype);
}

static inline int model_indexed(struct model *model, const struct model *old)
{
    int count = draw(0, MODEL_PARTS), lengths[MODEL_PARTS], places[MODEL_PARTS], length = draw(0, 2);
    bool equal = draw(0, 1), regular = !draw(0, 3);
    enum spacing spacing = draw(0, 1);
    for (int i = 0; i < count; i++) {
        lengths[i] = equal || regular ? length : draw(0, 3);
        places[i] = (regular ? 2 * i : draw(-8, 20)) * (spacing == IN_BYTES ? 6 : 1);
        model_add_block(model, old, lengths[i], places[i] * (spacing == IN_BYTES ? 1 : model_extent(old)));
    }
    struct counts displacements = {places, false};
    if (equal)
        return datatype_indexed_block(false, spacing, count, length, displacements, old->datatype,
                                      &model->datatype);
    return datatype_indexed(false, spacing, count, (struct counts){lengths, false}, displacements,
                            old->datatype, &model->datatype);
}

/* Adds the elements of an array whose every index is selected, in the order of memory. */
static inline void model_select(struct model *model, const struct model *old, int dimensions,
                                const int sizes[], int order, bool selected[][MODEL_PARTS])
{
    int total = 1;
    for (int i = 0; i < dimensions; i++)
        total *= sizes[i];
    for (int element = 0; element < total; element++) {
        bool wanted = true;
        for (int depth = 0, rest = element; depth < dimensions; depth++) {
            int i = order == MPI_ORDER_C ? dimensions - 1 - depth : depth;
            wanted &= selected[i][rest % sizes[i]];
            rest /= sizes[i];
        }
        model_add_block(model, old, wanted, element * model_extent(old));
    }
    model_mark(model, 0, total * model_extent(old));
}

static inline int model_subarray(struct model *model, const struct model *old)
{
    int dimensions = draw(1, MODEL_DIMENSIONS), order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int sizes[MODEL_DIMENSIONS], subsizes[MODEL_DIMENSIONS], starts[MODEL_DIMENSIONS];
    bool selected[MODEL_DIMENSIONS][MODEL_PARTS] = {0};
    for (int i = 0; i < dimensions; i++) {
        sizes[i] = draw(1, 5);
        subsizes[i] = draw(draw(0, 9) > 0, sizes[i]);
        starts[i] = draw(0, sizes[i] - subsizes[i]);
        for (int j = 0; j < subsizes[i]; j++)
            selected[i][starts[i] + j] = true;
    }
    model_select(model, old, dimensions, sizes, order, selected);
    return datatype_subarray(false, dimensions, (struct counts){sizes, false},
                             (struct counts){subsizes, false}, (struct counts){starts, false}, order,
                             old->datatype, &model->datatype);
}

static inline int model_darray(struct model *model, const struct model *old)
{
    int dimensions = draw(1, 2), order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, size = 1, rank = 0;
    int sizes[2], kinds[2], arguments[2], processes[2];
    bool selected[2][MODEL_PARTS] = {0};
    for (int i = 0; i < dimensions; i++) {
        sizes[i] = draw(1, MODEL_PARTS);
        kinds[i] = draw(MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC);
        processes[i] = kinds[i] == MPI_DISTRIBUTE_NONE ? 1 : draw(1, 3);
        int block = kinds[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : howmany(sizes[i], processes[i]);
        arguments[i] = draw(0, 1) ? MPI_DISTRIBUTE_DFLT_DARG : (block += draw(0, 3));
        int coordinate = draw(0, processes[i] - 1);
        rank = rank * processes[i] + coordinate;
        size *= processes[i];
        for (int j = 0; j < sizes[i]; j++)
            selected[i][j] = j / block % processes[i] == coordinate;
    }
    model_select(model, old, dimensions, sizes, order, selected);
    return datatype_darray(false, size, rank, dimensions, (struct counts){sizes, false}, kinds, arguments,
                           processes, order, old->datatype, &model->datatype);
}

static inline struct model model_random(int depth);

static inline int model_struct(struct model *model, const struct model *old, int depth)
{
    int count = draw(0, 4), lengths[4];
    MPI_Count places[4];
    MPI_Datatype types[4];
    struct model other = model_random(depth - 1);
    for (int i = 0; i < count; i++) {
        const struct model *member = draw(0, 1) ? old : &other;
        lengths[i] = draw(0, 3);
        places[i] = i && draw(0, 1) ? places[i - 1] + (MPI_Count)4 * lengths[i - 1] : draw(-40, 200);
        types[i] = object_handle(&member->datatype->object);
        model_add_block(model, member, lengths[i], places[i]);
    }
    int error = datatype_struct(false, count, (struct counts){lengths, false}, (struct counts){places, true},
                                types, &model->datatype);
    model_free(&other);
    return error;
}

static inline int model_derive(struct model *model, const struct model *old, int depth)
{
    int count = draw(0, 5);
    switch (draw(0, 10)) {
    case 0:
        model_add_block(model, old, count, 0);
        return datatype_contiguous(false, count, old->datatype, &model->datatype);
    case 1:
        model_add_block(model, old, 1, 0);
        return datatype_dup(old->datatype, &model->datatype);
    case 2:
        model_add_block(model, old, 1, 0);
        model_mark(model, count - 2, draw(0, 1) ? model_extent(old) * count : draw(-16, 64));
        return datatype_resized(false, old->datatype, model->lower, model_extent(model), &model->datatype);
    case 3:
        return model_subarray(model, old);
    case 4:
        return model_darray(model, old);
    case 5:
    case 6:
        return model_vector(model, old);
    case 7:
    case 8:
        return model_indexed(model, old);
    default:
        return model_struct(model, old, depth);
    }
}

static inline struct model model_random(int depth)
{
    if (depth <= 0)
        return model_basic();
    struct model old = model_random(depth - 1), model = {0};
    if (old.count > MODEL_ENTRY_LIMIT || llabs(model_extent(&old)) > 4096)
        return old;
    assert_int_equal(model_derive(&model, &old, depth), MPI_SUCCESS);
    model_free(&old);
    model_settle(&model);
    return model;
}
