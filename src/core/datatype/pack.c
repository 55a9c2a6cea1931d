/* The loops that move bytes. Each is written once, and compiled for both directions and for the common sizes
 * of a run: a copy of constant size is a load and a store, where memcpy would be a call. */
#include "core/datatype/pack.h"

#include "base/compiler.h"
#include "base/long_copy.h"
#include "core/datatype/dataloop_walk.h"

#include <string.h>
#include <sys/param.h>

#define SPECIALIZED static inline __attribute__((always_inline))

enum direction { PACKING, UNPACKING };
enum { STAGING_BYTES = 8192 };

struct packer {
    struct walker walker;
    char *packed;
};

/* Copies between `width` and twice as many bytes, as two parts that may overlap. */
SPECIALIZED void copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

SPECIALIZED void copy_run(char *to, const char *from, size_t size)
{
    if (__builtin_constant_p(size) || size > 128)
        memcpy(to, from, size);
    else if (size > 64)
        copy_ends(to, from, size, 64);
    else if (size > 32)
        copy_ends(to, from, size, 32);
    else if (size > 16)
        copy_ends(to, from, size, 16);
    else if (size >= 8)
        copy_ends(to, from, size, 8);
    else if (size >= 4)
        copy_ends(to, from, size, 4);
    else if (size >= 2)
        copy_ends(to, from, size, 2);
    else
        *to = *from;
}

SPECIALIZED char *move_run(enum direction direction, char *packed, uintptr_t address, size_t size)
{
    if (direction == PACKING)
        copy_run(packed, address_to_pointer(address), size);
    else
        copy_run(address_to_pointer(address), packed, size);
    return packed + size;
}

SPECIALIZED char *move_blocks(enum direction direction, char *packed, struct strided_blocks blocks,
                              size_t size)
{
    for (; blocks.count; blocks.count--, blocks.address += blocks.stride)
        packed = move_run(direction, packed, blocks.address, size);
    return packed;
}

SPECIALIZED char *move_words(enum direction direction, char *packed, struct strided_blocks blocks,
                             size_t size)
{
    for (; blocks.count >= 4; blocks.count -= 4, blocks.address += 4 * blocks.stride) {
        packed = move_run(direction, packed, blocks.address, size);
        packed = move_run(direction, packed, blocks.address + blocks.stride, size);
        packed = move_run(direction, packed, blocks.address + 2 * blocks.stride, size);
        packed = move_run(direction, packed, blocks.address + 3 * blocks.stride, size);
    }
    return move_blocks(direction, packed, blocks, size);
}

SPECIALIZED char *move_strided(enum direction direction, char *packed, struct strided_blocks blocks,
                               size_t size)
{
    switch (size) {
    case 1:
        return move_words(direction, packed, blocks, 1);
    case 2:
        return move_words(direction, packed, blocks, 2);
    case 4:
        return move_words(direction, packed, blocks, 4);
    case 8:
        return move_words(direction, packed, blocks, 8);
    case 12:
        return move_blocks(direction, packed, blocks, 12);
    case 16:
        return move_words(direction, packed, blocks, 16);
    case 24:
        return move_blocks(direction, packed, blocks, 24);
    case 32:
        return move_blocks(direction, packed, blocks, 32);
    case 64:
        return move_blocks(direction, packed, blocks, 64);
    default:
        return move_blocks(direction, packed, blocks, size);
    }
}

/* `size` is that of every run, or 0 if they differ. */
SPECIALIZED char *move_runs(enum direction direction, char *packed, struct strided_blocks blocks,
                            const struct dataloop_run *first, const struct dataloop_run *end, size_t size)
{
    for (; blocks.count; blocks.count--, blocks.address += blocks.stride)
        for (const struct dataloop_run *run = first; run < end; run++)
            packed = move_run(direction, packed, blocks.address + run->displacement,
                              size ? size : (size_t)(run[1].start - run->start));
    return packed;
}

