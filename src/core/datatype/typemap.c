/* Composes type maps. Bounds are worked out first and checked; every displacement within a dataloop is then
 * the distance between two bytes of data, and cannot overflow. Dataloops are simplified as they are made, so
 * equal patterns get equally fast loops whichever constructors described them. */

#include "core/datatype/typemap.h"

#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <sys/param.h>

/* A part of at most this many runs is spelled out in the list that contains it, since plain runs are faster.
 */
enum { MAX_INLINED_RUNS = 8 };

static const struct typemap empty;

struct typemap typemap_of(const struct datatype *datatype)
{
    MPI_Count true_upper = datatype->true_lower_bound + datatype->true_extent;
    MPI_Count upper = datatype->lower_bound + datatype->extent;
    return (struct typemap){
        .dataloop = datatype->dataloop,
        .size = datatype->size,
        .true_lower = datatype->true_lower_bound,
        .true_upper = true_upper,
        .padded_upper = datatype->marked ? true_upper : upper,
        .lower = datatype->lower_bound,
        .upper = upper,
        .marked = datatype->marked,
        .alignment = datatype->alignment,
    };
}

struct typemap typemap_of_run(MPI_Count size)
{
    return (struct typemap){.dataloop = {.count = 1, .size = size},
                            .size = size,
                            .true_upper = size,
                            .padded_upper = size,
                            .alignment = 1};
}

static bool is_run(const struct dataloop *loop)
{
    return loop->count == 1 && !loop->body;
}

/* One block that holds these parts. */
static struct dataloop enclose(struct builder *builder, const struct dataloop *parts, size_t count)
{
    bool plain = true;
    int depth = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_run(&parts[i]))
            plain = false;
        if (parts[i].body)
            depth = MAX(depth, parts[i].body->depth);
    }
    if (depth == DATALOOP_MAX_DEPTH && !builder->error)
        builder->error =
            error_detail(MPI_ERR_TYPE, "the datatype nests more than %d loops", DATALOOP_MAX_DEPTH);
    struct dataloop_body *body =
        builder_allocate(builder, sizeof *body, count + 1, sizeof(struct dataloop_run));
    struct dataloop *loops = plain ? NULL : builder_allocate(builder, 0, count, sizeof *loops);
    if (!body || (!plain && !loops))
        return empty.dataloop;
    *body = (struct dataloop_body){
        .count = count, .depth = depth + 1, .common_size = parts->count * parts->size, .loops = loops};
    for (size_t i = 0; i < count; i++) {
        struct dataloop part = parts[i];
        part.displacement -= parts->displacement;
        body->runs[i].displacement = part.displacement;
        body->runs[i + 1].start = body->runs[i].start + part.count * part.size;
        if (part.count * part.size != body->common_size)
            body->common_size = 0;
        if (loops)
            loops[i] = part;
    }
    return (struct dataloop){
        .displacement = parts->displacement, .count = 1, .size = body->runs[count].start, .body = body};
}

static struct dataloop repeat_loop(struct builder *builder, struct dataloop loop, MPI_Count count,
                                   MPI_Count stride)
{
    if (count == 1)
        return loop;
    /* Adjacent runs, as in a contiguous datatype, are one longer run. */
    if (is_run(&loop) && stride == loop.size) {
        loop.size *= count;
        return loop;
    }
    /* Where each repetition starts one stride after the last block, the loop only goes on for longer. */
    MPI_Count period = 0;
    if (loop.count > 1 && !__builtin_mul_overflow(loop.count, loop.stride, &period) && period == stride) {
        loop.count *= count;
        return loop;
    }
    if (loop.count > 1)
        loop = enclose(builder, &loop, 1);
    loop.count = count;
    loop.stride = stride;
    return loop;
}

static void move_bounds(struct builder *builder, struct typemap *typemap, MPI_Count lower, MPI_Count upper)
{
    if (typemap->marked) {
        typemap->lower = builder_add(builder, typemap->lower, lower);
        typemap->upper = builder_add(builder, typemap->upper, upper);
    }
    if (typemap->size) {
        typemap->true_lower = builder_add(builder, typemap->true_lower, lower);
        typemap->true_upper = builder_add(builder, typemap->true_upper, upper);
        typemap->padded_upper = builder_add(builder, typemap->padded_upper, upper);
        builder_subtract(builder, typemap->true_upper, typemap->true_lower); /* only to check for overflow */
    }
}

struct typemap typemap_repeat(struct builder *builder, struct typemap typemap, MPI_Count count,
                              MPI_Count stride)
{
    if (!count || (!typemap.size && !typemap.marked))
        return empty;
    MPI_Count last = builder_multiply(builder, count - 1, stride);
    move_bounds(builder, &typemap, MIN(last, 0), MAX(last, 0));
    typemap.size = builder_multiply(builder, typemap.size, count);
    if (typemap.size && !builder->error)
        typemap.dataloop = repeat_loop(builder, typemap.dataloop, count, stride);
    return builder->error ? empty : typemap;
}

