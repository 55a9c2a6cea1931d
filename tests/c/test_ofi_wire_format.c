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
    struct ofi_request request;
    return handshake_parse_request(bytes, length, &request) &&
           handshake_admit(acceptor, &request, &(struct handshake){0}) == ADMISSION_GRANTED;
}

static struct handshake first_request(struct ofi_request *request)
{
    struct handshake handshake;
    handshake_begin(&handshake, caller, target, &key);
    handshake_make_request(&handshake, false, request);
    return handshake;
}

static void a_request_is_admitted_once_and_only_where_it_was_meant(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    struct ofi_request request;
    struct ofi_acceptance acceptance;
    struct handshake connector = first_request(&request), listener;
    assert_false(admits(&(struct ofi_acceptor){.self = {11, 3}, .key = key}, &request, REQUEST_BYTES));
    assert_false(admits(&(struct ofi_acceptor){.self = target, .key = {{9}}}, &request, REQUEST_BYTES));
    assert_int_equal(handshake_admit(&acceptor, &request, &listener), ADMISSION_GRANTED);
    assert_true(process_id_equal(listener.connector, caller));
    assert_int_equal(listener.token, connector.token);
    handshake_make_acceptance(&listener, &request, &acceptance);
    assert_true(handshake_is_acceptance(&connector, &acceptance, sizeof acceptance));
    assert_false(admits(&acceptor, &request, REQUEST_BYTES));
    assert_false(handshake_admit_again(&listener, &request));
}

static void either_end_can_connect_again_but_no_recorded_request_can(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    struct ofi_request request;
    struct handshake ends[2] = {first_request(&request)};
    assert_int_equal(handshake_admit(&acceptor, &request, &ends[1]), ADMISSION_GRANTED);
    for (int round = 0; round < 100; round++) {
        size_t asker = below(2);
        handshake_make_request(&ends[asker], true, &request);
        assert_false(handshake_admit_again(&ends[asker], &request));
        assert_false(admits(&(struct ofi_acceptor){.self = target, .key = key}, &request, REQUEST_BYTES));
        assert_true(handshake_admit_again(&ends[1 - asker], &request));
        assert_false(handshake_admit_again(&ends[1 - asker], &request));
        request.attempt++;
        assert_false(handshake_admit_again(&ends[1 - asker], &request));
    }
}

static enum refusal_reason read_stale(struct handshake *handshake, uint32_t admitted)
{
    return handshake_read_refusal(handshake, &(struct ofi_refusal){REFUSAL_STALE, admitted},
                                  sizeof(struct ofi_refusal));
}

static void a_request_is_not_admitted_again_after_its_nonce_is_forgotten(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    static struct ofi_request requests[3 * HANDSHAKE_NONCES_KEPT];
    for (size_t i = 0; i < array_length(requests); i++) {
        struct handshake handshake = first_request(&requests[i]);
        if (!admits(&acceptor, &requests[i], REQUEST_BYTES)) {
            assert_int_equal(read_stale(&handshake, acceptor.admitted), REFUSAL_STALE);
            assert_int_equal(read_stale(&handshake, acceptor.admitted), REFUSAL_NONE);
            handshake_make_request(&handshake, false, &requests[i]);
            assert_true(admits(&acceptor, &requests[i], REQUEST_BYTES));
        }
        assert_false(admits(&acceptor, &requests[below(i + 1)], REQUEST_BYTES));
        if (i >= HANDSHAKE_NONCES_KEPT)
            assert_false(admits(&acceptor, &requests[i - HANDSHAKE_NONCES_KEPT], REQUEST_BYTES));
    }
}

static void neither_an_old_acceptance_nor_the_requests_own_proof_will_do(UNUSED void **state)
{
    struct ofi_request request;
    struct handshake handshake = first_request(&request);
    struct ofi_acceptance old = handshake.expected;
    handshake_make_request(&handshake, false, &request);
    assert_false(handshake_is_acceptance(&handshake, &old, sizeof old));
    assert_false(handshake_is_acceptance(&handshake, request.proof, sizeof request.proof));
}

static void a_damaged_handshake_is_refused_and_leaves_no_trace(UNUSED void **state)
{
    struct ofi_acceptor acceptor = {.self = target, .key = key};
    struct ofi_request request;
    struct handshake handshake = first_request(&request);
    for (int round = 0; round < ROUNDS; round++) {
        size_t length = REQUEST_BYTES;
        uint8_t *bytes = damage(&request, &length);
        assert_false(admits(&acceptor, bytes, length));
        free(bytes);
        length = sizeof handshake.expected;
        bytes = damage(&handshake.expected, &length);
        assert_false(handshake_is_acceptance(&handshake, bytes, length));
        free(bytes);
    }
    assert_true(admits(&acceptor, &request, REQUEST_BYTES));
}

/* Checks that each record that is parsed lies within the bytes. */
static uint64_t count_records(const uint8_t *bytes, size_t length)
{
    uint64_t count = 0;
    size_t offset = 0;
    for (const struct ofi_record *record; (record = record_parse(bytes + offset, length - offset)); count++) {
        assert_in_range(record->kind, 0, RECORD_KINDS - 1);
        offset += record_size(record->payload_bytes);
        assert_in_range(offset, sizeof *record + record->payload_bytes, length);
    }
    return count;
}

static void a_damaged_packet_yields_only_whole_records(UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        _Alignas(RECORD_ALIGNMENT) uint8_t packet[1024] = {0};
        uint64_t count = 1 + below(8);
        size_t length = 0;
        for (uint64_t i = 0; i < count; i++) {
            struct ofi_record record = {.kind = below(RECORD_KINDS), .payload_bytes = below(64)};
            memcpy(packet + length, &record, sizeof record);
            length += record_size(record.payload_bytes);
        }
        assert_int_equal(count_records(packet, length), count);
        uint8_t *bytes = damage(packet, &length);
        count_records(bytes, length);
        free(bytes);
    }
}

static void only_a_data_packet_has_a_zcopy_payload(UNUSED void **state)
{
    struct packet_header header = {.kind = PACKET_DATA, .zcopy_bytes = ZCOPY_LIMIT};
    assert_non_null(packet_header_parse(&header, sizeof header));
    assert_null(packet_header_parse(&header, sizeof header - 1));
    header.zcopy_bytes++;
    assert_null(packet_header_parse(&header, sizeof header));
    assert_null(
        packet_header_parse(&(struct packet_header){.kind = PACKET_ACK, .zcopy_bytes = 1}, sizeof header));
    assert_null(packet_header_parse(&(struct packet_header){.kind = PACKET_KINDS}, sizeof header));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_admitted_once_and_only_where_it_was_meant),
        cmocka_unit_test(a_request_is_not_admitted_again_after_its_nonce_is_forgotten),
        cmocka_unit_test(neither_an_old_acceptance_nor_the_requests_own_proof_will_do),
        cmocka_unit_test(a_damaged_handshake_is_refused_and_leaves_no_trace),
        cmocka_unit_test(a_damaged_packet_yields_only_whole_records),
        cmocka_unit_test(only_a_data_packet_has_a_zcopy_payload),
        cmocka_unit_test(either_end_can_connect_again_but_no_recorded_request_can),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
