/* Seeded fuzzing of all that the libfabric transport parses: the handshake, and the records in a packet. Each
 * input is a heap block of exactly its length, so that a sanitizer sees a read past its end. */
#include "base/compiler.h"
#include "base/memory.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/wire_format.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 20000 };

static const struct process_id caller = {11, 1}, target = {11, 2};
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

static bool admits(struct ofi_acceptor *acceptor, const void *bytes, size_t length)
{
    return handshake_admit(acceptor, bytes, length, &(struct process_id){0}, &(struct ofi_acceptance){0}) ==
           ADMISSION_GRANTED;
}

static void a_request_is_admitted_once_and_only_where_it_was_meant(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    struct ofi_request request;
    struct ofi_acceptance expected, acceptance;
    struct process_id connector;
    handshake_make_request(caller, target, &key, 0, &request, &expected);
    assert_false(admits(&(struct ofi_acceptor){.self = {11, 3}, .key = key}, &request, sizeof request));
    assert_false(admits(&(struct ofi_acceptor){.self = target, .key = {{9}}}, &request, sizeof request));
    assert_int_equal(handshake_admit(&acceptor, &request, sizeof request, &connector, &acceptance),
                     ADMISSION_GRANTED);
    assert_true(process_id_equal(connector, caller));
    assert_true(handshake_is_acceptance(&expected, &acceptance, sizeof acceptance));
    assert_false(admits(&acceptor, &request, sizeof request));
    handshake_forget_key(&acceptor);
}

static void a_request_is_not_admitted_again_after_its_nonce_is_forgotten(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    static struct ofi_request requests[3 * HANDSHAKE_NONCES_KEPT];
    uint32_t known = 0;
    for (size_t i = 0; i < array_length(requests); i++) {
        handshake_make_request(caller, target, &key, known, &requests[i], &(struct ofi_acceptance){0});
        if (!admits(&acceptor, &requests[i], sizeof *requests)) {
            assert_true(handshake_read_refusal(&(struct ofi_refusal){acceptor.admitted},
                                               sizeof(struct ofi_refusal), &known));
            handshake_make_request(caller, target, &key, known, &requests[i], &(struct ofi_acceptance){0});
            assert_true(admits(&acceptor, &requests[i], sizeof *requests));
        }
        assert_false(admits(&acceptor, &requests[below(i + 1)], sizeof *requests));
        if (i >= HANDSHAKE_NONCES_KEPT)
            assert_false(admits(&acceptor, &requests[i - HANDSHAKE_NONCES_KEPT], sizeof *requests));
    }
    assert_false(handshake_read_refusal(&(struct ofi_refusal){known}, sizeof(struct ofi_refusal), &known));
}

static void neither_an_old_acceptance_nor_the_requests_own_proof_will_do(UNUSED void **state)
{
    struct ofi_request request;
    struct ofi_acceptance old, expected;
    handshake_make_request(caller, target, &key, 0, &request, &old);
    handshake_make_request(caller, target, &key, 0, &request, &expected);
    assert_false(handshake_is_acceptance(&expected, &old, sizeof old));
    assert_false(handshake_is_acceptance(&expected, request.proof, sizeof request.proof));
}

static void a_damaged_handshake_is_refused_and_leaves_no_trace(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    struct ofi_request request;
    struct ofi_acceptance acceptance;
    handshake_make_request(caller, target, &key, 0, &request, &acceptance);
    for (int round = 0; round < ROUNDS; round++) {
        size_t length = sizeof request;
        uint8_t *bytes = damage(&request, &length);
        assert_false(admits(&acceptor, bytes, length));
        free(bytes);
        length = sizeof acceptance;
        bytes = damage(&acceptance, &length);
        assert_false(handshake_is_acceptance(&acceptance, bytes, length));
        free(bytes);
    }
    assert_true(admits(&acceptor, &request, sizeof request));
    handshake_forget_key(&acceptor);
}

static uint64_t count_records(const uint8_t *bytes, size_t length)
{
    uint64_t count = 0;
    size_t offset = 0;
    for (const struct ofi_record *record; (record = record_parse(bytes + offset, length - offset, count));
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
            struct ofi_record record = {
                .sequence = i, .kind = below(RECORD_KINDS), .payload_bytes = below(64)};
            memcpy(packet + length, &record, sizeof record);
            length += record_size(record.payload_bytes);
        }
        assert_int_equal(count_records(packet, length), count);
        uint8_t *bytes = damage(packet, &length);
        assert_in_range(count_records(bytes, length), 0, count);
        free(bytes);
    }
}

static void only_the_last_record_has_a_zcopy_payload_and_only_a_frame(UNUSED void **state)
{
    struct ofi_record records[2] = {{.kind = RECORD_FRAME, .zcopy_bytes = ZCOPY_LIMIT}};
    assert_non_null(record_parse(records, sizeof *records, 0));
    assert_null(record_parse(records, sizeof records, 0));
    records->zcopy_bytes++;
    assert_null(record_parse(records, sizeof *records, 0));
    *records = (struct ofi_record){.kind = RECORD_GET, .zcopy_bytes = 1};
    assert_null(record_parse(records, sizeof *records, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_admitted_once_and_only_where_it_was_meant),
        cmocka_unit_test(a_request_is_not_admitted_again_after_its_nonce_is_forgotten),
        cmocka_unit_test(neither_an_old_acceptance_nor_the_requests_own_proof_will_do),
        cmocka_unit_test(a_damaged_handshake_is_refused_and_leaves_no_trace),
        cmocka_unit_test(a_damaged_packet_yields_only_whole_records_in_order),
        cmocka_unit_test(only_the_last_record_has_a_zcopy_payload_and_only_a_frame),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