struct typemap typemap_shift(struct builder *builder, struct typemap typemap, MPI_Count displacement)
{
    move_bounds(builder, &typemap, displacement, displacement);
    if (builder->error)
        return empty;
    if (typemap.size)
        typemap.dataloop.displacement += displacement;
    return typemap;
}

struct typemap typemap_resize(struct builder *builder, struct typemap typemap, MPI_Count lower_bound,
                              MPI_Count extent)
{
    typemap.marked = MARKED_BOTH;
    typemap.lower = lower_bound;
    typemap.upper = builder_add(builder, lower_bound, extent);
    return builder->error ? empty : typemap;
}

static void push_part(struct builder *builder, struct typemap_list *list, struct dataloop part)
{
    if (list->count) {
        struct dataloop *last = &list->parts[list->count - 1];
        if (is_run(last) && is_run(&part) && last->displacement + last->size == part.displacement) {
            last->size += part.size;
            return;
        }
    }
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + MAX_INLINED_RUNS;
        struct dataloop *parts = reallocarray(list->parts, capacity, sizeof *parts);
        if (!parts) {
            builder->error =
                error_detail(MPI_ERR_NO_MEM, "there is no memory for a datatype of %zu parts", capacity);
            return;
        }
        list->parts = parts;
        list->capacity = capacity;
    }
    list->parts[list->count++] = part;
}

static void push_layout(struct builder *builder, struct typemap_list *list, const struct dataloop *loop)
{
    const struct dataloop_body *body = loop->body;
    size_t runs = body ? body->count : 1;
    if ((body && body->loops) || loop->count * runs > MAX_INLINED_RUNS) {
        push_part(builder, list, *loop);
        return;
    }
    for (MPI_Count block = 0; block < loop->count; block++) {
        for (size_t i = 0; i < runs; i++) {
            struct dataloop run = {
                .displacement = loop->displacement + block * loop->stride, .count = 1, .size = loop->size};
            if (body) {
                run.displacement += body->runs[i].displacement;
                run.size = body->runs[i + 1].start - body->runs[i].start;
            }
            push_part(builder, list, run);
        }
    }
}

void typemap_list_append(struct builder *builder, struct typemap_list *list, struct typemap typemap)
{
    struct typemap *total = &list->total;
    if (typemap.marked & MARKED_LOWER)
        total->lower = total->marked & MARKED_LOWER ? MIN(total->lower, typemap.lower) : typemap.lower;
    if (typemap.marked & MARKED_UPPER)
        total->upper = total->marked & MARKED_UPPER ? MAX(total->upper, typemap.upper) : typemap.upper;
    total->marked |= typemap.marked;
    if (!typemap.size)
        return;
    total->true_lower = total->size ? MIN(total->true_lower, typemap.true_lower) : typemap.true_lower;
    total->true_upper = total->size ? MAX(total->true_upper, typemap.true_upper) : typemap.true_upper;
    total->padded_upper = total->size ? MAX(total->padded_upper, typemap.padded_upper) : typemap.padded_upper;
    builder_subtract(builder, total->true_upper, total->true_lower); /* only to check for overflow */
    total->size = builder_add(builder, total->size, typemap.size);
    total->alignment = MAX(total->alignment, typemap.alignment);
    if (!builder->error)
        push_layout(builder, list, &typemap.dataloop);
}

/* Whether the parts, two or more, are equal and evenly spaced. */
static bool is_regular(const struct dataloop *parts, size_t count)
{
    MPI_Count spacing = parts[1].displacement - parts[0].displacement;
    for (const struct dataloop *part = parts + 1; part < parts + count; part++) {
        bool same_loop = part->count == parts->count && part->stride == parts->stride;
        bool same_block = part->size == parts->size && part->body == parts->body;
        if (!same_loop || !same_block || part->displacement - part[-1].displacement != spacing)
            return false;
    }
    return true;
}

static struct dataloop join_parts(struct builder *builder, const struct dataloop *parts, size_t count)
{
    if (count == 1)
        return *parts;
    if (is_regular(parts, count))
        return repeat_loop(builder, *parts, (MPI_Count)count, parts[1].displacement - parts->displacement);
    return enclose(builder, parts, count);
}

struct typemap typemap_list_finish(struct builder *builder, struct typemap_list *list)
{
    if (list->count && !builder->error)
        list->total.dataloop = join_parts(builder, list->parts, list->count);
    free(list->parts);
    return builder->error ? empty : list->total;
}

