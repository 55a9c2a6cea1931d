/* Seeded fuzzing of all that the libfabric transport parses: the handshake, and the records in a packet. Each
 * input is a heap block of exactly its length, so that a sanitizer sees a read past its end. */
#include "base/compiler.h"
#include "base/memory.h"
#include "transport/fabric/handshake.h"
#include "transport/fabric/record.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 20000 };

static const struct process_id caller = {11, 1}, called = {11, 2};
static const struct world_key key = {{1, 2, 3}};
static unsigned seed = 1;

static size_t below(size_t limit)
{
    return limit ? (size_t)rand_r(&seed) % limit : 0;
}

/* A copy that has some bits flipped, or is cut short. */
static uint8_t *damage(const void *original, size_t *length)
{
    if (below(4) == 0) {
        *length = 1 + below(*length - 1);
        return memory_copy(original, *length);
    }
    uint8_t *copy = memory_copy(original, *length);
    while (below(2) || memcmp(copy, original, *length) == 0)
        copy[below(*length)] ^= (uint8_t)(1 << below(8));
    return copy;
}

static bool admits(struct doorman *doorman, const void *bytes, size_t length)
{
    return handshake_admit(doorman, bytes, length, &(struct process_id){0}, &(struct welcome){0}) ==
           ADMISSION_GRANTED;
}

static void a_greeting_is_admitted_once_and_only_where_it_was_meant(UNUSED void **state)
{
    struct doorman doorman = {.self = called, .key = key};
    struct greeting greeting;
    struct welcome expected, welcome;
    struct process_id visitor;
    handshake_greet(caller, called, &key, 0, &greeting, &expected);
    assert_false(admits(&(struct doorman){.self = {11, 3}, .key = key}, &greeting, sizeof greeting));
    assert_false(admits(&(struct doorman){.self = called, .key = {{9}}}, &greeting, sizeof greeting));
    assert_int_equal(handshake_admit(&doorman, &greeting, sizeof greeting, &visitor, &welcome),
                     ADMISSION_GRANTED);
    assert_true(process_id_equal(visitor, caller));
    assert_true(handshake_is_welcome(&expected, &welcome, sizeof welcome));
    assert_false(admits(&doorman, &greeting, sizeof greeting));
    handshake_dismiss(&doorman);
}

static void a_greeting_is_not_admitted_again_after_its_nonce_is_forgotten(UNUSED void **state)
{
    struct doorman doorman = {.self = called, .key = key};
    static struct greeting greetings[3 * HANDSHAKE_NONCES_KEPT];
    uint32_t known = 0;
    for (size_t i = 0; i < array_length(greetings); i++) {
        handshake_greet(caller, called, &key, known, &greetings[i], &(struct welcome){0});
        if (!admits(&doorman, &greetings[i], sizeof *greetings)) {
            assert_true(
                handshake_read_refusal(&(struct refusal){doorman.admitted}, sizeof(struct refusal), &known));
            handshake_greet(caller, called, &key, known, &greetings[i], &(struct welcome){0});
            assert_true(admits(&doorman, &greetings[i], sizeof *greetings));
        }
        assert_false(admits(&doorman, &greetings[below(i + 1)], sizeof *greetings));
        if (i >= HANDSHAKE_NONCES_KEPT)
            assert_false(admits(&doorman, &greetings[i - HANDSHAKE_NONCES_KEPT], sizeof *greetings));
    }
    assert_false(handshake_read_refusal(&(struct refusal){known}, sizeof(struct refusal), &known));
}

static void neither_an_old_welcome_nor_the_callers_own_proof_will_do(UNUSED void **state)
{
    struct greeting greeting;
    struct welcome old, expected;
    handshake_greet(caller, called, &key, 0, &greeting, &old);
    handshake_greet(caller, called, &key, 0, &greeting, &expected);
    assert_false(handshake_is_welcome(&expected, &old, sizeof old));
    assert_false(handshake_is_welcome(&expected, greeting.proof, sizeof greeting.proof));
}

static void a_damaged_handshake_is_refused_and_leaves_no_trace(UNUSED void **state)
{
    struct doorman doorman = {.self = called, .key = key};
    struct greeting greeting;
    struct welcome welcome;
    handshake_greet(caller, called, &key, 0, &greeting, &welcome);
    for (int round = 0; round < ROUNDS; round++) {
        size_t length = sizeof greeting;
        uint8_t *bytes = damage(&greeting, &length);
        assert_false(admits(&doorman, bytes, length));
        free(bytes);
        length = sizeof welcome;
        bytes = damage(&welcome, &length);
        assert_false(handshake_is_welcome(&welcome, bytes, length));
        free(bytes);
    }
    assert_true(admits(&doorman, &greeting, sizeof greeting));
    handshake_dismiss(&doorman);
}

static uint64_t count_records(const uint8_t *bytes, size_t length)
{
    uint64_t count = 0;
    size_t offset = 0;
    for (const struct record *record; (record = record_parse(bytes + offset, length - offset, count));
         count++) {
        assert_in_range(record->kind, 0, RECORD_KINDS - 1);
        assert_int_equal(record->sequence, count);
        offset += record_size(record->payload_bytes);
        assert_in_range(offset, sizeof *record + record->payload_bytes, length);
    }
    return count;
}

static void a_damaged_packet_yields_only_whole_records_in_order(UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        _Alignas(RECORD_ALIGNMENT) uint8_t packet[1024] = {0};
        uint64_t count = 1 + below(8);
        size_t length = 0;
        for (uint64_t i = 0; i < count; i++) {
            struct record record = {.sequence = i, .kind = below(RECORD_KINDS), .payload_bytes = below(64)};
            memcpy(packet + length, &record, sizeof record);
            length += record_size(record.payload_bytes);
        }
        assert_int_equal(count_records(packet, length), count);
        uint8_t *bytes = damage(packet, &length);
        assert_in_range(count_records(bytes, length), 0, count);
        free(bytes);
    }
}

static void only_the_last_record_has_an_attachment_and_only_a_frame(UNUSED void **state)
{
    struct record records[2] = {{.kind = RECORD_FRAME, .attached_bytes = ATTACHMENT_LIMIT}};
    assert_non_null(record_parse(records, sizeof *records, 0));
    assert_null(record_parse(records, sizeof records, 0));
    records->attached_bytes++;
    assert_null(record_parse(records, sizeof *records, 0));
    *records = (struct record){.kind = RECORD_PULL, .attached_bytes = 1};
    assert_null(record_parse(records, sizeof *records, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_greeting_is_admitted_once_and_only_where_it_was_meant),
        cmocka_unit_test(a_greeting_is_not_admitted_again_after_its_nonce_is_forgotten),
        cmocka_unit_test(neither_an_old_welcome_nor_the_callers_own_proof_will_do),
        cmocka_unit_test(a_damaged_handshake_is_refused_and_leaves_no_trace),
        cmocka_unit_test(a_damaged_packet_yields_only_whole_records_in_order),
        cmocka_unit_test(only_the_last_record_has_an_attachment_and_only_a_frame),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
