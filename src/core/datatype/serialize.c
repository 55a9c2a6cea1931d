/* A datatype travels as a sequence of 64-bit words:
 *
 *     datatype: version, basic type, its index type if it is a pair, lower bound, extent,
 *               number of bodies, each body, the outermost loop
 *     body:     number of parts, whether they are loops,
 *               each part as a loop or as displacement and size
 *     loop:     displacement, count, stride, size, the number of an earlier body from 1, or 0
 *
 * A shared body is written once. The reader composes type maps as a constructor does, so it trusts nothing.
 */
#include "core/datatype/serialize.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/datatype/constructor_common.h"
#include "core/datatype/predefined_unnamed.h"
#include "core/datatype/typemap.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum { VERSION = 1, BODY_COUNT_WORD = 5, MIN_WORDS = 32 };

struct written_body {
    const struct dataloop_body *body;
    MPI_Count number;
    UT_hash_handle hh;
};

struct datatype_writer {
    MPI_Count *words;
    size_t count, capacity;
    struct written_body *bodies;
    bool failed;
};

static void put(struct datatype_writer *writer, MPI_Count word)
{
    if (writer->count == writer->capacity) {
        size_t capacity = 2 * writer->capacity + MIN_WORDS;
        MPI_Count *words = writer->failed ? NULL : reallocarray(writer->words, capacity, sizeof *words);
        writer->failed = !words;
        if (!words)
            return;
        writer->words = words;
        writer->capacity = capacity;
    }
    writer->words[writer->count++] = word;
}

static MPI_Count number_of(const struct datatype_writer *writer, const struct dataloop_body *body)
{
    struct written_body *written = NULL;
    HASH_FIND_PTR(writer->bodies, &body, written);
    return written ? written->number : 0;
}

static void put_loop(struct datatype_writer *writer, const struct dataloop *loop)
{
    put(writer, loop->displacement);
    put(writer, loop->count);
    put(writer, loop->stride);
    put(writer, loop->size);
    put(writer, number_of(writer, loop->body));
}

static void put_body(struct datatype_writer *writer, const struct dataloop_body *body)
{
    if (!body || number_of(writer, body))
        return;
    for (size_t i = 0; body->loops && i < body->count; i++)
        put_body(writer, body->loops[i].body);
    put(writer, (MPI_Count)body->count);
    put(writer, body->loops != NULL);
    for (size_t i = 0; i < body->count; i++) {
        if (body->loops) {
            put_loop(writer, &body->loops[i]);
        } else {
            put(writer, body->runs[i].displacement);
            put(writer, body->runs[i + 1].start - body->runs[i].start);
        }
    }
    struct written_body *written = memory_zeroed(1, sizeof *written);
    written->body = body;
    written->number = HASH_COUNT(writer->bodies) + 1;
    HASH_ADD_PTR(writer->bodies, body, written);
}

int datatype_serialize(const struct datatype *datatype, void **bytes, size_t *length)
{
    const struct datatype *basic = datatype->basic ? datatype->basic : datatype_predefined(MPI_BYTE);
    struct datatype_writer writer = {0};
    put(&writer, VERSION);
    put(&writer, (basic->pair_value ? basic->pair_value : basic)->object.integer);
    put(&writer, basic->pair_index ? basic->pair_index->object.integer : 0);
    put(&writer, datatype->lower_bound);
    put(&writer, datatype->extent);
    put(&writer, 0); /* BODY_COUNT_WORD, which is known only at the end */
    put_body(&writer, datatype->dataloop.body);
    put_loop(&writer, &datatype->dataloop);
    MPI_Count bodies = HASH_COUNT(writer.bodies);
    HASH_DESTROY_ALL(writer.bodies, free);
    if (writer.failed) {
        free(writer.words);
        return error_detail(MPI_ERR_NO_MEM, "there is no memory to describe the datatype to another process");
    }
    writer.words[BODY_COUNT_WORD] = bodies;
    *bytes = writer.words;
    *length = writer.count * sizeof *writer.words;
    return MPI_SUCCESS;
}

