/* Seeded property tests: random datatypes must behave as their type maps do. */
#include "core/datatype/span.h"
#include "datatype_model.h"

#include "core/datatype/accessors.h"
#include "core/datatype/contiguous_runs.h"
#include "core/datatype/external32.h"
#include "core/datatype/pack.h"
#include "core/datatype/predefined.h"
#include "core/datatype/serialize.h"
#include "core/progress/request.h"

#include <string.h>

enum { SEEDS = 1500 };

/* Some elements of a random datatype, in memory that is full of random bytes. */
struct sample {
    struct model model;
    struct datatype *datatype;
    MPI_Count bytes, span;
    MPI_Count *places; /* in `memory`, of each byte of the packed form */
    MPI_Count origin;  /* where the buffer is in `memory` */
    unsigned char *memory, *packed;
};

static int current_seed;

static unsigned char *random_bytes(MPI_Count length)
{
    unsigned char *bytes = malloc(length + 1);
    for (MPI_Count i = 0; i <= length; i++)
        bytes[i] = draw(0, 255);
    return bytes;
}

static void *buffer_in(const struct sample *sample, const unsigned char *memory)
{
    return (void *)((uintptr_t)memory + sample->origin);
}

static struct sample sample_random(void)
{
    struct sample sample = {.model = model_random(draw(1, 4))};
    struct model all = {0};
    model_add_block(&all, &sample.model, draw(1, 5), 0);
    MPI_Count lower = 0, upper = 0;
    model_true_bounds(&all, &lower, &upper);
    sample.datatype = sample.model.datatype;
    sample.origin = -lower;
    sample.span = upper - lower;
    sample.memory = random_bytes(sample.span);
    sample.places = calloc(16 * all.count + 1, sizeof *sample.places);
    sample.packed = calloc(16 * all.count + 1, 1);
    for (int i = 0; i < all.count; i++) {
        for (int byte = 0; byte < all.entries[i].size; byte++, sample.bytes++) {
            sample.places[sample.bytes] = sample.origin + all.entries[i].displacement + byte;
            sample.packed[sample.bytes] = sample.memory[sample.places[sample.bytes]];
        }
    }
    free(all.entries);
    return sample;
}

static void sample_free(struct sample *sample)
{
    model_free(&sample->model);
    free(sample->memory);
    free(sample->places);
    free(sample->packed);
}

static void draw_range(const struct sample *sample, MPI_Count *offset, MPI_Count *length)
{
    *offset = draw(0, 2) ? draw(0, (int)sample->bytes) : 0;
    *length = draw(0, 2) ? draw(0, (int)(sample->bytes - *offset)) : sample->bytes - *offset;
}

static void measures_follow_the_type_map(struct sample *sample)
{
    const struct model *model = &sample->model;
    MPI_Count lower = 0, upper = 0, size = 0;
    model_true_bounds(model, &lower, &upper);
    for (int i = 0; i < model->count; i++)
        size += model->entries[i].size;
    assert_int_equal(sample->datatype->size, size);
    assert_int_equal(sample->datatype->lower_bound, model->lower);
    assert_int_equal(sample->datatype->extent, model_extent(model));
    assert_int_equal(sample->datatype->true_lower_bound, lower);
    assert_int_equal(sample->datatype->true_extent, upper - lower);
}

static void any_range_packs(struct sample *sample)
{
    for (int round = 0; round < 4; round++) {
        MPI_Count offset = 0, length = 0;
        draw_range(sample, &offset, &length);
        unsigned char *packed = random_bytes(length), guard = packed[length];
        datatype_pack(sample->datatype, buffer_in(sample, sample->memory), offset, packed, length);
        assert_int_equal(memcmp(packed, sample->packed + offset, length), 0);
        assert_int_equal(packed[length], guard);
        free(packed);
    }
}

