/* The checks on a window's packets: each field of a good packet is spoilt in turn. */
#include "core/datatype/predefined.h"
#include "core/op/op.h"
#include "core/rma/packet.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANKS = 4 };

static int32_t handle_of(const void *handle)
{
    return (int32_t)(intptr_t)handle;
}

/* On the second half of four ints. */
static struct packet operation(enum packet_kind kind)
{
    return (struct packet){.kind = kind,
                           .rank = RANKS - 1,
                           .value = kind == PACKET_ACCUMULATE ? handle_of(MPI_SUM) : 0,
                           .basic = handle_of(MPI_INT),
                           .fetch = kind == PACKET_GET || kind == PACKET_SWAP,
                           .count = 4,
                           .offset = 8,
                           .length = 8};
}

static bool is_accepted(struct packet packet, size_t body_bytes)
{
    return packet_is_well_formed(&packet, sizeof packet + body_bytes, RANKS) &&
           (packet.kind > PACKET_SWAP || packet_fits_datatype(&packet, datatype_predefined(MPI_INT)));
}

#define ASSERT_REFUSED(good, body_bytes, field, bad)   \
    do {                                               \
        struct packet spoilt = good;                   \
        assert_true(is_accepted(spoilt, body_bytes));  \
        spoilt.field = bad;                            \
        assert_false(is_accepted(spoilt, body_bytes)); \
    } while (0)

static void kinds_and_ranks_are_in_range(UNUSED void **state)
{
    struct packet flush = {.kind = PACKET_FLUSH}, lock = {.kind = PACKET_LOCK, .value = MPI_LOCK_SHARED};
    struct packet refusal = {.kind = PACKET_LOCK_REFUSED, .value = MPIX_ERR_PROC_FAILED};
    ASSERT_REFUSED(flush, 0, kind, -1);
    ASSERT_REFUSED(flush, 0, kind, PACKET_KINDS);
    ASSERT_REFUSED(flush, 0, rank, -1);
    ASSERT_REFUSED(flush, 0, rank, RANKS);
    ASSERT_REFUSED(lock, 0, value, 0);
    ASSERT_REFUSED(refusal, 0, address, RANKS);
    ASSERT_REFUSED((struct packet){.kind = PACKET_PERMIT_GRANT}, 0, value, -1);
    ASSERT_REFUSED((struct packet){.kind = PACKET_CLEAR}, 0, value, 2);
    ASSERT_REFUSED((struct packet){.kind = PACKET_PERMIT_HOLDER}, 0, address, RANKS + 1);
    assert_false(packet_is_well_formed(&flush, sizeof flush - 1, RANKS));
    assert_false(is_accepted(flush, 1));
}

static void the_holders_of_a_lock_are_ranks(UNUSED void **state)
{
    struct {
        struct packet packet;
        int32_t holders[2];
    } report = {.packet = {.kind = PACKET_LOCK_HOLDERS, .count = 2}, .holders = {0, RANKS - 1}};
    assert_true(packet_is_well_formed(&report.packet, sizeof report, RANKS));
    assert_false(packet_is_well_formed(&report.packet, sizeof report - 1, RANKS));
    report.holders[1] = RANKS;
    assert_false(packet_is_well_formed(&report.packet, sizeof report, RANKS));
}

static void lengths_match_the_bytes_that_came(UNUSED void **state)
{
    const size_t operand_bytes[] = {
        [PACKET_PUT] = 8, [PACKET_GET] = 0, [PACKET_ACCUMULATE] = 8, [PACKET_SWAP] = 16};
    for (int kind = PACKET_PUT; kind <= PACKET_SWAP; kind++) {
        size_t bytes = operand_bytes[kind];
        ASSERT_REFUSED(operation(kind), bytes, length, 12);
        ASSERT_REFUSED(operation(kind), bytes, length, UINT64_MAX);
        ASSERT_REFUSED(operation(kind), bytes, datatype_bytes, bytes + 1);
        assert_false(is_accepted(operation(kind), bytes + 1));
    }
    struct packet data = {.kind = PACKET_DATA, .fetch = 1, .length = 8};
    ASSERT_REFUSED(data, 8, length, 9);
    ASSERT_REFUSED(operation(PACKET_SWAP), 16, fetch, 0);
}

static void an_operation_with_a_message_has_no_operand_and_no_fragments(UNUSED void **state)
{
    struct packet sum = operation(PACKET_ACCUMULATE);
    sum.has_message = true;
    sum.offset = 0;
    ASSERT_REFUSED(sum, 0, offset, 4);
    ASSERT_REFUSED(sum, 0, fetch, 1);
    ASSERT_REFUSED(sum, 0, length, 20);
    ASSERT_REFUSED(sum, 0, value, handle_of(MPI_INT));
    ASSERT_REFUSED(sum, 0, kind, PACKET_SWAP);
    assert_false(is_accepted(sum, 8));
}

static void a_piece_lies_within_its_buffer(UNUSED void **state)
{
    ASSERT_REFUSED(operation(PACKET_PUT), 8, offset, 9);
    ASSERT_REFUSED(operation(PACKET_PUT), 8, offset, UINT64_MAX - 3);
    ASSERT_REFUSED(operation(PACKET_PUT), 8, count, 3);
    ASSERT_REFUSED(operation(PACKET_PUT), 8, count, (UINT64_C(1) << 62) + 4);
    ASSERT_REFUSED(operation(PACKET_ACCUMULATE), 8, offset, 2);
}

static void handles_name_predefined_objects(UNUSED void **state)
{
    ASSERT_REFUSED(operation(PACKET_PUT), 8, basic, 0);
    ASSERT_REFUSED(operation(PACKET_PUT), 8, basic, handle_of(MPI_SUM));
    ASSERT_REFUSED(operation(PACKET_PUT), 8, basic, 1 << 20);
    ASSERT_REFUSED(operation(PACKET_ACCUMULATE), 8, value, -1);
    ASSERT_REFUSED(operation(PACKET_ACCUMULATE), 8, value, handle_of(MPI_INT));
    ASSERT_REFUSED(operation(PACKET_ACCUMULATE), 8, value, handle_of(MPI_MAXLOC));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kinds_and_ranks_are_in_range),
        cmocka_unit_test(the_holders_of_a_lock_are_ranks),
        cmocka_unit_test(lengths_match_the_bytes_that_came),
        cmocka_unit_test(a_piece_lies_within_its_buffer),
        cmocka_unit_test(an_operation_with_a_message_has_no_operand_and_no_fragments),
        cmocka_unit_test(handles_name_predefined_objects)};
    datatype_predefine_all();
    op_predefine_all();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