struct datatype_reader {
    struct builder builder;
    const char *next;
    MPI_Count words_left;
    struct typemap *bodies;
    MPI_Count body_count;
};

static bool expect(struct datatype_reader *reader, bool condition)
{
    if (!condition && !reader->builder.error)
        reader->builder.error = error_detail(MPI_ERR_INTERN, "another process sent a malformed datatype");
    return !reader->builder.error;
}

static MPI_Count take(struct datatype_reader *reader)
{
    MPI_Count word = 0;
    if (expect(reader, reader->words_left > 0)) {
        memcpy(&word, reader->next, sizeof word);
        reader->next += sizeof word;
        reader->words_left--;
    }
    return word;
}

static MPI_Count take_up_to(struct datatype_reader *reader, MPI_Count limit)
{
    MPI_Count word = take(reader);
    return expect(reader, word >= 0 && word <= limit) ? word : 0;
}

static struct typemap take_part(struct datatype_reader *reader, bool is_loop)
{
    MPI_Count displacement = take(reader);
    MPI_Count count = is_loop ? take_up_to(reader, INT64_MAX) : 1;
    MPI_Count stride = is_loop ? take(reader) : 0;
    MPI_Count size = take_up_to(reader, INT64_MAX);
    MPI_Count body = is_loop ? take_up_to(reader, reader->body_count) : 0;
    struct typemap block = body ? reader->bodies[body - 1] : typemap_of_run(size);
    return typemap_shift(&reader->builder, typemap_repeat(&reader->builder, block, count, stride),
                         displacement);
}

static struct typemap take_body(struct datatype_reader *reader)
{
    MPI_Count count = take_up_to(reader, reader->words_left);
    bool loops = take(reader);
    struct typemap_list parts = {0};
    for (MPI_Count i = 0; i < count && !reader->builder.error; i++)
        typemap_list_append(&reader->builder, &parts, take_part(reader, loops));
    return typemap_list_finish(&reader->builder, &parts);
}

static struct datatype *find_named(struct datatype_reader *reader, MPI_Count handle)
{
    struct datatype *datatype = NULL;
    if (handle >= DATATYPE_FIRST_HANDLE && handle < DATATYPE_FIRST_HANDLE + DATATYPE_HANDLES)
        datatype = datatype_named[handle - DATATYPE_FIRST_HANDLE].basic;
    return expect(reader, datatype) ? datatype : datatype_predefined(MPI_BYTE);
}

static struct datatype *take_basic(struct datatype_reader *reader)
{
    struct datatype *value = find_named(reader, take(reader));
    struct datatype *pair = NULL;
    MPI_Count index = take(reader);
    if (!index)
        return value;
    int error = datatype_get_value_index(value, find_named(reader, index), &pair);
    expect(reader, !error && pair);
    return pair ? pair : value;
}

int datatype_deserialize(const void *bytes, size_t length, struct datatype **datatype)
{
    struct datatype_reader reader = {
        .builder = builder_start(), .next = bytes, .words_left = (MPI_Count)(length / sizeof(MPI_Count))};
    struct builder *builder = &reader.builder;
    expect(&reader, take(&reader) == VERSION);
    struct datatype *basic = take_basic(&reader);
    MPI_Count lower_bound = take(&reader);
    MPI_Count extent = take(&reader);
    MPI_Count bodies = take_up_to(&reader, reader.words_left);
    reader.bodies = builder_allocate(builder, 0, bodies, sizeof *reader.bodies);
    for (; reader.body_count < bodies && !builder->error; reader.body_count++)
        reader.bodies[reader.body_count] = take_body(&reader);
    struct typemap typemap = typemap_resize(builder, take_part(&reader, true), lower_bound, extent);
    expect(&reader, reader.words_left == 0 && typemap.size % basic->size == 0);
    builder_inherit_types(builder, basic);
    builder->datatype->committed = true;
    return typemap_finish_datatype(builder, typemap, datatype);
}