static void unpacking_changes_only_its_range(struct sample *sample)
{
    MPI_Count offset = 0, length = 0;
    draw_range(sample, &offset, &length);
    unsigned char *actual = calloc(sample->span + 1, 1), *expected = calloc(sample->span + 1, 1);
    for (MPI_Count i = offset; i < offset + length; i++)
        expected[sample->places[i]] = sample->packed[i];
    datatype_unpack(sample->datatype, buffer_in(sample, actual), offset, sample->packed + offset, length);
    assert_int_equal(memcmp(actual, expected, sample->span + 1), 0);
    free(actual);
    free(expected);
}

static void copying_goes_through_the_packed_form(struct sample *sample)
{
    struct sample target = sample_random();
    MPI_Count bytes = MIN(sample->bytes, target.bytes);
    unsigned char *expected = memcpy(malloc(target.span + 1), target.memory, target.span + 1);
    for (MPI_Count i = 0; i < bytes; i++)
        expected[target.places[i]] = sample->packed[i];
    datatype_copy(sample->datatype, buffer_in(sample, sample->memory), target.datatype,
                  buffer_in(&target, target.memory), bytes);
    assert_int_equal(memcmp(target.memory, expected, target.span + 1), 0);
    free(expected);
    sample_free(&target);
}

struct visit {
    const struct sample *sample;
    MPI_Count next, end;
};

static bool check_run(void *context, MPI_Count displacement, MPI_Count length)
{
    struct visit *visit = context;
    assert_in_range(length, 1, visit->end - visit->next);
    for (MPI_Count i = 0; i < length; i++)
        assert_int_equal(visit->sample->places[visit->next++], visit->sample->origin + displacement + i);
    if (visit->next < visit->end)
        assert_int_not_equal(visit->sample->places[visit->next], visit->sample->places[visit->next - 1] + 1);
    return true;
}

static void runs_are_visited_whole_and_in_order(struct sample *sample)
{
    MPI_Count offset = 0, length = 0;
    draw_range(sample, &offset, &length);
    struct visit visit = {sample, offset, offset + length};
    assert_true(datatype_visit_runs(sample->datatype, offset, length, check_run, &visit));
    assert_int_equal(visit.next, visit.end);
}

static void a_span_has_the_runs_that_lie_close_together(struct sample *sample)
{
    MPI_Count offset = 0, length = 0, widest_gap = draw(0, 40), greatest_length = draw(1, 400);
    draw_range(sample, &offset, &length);
    if (!length)
        return;
    struct datatype_span span =
        datatype_find_span(sample->datatype, offset, length, widest_gap, greatest_length);
    const MPI_Count *places = sample->places + offset;
    assert_in_range(span.bytes, 1, length);
    assert_int_equal(sample->origin + span.displacement, places[0]);
    assert_int_equal(span.length, places[span.bytes - 1] + 1 - places[0]);
    assert_true(span.length <= greatest_length || span.length == span.bytes);
    for (MPI_Count i = 1; i < span.bytes; i++)
        assert_in_range(places[i] - places[i - 1] - 1, 0, widest_gap);
    if (span.bytes == length)
        return;
    /* The next run is too far away, or too long. */
    MPI_Count gap = places[span.bytes] - places[span.bytes - 1] - 1, end = span.bytes + 1;
    while (end < length && places[end] == places[end - 1] + 1)
        end++;
    assert_true(gap < 0 || gap > widest_gap || places[end - 1] + 1 - places[0] > greatest_length);
}

static void elements_are_counted_at_every_boundary(struct sample *sample)
{
    for (MPI_Count bytes = 0, elements = 0; bytes < sample->bytes; elements++) {
        int size = sample->model.entries[elements % sample->model.count].size;
        MPI_Status status = {0};
        MPI_Count count = 0;
        datatype_set_elements(&status, sample->datatype, elements);
        assert_int_equal(status_bytes(&status), bytes);
        datatype_get_elements(&status, sample->datatype, &count);
        assert_int_equal(count, elements);
        status_set_bytes(&status, bytes + 1);
        datatype_get_elements(&status, sample->datatype, &count);
        assert_int_equal(count, size == 1 ? elements + 1 : MPI_UNDEFINED);
        bytes += size;
    }
}

