/* Composes shapes. Bounds are worked out first and checked; every displacement within a layout is then the
 * distance between two bytes of data, and cannot overflow. Layouts are simplified as they are made, so equal
 * patterns get equally fast loops whichever constructors described them. */
#include "core/datatype/builder.h"

#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <sys/param.h>

/* A part of at most this many runs is spelled out in the list that contains it, since plain runs are faster.
 */
enum { INLINE_LIMIT = 8 };

static const struct shape empty;

struct shape shape_of(const struct datatype *datatype)
{
    return (struct shape){
        .layout = datatype->layout,
        .size = datatype->size,
        .true_lower = datatype->true_lower_bound,
        .true_upper = datatype->true_lower_bound + datatype->true_extent,
        .lower = datatype->lower_bound,
        .upper = datatype->lower_bound + datatype->extent,
        .marked = datatype->marked,
        .alignment = datatype->alignment,
    };
}

struct shape shape_of_run(MPI_Count size)
{
    return (struct shape){
        .layout = {.count = 1, .size = size}, .size = size, .true_upper = size, .alignment = 1};
}

static bool is_run(const struct loop *loop)
{
    return loop->count == 1 && !loop->body;
}

/* One block that holds these parts. */
static struct loop enclose(struct builder *builder, const struct loop *parts, size_t count)
{
    bool plain = true;
    int depth = 0;
    for (size_t i = 0; i < count; i++) {
        plain &= is_run(&parts[i]);
        depth = MAX(depth, parts[i].body ? parts[i].body->depth : 0);
    }
    if (depth == LAYOUT_DEPTH_LIMIT && !builder->error)
        builder->error =
            error_detail(MPI_ERR_TYPE, "the datatype nests more than %d loops", LAYOUT_DEPTH_LIMIT);
    struct body *body = builder_allocate(builder, sizeof *body, count + 1, sizeof(struct rank_range));
    struct loop *loops = plain ? NULL : builder_allocate(builder, 0, count, sizeof *loops);
    if (!body || (!plain && !loops))
        return empty.layout;
    *body = (struct body){count, depth + 1, parts->count * parts->size, loops};
    for (size_t i = 0; i < count; i++) {
        struct loop part = parts[i];
        part.displacement -= parts->displacement;
        body->runs[i].displacement = part.displacement;
        body->runs[i + 1].start = body->runs[i].start + part.count * part.size;
        if (part.count * part.size != body->common_size)
            body->common_size = 0;
        if (loops)
            loops[i] = part;
    }
    return (struct loop){parts->displacement, 1, 0, body->runs[count].start, body};
}

static struct loop repeat_loop(struct builder *builder, struct loop loop, MPI_Count count, MPI_Count stride)
{
    if (count == 1)
        return loop;
    if (is_run(&loop) && stride == loop.size) {
        loop.size *= count;
        return loop;
    }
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

static void move_bounds(struct builder *builder, struct shape *shape, MPI_Count lower, MPI_Count upper)
{
    if (shape->marked) {
        shape->lower = builder_add(builder, shape->lower, lower);
        shape->upper = builder_add(builder, shape->upper, upper);
    }
    if (shape->size) {
        shape->true_lower = builder_add(builder, shape->true_lower, lower);
        shape->true_upper = builder_add(builder, shape->true_upper, upper);
        builder_subtract(builder, shape->true_upper, shape->true_lower);
    }
}

struct shape shape_repeat(struct builder *builder, struct shape shape, MPI_Count count, MPI_Count stride)
{
    if (!count || (!shape.size && !shape.marked))
        return empty;
    MPI_Count last = builder_multiply(builder, count - 1, stride);
    move_bounds(builder, &shape, MIN(last, 0), MAX(last, 0));
    shape.size = builder_multiply(builder, shape.size, count);
    if (shape.size && !builder->error)
        shape.layout = repeat_loop(builder, shape.layout, count, stride);
    return builder->error ? empty : shape;
}

struct shape shape_shift(struct builder *builder, struct shape shape, MPI_Count displacement)
{
    move_bounds(builder, &shape, displacement, displacement);
    if (builder->error)
        return empty;
    if (shape.size)
        shape.layout.displacement += displacement;
    return shape;
}

struct shape shape_resize(struct builder *builder, struct shape shape, MPI_Count lower_bound,
                          MPI_Count extent)
{
    shape.marked = true;
    shape.lower = lower_bound;
    shape.upper = builder_add(builder, lower_bound, extent);
    return builder->error ? empty : shape;
}

static void push_part(struct builder *builder, struct shape_list *list, struct loop part)
{
    if (list->count) {
        struct loop *last = &list->parts[list->count - 1];
        if (is_run(last) && is_run(&part) && last->displacement + last->size == part.displacement) {
            last->size += part.size;
            return;
        }
    }
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + INLINE_LIMIT;
        struct loop *parts = reallocarray(list->parts, capacity, sizeof *parts);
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

static void push_layout(struct builder *builder, struct shape_list *list, const struct loop *loop)
{
    const struct body *body = loop->body;
    size_t runs = body ? body->count : 1;
    if ((body && body->loops) || loop->count * runs > INLINE_LIMIT) {
        push_part(builder, list, *loop);
        return;
    }
    for (MPI_Count block = 0; block < loop->count; block++) {
        for (size_t i = 0; i < runs; i++) {
            struct loop run = {loop->displacement + block * loop->stride, 1, 0, loop->size, NULL};
            if (body) {
                run.displacement += body->runs[i].displacement;
                run.size = body->runs[i + 1].start - body->runs[i].start;
            }
            push_part(builder, list, run);
        }
    }
}

void shape_list_append(struct builder *builder, struct shape_list *list, struct shape shape)
{
    struct shape *total = &list->total;
    if (shape.marked) {
        total->lower = total->marked ? MIN(total->lower, shape.lower) : shape.lower;
        total->upper = total->marked ? MAX(total->upper, shape.upper) : shape.upper;
        total->marked = true;
    }
    if (!shape.size)
        return;
    total->true_lower = total->size ? MIN(total->true_lower, shape.true_lower) : shape.true_lower;
    total->true_upper = total->size ? MAX(total->true_upper, shape.true_upper) : shape.true_upper;
    builder_subtract(builder, total->true_upper, total->true_lower);
    total->size = builder_add(builder, total->size, shape.size);
    total->alignment = MAX(total->alignment, shape.alignment);
    if (!builder->error)
        push_layout(builder, list, &shape.layout);
}

/* Whether the parts, two or more, are equal and evenly spaced. */
static bool is_regular(const struct loop *parts, size_t count)
{
    for (const struct loop *part = parts + 1; part < parts + count; part++)
        if (part->count != parts->count || part->stride != parts->stride || part->size != parts->size ||
            part->body != parts->body ||
            part->displacement - part[-1].displacement != parts[1].displacement - parts->displacement)
            return false;
    return true;
}

static struct loop join_parts(struct builder *builder, const struct loop *parts, size_t count)
{
    if (count == 1)
        return *parts;
    if (is_regular(parts, count))
        return repeat_loop(builder, *parts, (MPI_Count)count, parts[1].displacement - parts->displacement);
    return enclose(builder, parts, count);
}

struct shape shape_list_finish(struct builder *builder, struct shape_list *list)
{
    if (list->count && !builder->error)
        list->total.layout = join_parts(builder, list->parts, list->count);
    free(list->parts);
    return builder->error ? empty : list->total;
}