SPECIALIZED char *move_listed(enum direction direction, char *packed, struct strided_blocks blocks,
                              const struct dataloop_body *body, size_t first, size_t end)
{
    switch (body->common_size) {
    case 4:
        return move_runs(direction, packed, blocks, body->runs + first, body->runs + end, 4);
    case 8:
        return move_runs(direction, packed, blocks, body->runs + first, body->runs + end, 8);
    case 16:
        return move_runs(direction, packed, blocks, body->runs + first, body->runs + end, 16);
    default:
        return move_runs(direction, packed, blocks, body->runs + first, body->runs + end, 0);
    }
}

static void pack_strided(struct walker *walker, const struct strided_blocks *blocks, size_t size)
{
    struct packer *packer = container_of(walker, struct packer, walker);
    packer->packed = move_strided(PACKING, packer->packed, *blocks, size);
}

static void unpack_strided(struct walker *walker, const struct strided_blocks *blocks, size_t size)
{
    struct packer *packer = container_of(walker, struct packer, walker);
    packer->packed = move_strided(UNPACKING, packer->packed, *blocks, size);
}

static void pack_listed(struct walker *walker, const struct strided_blocks *blocks,
                        const struct dataloop_body *body, size_t first, size_t end)
{
    struct packer *packer = container_of(walker, struct packer, walker);
    packer->packed = move_listed(PACKING, packer->packed, *blocks, body, first, end);
}

static void unpack_listed(struct walker *walker, const struct strided_blocks *blocks,
                          const struct dataloop_body *body, size_t first, size_t end)
{
    struct packer *packer = container_of(walker, struct packer, walker);
    packer->packed = move_listed(UNPACKING, packer->packed, *blocks, body, first, end);
}

void datatype_pack(const struct datatype *datatype, const void *buffer, MPI_Count offset, void *packed,
                   size_t length)
{
    if (!datatype->dense) {
        struct packer packer = {.walker = {.strided = pack_strided, .listed = pack_listed}, .packed = packed};
        dataloop_walk(&packer.walker, datatype, (uintptr_t)buffer, offset, (MPI_Count)length);
    } else if (length) {
        long_copy(packed, (char *)dense_data_start(datatype, buffer) + offset, length);
    }
}

void datatype_unpack(const struct datatype *datatype, void *buffer, MPI_Count offset, const void *packed,
                     size_t length)
{
    if (!datatype->dense) {
        struct packer packer = {.walker = {.strided = unpack_strided, .listed = unpack_listed},
                                .packed = (char *)packed};
        dataloop_walk(&packer.walker, datatype, (uintptr_t)buffer, offset, (MPI_Count)length);
    } else if (length) {
        long_copy((char *)dense_data_start(datatype, buffer) + offset, packed, length);
    }
}

static void copy_staged(const struct datatype *from_type, const void *from, const struct datatype *to_type,
                        void *to, MPI_Count bytes)
{
    char staging[STAGING_BYTES];
    for (MPI_Count offset = 0; offset < bytes; offset += STAGING_BYTES) {
        size_t length = MIN(bytes - offset, STAGING_BYTES);
        datatype_pack(from_type, from, offset, staging, length);
        datatype_unpack(to_type, to, offset, staging, length);
    }
}

void datatype_copy(const struct datatype *from_type, const void *from, const struct datatype *to_type,
                   void *to, MPI_Count bytes)
{
    if (!bytes || (from == to && from_type == to_type))
        return;
    if (from_type->dense && to_type->dense)
        long_copy(dense_data_start(to_type, to), dense_data_start(from_type, from), bytes);
    else if (from_type->dense)
        datatype_unpack(to_type, to, 0, dense_data_start(from_type, from), bytes);
    else if (to_type->dense)
        datatype_pack(from_type, from, 0, dense_data_start(to_type, to), bytes);
    else
        copy_staged(from_type, from, to_type, to, bytes);
}