static void external32_is_big_endian_and_comes_back(struct sample *sample)
{
    unsigned char *external = malloc(sample->bytes + 1);
    datatype_pack_external32(sample->datatype, buffer_in(sample, sample->memory), 0, external, sample->bytes);
    MPI_Count length = 0;
    for (MPI_Count bytes = 0, i = 0; bytes < sample->bytes; i++) {
        struct entry entry = sample->model.entries[i % sample->model.count];
        assert_int_equal(datatype_native_bytes(sample->datatype, length), bytes);
        for (int byte = entry.external_size - 1; byte >= 0; byte--)
            assert_int_equal(external[length++], sample->packed[bytes + byte]);
        bytes += entry.size;
    }
    assert_int_equal(datatype_external_bytes(sample->datatype, sample->bytes), length);
    unsigned char *actual = calloc(sample->span + 1, 1), *expected = calloc(sample->span + 1, 1);
    for (MPI_Count bytes = 0, i = 0; bytes < sample->bytes; i++) {
        struct entry entry = sample->model.entries[i % sample->model.count];
        unsigned char sign = sample->packed[bytes + entry.external_size - 1] & 0x80 ? 0xff : 0;
        for (int byte = 0; byte < entry.size; byte++, bytes++)
            expected[sample->places[bytes]] = byte < entry.external_size ? sample->packed[bytes] : sign;
    }
    datatype_unpack_external32(sample->datatype, buffer_in(sample, actual), 0, external, sample->bytes);
    assert_int_equal(memcmp(actual, expected, sample->span + 1), 0);
    free(actual);
    free(expected);
    free(external);
}

static void a_serialized_datatype_comes_back_alike(struct sample *sample)
{
    void *bytes = NULL;
    size_t length = 0;
    struct datatype *original = sample->datatype, *refused = NULL;
    assert_int_equal(datatype_serialize(original, &bytes, &length), MPI_SUCCESS);
    assert_int_equal(datatype_deserialize(bytes, length, &sample->datatype), MPI_SUCCESS);
    if (original->basic)
        assert_ptr_equal(sample->datatype->basic, original->basic);
    measures_follow_the_type_map(sample);
    any_range_packs(sample);
    datatype_release(sample->datatype);
    assert_int_equal(datatype_deserialize(bytes, draw(0, (int)length - 1), &refused), MPI_ERR_INTERN);
    free(bytes);
}

static void check_property(void **state)
{
    void (*property)(struct sample *) = *(void (**)(struct sample *)) * state;
    for (current_seed = 1; current_seed <= SEEDS; current_seed++) {
        model_seed = current_seed;
        struct sample sample = sample_random();
        property(&sample);
        sample_free(&sample);
    }
}

static int report_seed(UNUSED void **state)
{
    if (current_seed <= SEEDS)
        print_error("the seed was %d\n", current_seed);
    return 0;
}

#define PROPERTY(name)                                                         \
    {                                                                          \
#name, check_property, NULL, report_seed, &(void (*)(struct sample *)) \
        {                                                                      \
            name                                                               \
        }                                                                      \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(measures_follow_the_type_map),
        PROPERTY(any_range_packs),
        PROPERTY(unpacking_changes_only_its_range),
        PROPERTY(copying_goes_through_the_packed_form),
        PROPERTY(runs_are_visited_whole_and_in_order),
        PROPERTY(a_span_has_the_runs_that_lie_close_together),
        PROPERTY(elements_are_counted_at_every_boundary),
        PROPERTY(external32_is_big_endian_and_comes_back),
        PROPERTY(a_serialized_datatype_comes_back_alike),
    };
    datatype_predefine_all();
    datatype_register_attributes();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
