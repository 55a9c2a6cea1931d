#include "core/datatype/signature.h"

struct signature *signature_start(struct builder *builder, MPI_Count members)
{
    struct signature *signature =
        builder_allocate(builder, sizeof *signature, (size_t)members + 1, sizeof(struct signature_part));
    if (signature)
        signature->parts = (struct signature_part *)(signature + 1);
    return signature;
}

void signature_append(struct builder *builder, struct signature *signature, const struct datatype *member,
                      MPI_Count count)
{
    MPI_Count bytes = builder_multiply(builder, member->size, count);
    if (builder->error || !bytes)
        return;
    struct datatype *whole = builder->datatype;
    bool is_first = signature->count == 0;
    whole->basic = is_first || whole->basic == member->basic ? member->basic : NULL;
    /* Consecutive members of one signature share a part. */
    if (is_first || signature->parts[signature->count - 1].signature != member->signature)
        signature->parts[signature->count++].signature = member->signature;
    MPI_Count repeats = bytes / member->signature->length[UNIT_BYTES];
    for (int unit = 0; unit < UNITS; unit++) {
        MPI_Count length = builder_multiply(builder, repeats, member->signature->length[unit]);
        signature->length[unit] = builder_add(builder, signature->length[unit], length);
        signature->parts[signature->count].start[unit] = signature->length[unit];
    }
    whole->signature = signature->count == 1 ? member->signature : signature;
}

/* A binary search for the last part that starts at or before the position. */
static const struct signature_part *find_part(const struct signature *signature, enum signature_unit unit,
                                              MPI_Count position)
{
    const struct signature_part *part = signature->parts;
    for (size_t count = signature->count; count > 1; count -= count / 2)
        if (part[count / 2].start[unit] <= position)
            part += count / 2;
    return part;
}

static void advance(struct signature_position *found, const MPI_Count length[UNITS], MPI_Count times)
{
    for (int unit = 0; unit < UNITS; unit++) {
        MPI_Count step = 0;
        if (__builtin_mul_overflow(length[unit], times, &step) ||
            __builtin_add_overflow(found->before[unit], step, &found->before[unit]))
            found->before[unit] = INT64_MAX;
    }
}

struct signature_position signature_seek(const struct signature *signature, enum signature_unit unit,
                                         MPI_Count position)
{
    struct signature_position found = {0};
    MPI_Count end = INT64_MAX;
    for (;;) {
        advance(&found, signature->length, position / signature->length[unit]);
        if (signature->leaf)
            break;
        position %= signature->length[unit];
        const struct signature_part *part = find_part(signature, unit, position);
        if (__builtin_add_overflow(found.before[UNIT_BYTES], part[1].start[UNIT_BYTES], &end))
            end = INT64_MAX;
        advance(&found, part->start, 1);
        position -= part->start[unit];
        signature = part->signature;
    }
    found.leaf = signature->leaf;
    found.bytes_left = end - found.before[UNIT_BYTES];
    return found;
}
