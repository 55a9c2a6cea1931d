/* external32: big-endian integers and IEEE reals, of sizes that the standard fixes. An integer that is
 * shorter there than here keeps its low bytes, as the standard says. */
#include "core/datatype/external32.h"

#include "core/datatype/dataloop_walk.h"
#include "core/datatype/pack.h"
#include "core/datatype/signature.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are converted by reversing their bytes");

enum { STAGING_BYTES = 8192 };
/* The x87's long double, which has 64 digits, is ten bytes and then padding. */
enum { LONG_DOUBLE_VALUE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) };
enum direction { ENCODING, DECODING };

MPI_Count datatype_external_bytes(const struct datatype *datatype, MPI_Count bytes)
{
    if (!datatype->size)
        return 0;
    return signature_seek(datatype->signature, UNIT_BYTES, bytes).before[UNIT_EXTERNAL_BYTES];
}

MPI_Count datatype_native_bytes(const struct datatype *datatype, MPI_Count external_bytes)
{
    if (!datatype->size)
        return 0;
    return signature_seek(datatype->signature, UNIT_EXTERNAL_BYTES, external_bytes).before[UNIT_BYTES];
}

static void reverse(unsigned char *to, const unsigned char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[size - 1 - i];
}

#define SWAP_EACH(bits)                                     \
    for (size_t i = 0; i < count; i++) {                    \
        uint##bits##_t word;                                \
        memcpy(&word, from + i * sizeof word, sizeof word); \
        word = __builtin_bswap##bits(word);                 \
        memcpy(to + i * sizeof word, &word, sizeof word);   \
    }

static void reverse_each(unsigned char *to, const unsigned char *from, size_t size, size_t count)
{
    if (size == 1)
        memcpy(to, from, count);
    else if (size == 4)
        SWAP_EACH(32)
    else if (size == 8)
        SWAP_EACH(64)
    else
        for (size_t i = 0; i < count; i++)
            reverse(to + i * size, from + i * size, size);
}

static void convert_long_double(enum direction direction, unsigned char *native, unsigned char *external)
{
    long double value = 0;
    float128 quadruple = 0;
    if (direction == ENCODING) {
        memcpy(&value, native, sizeof value);
        quadruple = value;
        reverse(external, (unsigned char *)&quadruple, sizeof quadruple);
    } else {
        reverse((unsigned char *)&quadruple, external, sizeof quadruple);
        value = (long double)quadruple;
        memset(native, 0, sizeof value);
        memcpy(native, &value, LONG_DOUBLE_VALUE_BYTES);
    }
}

static void widen(unsigned char *native, size_t size, const unsigned char *external, size_t external_size,
                  bool is_signed)
{
    bool is_negative = is_signed && (signed char)external[0] < 0;
    memset(native, is_negative ? 0xff : 0, size);
    reverse(native, external, external_size);
}

static void convert_values(enum direction direction, const struct datatype *leaf, unsigned char *native,
                           unsigned char *external, size_t count)
{
    size_t parts = leaf->type_group == TYPE_GROUP_COMPLEX ? 2 : 1;
    size_t size = leaf->size / parts;
    size_t external_size = leaf->signature->length[UNIT_EXTERNAL_BYTES] / parts;
    count *= parts;
    if (size == external_size && leaf->scalar != SCALAR_LONG_DOUBLE) {
        if (direction == ENCODING)
            reverse_each(external, native, size, count);
        else
            reverse_each(native, external, size, count);
        return;
    }
    for (; count; count--, native += size, external += external_size) {
        if (leaf->scalar == SCALAR_LONG_DOUBLE)
            convert_long_double(direction, native, external);
        else if (direction == ENCODING)
            reverse(external, native, external_size);
        else
            widen(native, size, external, external_size, leaf->scalar <= SCALAR_INT128);
    }
}

/* Converts a range of the packed form, which is at `packed`. Returns the end of its external form. */
static unsigned char *convert(enum direction direction, const struct datatype *datatype, MPI_Count offset,
                              MPI_Count length, unsigned char *packed, unsigned char *external)
{
    for (MPI_Count done = 0, step = 0; done < length; done += step) {
        struct signature_position found = signature_seek(datatype->signature, UNIT_BYTES, offset + done);
        step = MIN(length - done, found.bytes_left);
        MPI_Count count = step / found.leaf->size;
        convert_values(direction, found.leaf, packed + done, external, count);
        external += count * found.leaf->signature->length[UNIT_EXTERNAL_BYTES];
    }
    return external;
}

static void move(enum direction direction, const struct datatype *datatype, void *buffer, MPI_Count offset,
                 unsigned char *external, MPI_Count length)
{
    if (datatype->dense) {
        convert(direction, datatype, offset, length,
                address_to_pointer((uintptr_t)dense_data_start(datatype, buffer) + offset), external);
        return;
    }
    unsigned char staging[STAGING_BYTES];
    for (MPI_Count end = offset + length, step = 0; offset < end; offset += step) {
        step = end - offset;
        if (step > STAGING_BYTES) {
            /* Stop at the start of the value that would not fit. */
            struct signature_position stop =
                signature_seek(datatype->signature, UNIT_BYTES, offset + STAGING_BYTES);
            step = stop.before[UNIT_BYTES] - offset;
        }
        if (direction == ENCODING)
            datatype_pack(datatype, buffer, offset, staging, step);
        external = convert(direction, datatype, offset, step, staging, external);
        if (direction == DECODING)
            datatype_unpack(datatype, buffer, offset, staging, step);
    }
}

void datatype_pack_external32(const struct datatype *datatype, const void *buffer, MPI_Count offset,
                              void *external, MPI_Count length)
{
    move(ENCODING, datatype, (void *)buffer, offset, external, length);
}

void datatype_unpack_external32(const struct datatype *datatype, void *buffer, MPI_Count offset,
                                const void *external, MPI_Count length)
{
    move(DECODING, datatype, buffer, offset, (void *)external, length);
}
