#include "core/checker/type_digest.h"

#include "base/compiler.h"
#include "core/datatype/signature.h"

#include <stdio.h>

/* The low bits of a digest are only for messages. */
enum {
    NAME_MASK = DATATYPE_HANDLES - 1, /* the first type's index in datatype_named; 0 if it has no name */
    MIXED_BIT = DATATYPE_HANDLES,
    COMPARED_SHIFT = 9,
};
_Static_assert(MIXED_BIT << 1 == 1 << COMPARED_SHIFT, "the parts of a digest do not overlap");

/* A sequence of types is hashed as a polynomial in BASE, modulo a prime. The hash of two sequences in a row
 * follows from theirs, so a repetition takes logarithmic time. */
#define MODULUS ((UINT64_C(1) << 61) - 1)
#define BASE UINT64_C(0x0b7e151628aed2a7)

struct sequence {
    uint64_t hash;
    uint64_t weight;              /* BASE to the power of its length */
    const struct datatype *first; /* NULL if it is empty */
    bool is_mixed, is_untyped;
};

static const struct sequence empty = {.weight = 1};

static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t addend)
{
    unsigned __int128 exact = (unsigned __int128)a * b + addend;
    uint64_t folded = (uint64_t)(exact & MODULUS) + (uint64_t)(exact >> 61);
    return folded >= MODULUS ? folded - MODULUS : folded;
}

/* Never 0. */
static uint64_t representation(const struct datatype *basic)
{
    return 1 + (uint64_t)basic->type_group * SCALARS + basic->scalar;
}

static bool is_untyped(const struct datatype *basic)
{
    return basic == datatype_predefined(MPI_BYTE) || basic == datatype_predefined(MPI_PACKED);
}

static struct sequence concatenate(struct sequence head, struct sequence tail)
{
    if (!head.first || !tail.first)
        return head.first ? head : tail;
    bool begin_alike = representation(head.first) == representation(tail.first);
    return (struct sequence){.hash = multiply_add(head.hash, tail.weight, tail.hash),
                             .weight = multiply_add(head.weight, tail.weight, 0),
                             .first = head.first,
                             .is_mixed = head.is_mixed || tail.is_mixed || !begin_alike,
                             .is_untyped = head.is_untyped || tail.is_untyped};
}

static struct sequence repeat(struct sequence unit, MPI_Count times)
{
    struct sequence whole = times % 2 ? unit : empty;
    while ((times /= 2) > 0) {
        unit = concatenate(unit, unit);
        if (times % 2)
            whole = concatenate(whole, unit);
    }
    return whole;
}

static struct sequence prefix(const struct signature *signature, MPI_Count bytes);

/* `bytes` is at most the signature's length. A value that they cut in two counts as whole. */
static struct sequence prefix_of_one(const struct signature *signature, MPI_Count bytes)
{
    const struct datatype *leaf = signature->leaf;
    if (leaf)
        return (struct sequence){
            .hash = representation(leaf), .weight = BASE, .first = leaf, .is_untyped = is_untyped(leaf)};
    struct sequence whole = empty;
    for (const struct signature_part *part = signature->parts; part->start[UNIT_BYTES] < bytes; part++) {
        MPI_Count end = part[1].start[UNIT_BYTES] < bytes ? part[1].start[UNIT_BYTES] : bytes;
        whole = concatenate(whole, prefix(part->signature, end - part->start[UNIT_BYTES]));
    }
    return whole;
}

static struct sequence prefix(const struct signature *signature, MPI_Count bytes)
{
    MPI_Count length = signature->length[UNIT_BYTES];
    struct sequence whole =
        bytes >= length ? repeat(prefix_of_one(signature, length), bytes / length) : empty;
    return bytes % length ? concatenate(whole, prefix_of_one(signature, bytes % length)) : whole;
}

static uint64_t name_index(const struct datatype *basic)
{
    uint64_t index = (uint64_t)basic->object.integer - DATATYPE_FIRST_HANDLE;
    return index < DATATYPE_HANDLES ? index : 0;
}

static uint64_t digest_of_uniform(const struct datatype *basic)
{
    return is_untyped(basic) ? TYPE_DIGEST_ANY : representation(basic) << COMPARED_SHIFT | name_index(basic);
}

static __attribute__((noinline)) uint64_t digest_of_parts(const struct signature *signature, MPI_Count bytes)
{
    struct sequence sequence = prefix(signature, bytes);
    if (sequence.is_untyped || !sequence.first)
        return TYPE_DIGEST_ANY;
    if (!sequence.is_mixed)
        return digest_of_uniform(sequence.first);
    return sequence.hash << COMPARED_SHIFT | MIXED_BIT | name_index(sequence.first);
}

uint64_t type_digest_of(const struct datatype *datatype, MPI_Count bytes)
{
    if (!bytes)
        return TYPE_DIGEST_ANY;
    const struct signature *signature = datatype->signature;
    return signature->leaf ? digest_of_uniform(signature->leaf) : digest_of_parts(signature, bytes);
}

bool type_digests_match(uint64_t a, uint64_t b)
{
    return a >> COMPARED_SHIFT == b >> COMPARED_SHIFT || a == TYPE_DIGEST_ANY || b == TYPE_DIGEST_ANY;
}

struct type_text type_digest_describe(uint64_t digest)
{
    const char *name = digest & NAME_MASK ? datatype_named[digest & NAME_MASK].name : NULL;
    if (!name)
        name = digest == TYPE_DIGEST_ANY ? "untyped data" : "an unnamed type";
    struct type_text result;
    snprintf(result.text, sizeof result.text, "%s%s",
             digest & MIXED_BIT ? "mixed types that begin with " : "", name);
    return result;
}