/* Lists the blocks in the body, joining adjacent ones, and finds the bounds. False for an overflow. */
static bool list_runs(const struct datatype *datatype, const struct indexed_blocks *blocks,
                      struct dataloop_body *body, struct typemap *total)
{
    MPI_Count size = 0, lower = INT64_MAX, upper = INT64_MIN, end = 0;
    size_t count = 0;
    bool overflows = false;
    for (MPI_Count i = 0; i < blocks->count && !overflows; i++) {
        MPI_Count length = indexed_blocks_length(blocks, i);
        if (!length)
            continue;
        MPI_Count start;
        overflows = __builtin_mul_overflow(length, datatype->size, &length);
        overflows |= __builtin_mul_overflow(counts_at(blocks->displacements, i), blocks->unit, &start);
        overflows |= __builtin_add_overflow(start, datatype->true_lower_bound, &start);
        if (!count || start != end)
            body->runs[count++] = (struct dataloop_run){.displacement = start, .start = size};
        overflows |= __builtin_add_overflow(start, length, &end);
        overflows |= __builtin_add_overflow(size, length, &size);
        lower = MIN(lower, start);
        upper = MAX(upper, end);
    }
    body->count = count;
    body->runs[count].start = size;
    *total = (struct typemap){.size = size,
                              .true_lower = lower,
                              .true_upper = upper,
                              .padded_upper = upper,
                              .alignment = datatype->alignment};
    return !overflows && !__builtin_sub_overflow(upper, lower, &end);
}

static struct dataloop join_runs(struct builder *builder, struct dataloop_body *body)
{
    struct dataloop_run *runs = body->runs;
    struct dataloop first = {.displacement = runs[0].displacement, .count = 1, .size = runs[1].start};
    MPI_Count spacing = body->count > 1 ? runs[1].displacement - first.displacement : 0;
    bool has_common_size = true, is_evenly_spaced = true;
    runs[0].displacement = 0;
    for (size_t i = 1; i < body->count; i++) {
        runs[i].displacement -= first.displacement;
        has_common_size &= runs[i + 1].start - runs[i].start == first.size;
        is_evenly_spaced &= runs[i].displacement - runs[i - 1].displacement == spacing;
    }
    if (has_common_size && is_evenly_spaced)
        return repeat_loop(builder, first, (MPI_Count)body->count, spacing);
    body->depth = 1;
    body->common_size = has_common_size ? first.size : 0;
    return (struct dataloop){
        .displacement = first.displacement, .count = 1, .size = runs[body->count].start, .body = body};
}

bool typemap_of_runs(struct builder *builder, const struct datatype *datatype,
                     const struct indexed_blocks *blocks, struct typemap *result)
{
    if (!datatype->dense || !datatype->size || datatype->marked)
        return false;
    struct dataloop_body *body =
        builder_allocate(builder, sizeof *body, (size_t)blocks->count + 1, sizeof(struct dataloop_run));
    if (!body || !list_runs(datatype, blocks, body, result) || !result->size)
        return false;
    result->dataloop = join_runs(builder, body);
    return true;
}

static void set_bounds(struct builder *builder, const struct typemap *typemap)
{
    struct datatype *datatype = builder->datatype;
    datatype->true_lower_bound = typemap->true_lower;
    datatype->true_extent = builder_subtract(builder, typemap->true_upper, typemap->true_lower);
    datatype->marked = typemap->marked;
    MPI_Count lower = typemap->marked & MARKED_LOWER ? typemap->lower : typemap->true_lower;
    /* The extent covers those of the parts, as in MPICH and Open MPI, and as NumPy needs of a record. That is
     * more than the standard's formula gives only if a padded part is misaligned. */
    MPI_Count upper = typemap->marked & MARKED_UPPER ? typemap->upper : typemap->padded_upper;
    /* A lone MPI_UB or MPI_LB is also an entry of the type map, which the other bound must enclose. */
    if (typemap->marked == MARKED_UPPER)
        lower = typemap->size ? MIN(lower, upper) : upper;
    if (typemap->marked == MARKED_LOWER)
        upper = typemap->size ? MAX(lower, upper) : lower;
    if (!(typemap->marked & MARKED_UPPER) && typemap->alignment) {
        /* The standard's epsilon, which keeps the next element aligned. */
        MPI_Count excess = builder_subtract(builder, upper, lower) % typemap->alignment;
        upper = builder_add(builder, upper, excess ? typemap->alignment - excess : 0);
    }
    datatype->lower_bound = lower;
    datatype->extent = builder_subtract(builder, upper, lower);
}

int typemap_finish_datatype(struct builder *builder, struct typemap typemap, struct datatype **datatype)
{
    struct datatype *built = builder->datatype;
    set_bounds(builder, &typemap);
    if (builder->error) {
        datatype_release(built);
        return builder->error;
    }
    built->size = typemap.size;
    built->alignment = typemap.alignment;
    built->dataloop = typemap.dataloop;
    built->dense = !typemap.size || (is_run(&typemap.dataloop) && built->extent == typemap.size);
    if (!typemap.size) {
        built->basic = NULL;
        built->signature = NULL;
    }
    *datatype = built;
    return MPI_SUCCESS;
}
