/* The agreement's state machine under seeded schedules, in which a member may die between any two sends. */
#include "base/compiler.h"
#include "base/memory.h"
#include "ft/protocol/agreement.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { MOST_MEMBERS = 12, ROUNDS = 3, SCHEDULES = 20000 };

#define expect(condition) ((condition) ? (void)0 : disappoint(#condition))

struct parcel {
    struct parcel *prev, *next;
    bool certain;
    uint32_t from, to, step;
    size_t length;
    _Alignas(8) uint8_t bytes[];
};

struct member {
    struct agreement machine;
    bool dead, failed, closing, destroyed;
    int sends_left; /* before it dies; negative for never */
    uint32_t started, seen;
    uint32_t told; /* a bit for each member whose end it knows */
    struct parcel *inbox[MOST_MEMBERS];
};

struct outcome {
    bool known, unacked_failure;
    uint64_t flags;
    uint32_t absent;
};

static struct world {
    unsigned seed, random;
    uint32_t size;
    struct member members[MOST_MEMBERS];
    struct outcome outcomes[ROUNDS];
} world;

static void disappoint(const char *condition)
{
    fail_msg("seed %u: not %s", world.seed, condition);
}

static uint32_t below(uint32_t bound)
{
    return (uint32_t)rand_r(&world.random) % bound;
}

static struct parcel *wrap(const struct agreement_message *message, const uint32_t *absent)
{
    size_t length = sizeof *message + message->absent_count * sizeof *absent;
    struct parcel *parcel = memory_zeroed(1, sizeof *parcel + length);
    parcel->length = length;
    memcpy(parcel->bytes, message, sizeof *message);
    if (absent)
        memcpy(parcel->bytes + sizeof *message, absent, length - sizeof *message);
    return parcel;
}

static bool send_or_die(struct agreement *machine, uint32_t to, const struct agreement_message *message,
                        const uint32_t *absent)
{
    struct member *sender = container_of(machine, struct member, machine);
    if (sender->sends_left == 0)
        sender->dead = true;
    if (sender->dead)
        return false;
    sender->sends_left--;
    struct parcel *parcel = wrap(message, absent);
    parcel->certain = machine->setup.one_host && below(4) > 0;
    DL_APPEND(world.members[to].inbox[machine->setup.self], parcel);
    return parcel->certain;
}

static void drop_parcels(struct parcel **inbox)
{
    struct parcel *parcel, *next;
    DL_FOREACH_SAFE (*inbox, parcel, next)
        free(parcel);
    *inbox = NULL;
}

static void check_decision(struct member *member, uint32_t round)
{
    const struct agreement_value *value = &member->machine.decision;
    struct outcome outcome = {true, value->unacked_failure, value->flags, 0}, *first = &world.outcomes[round];
    bool failure = false;
    for (uint32_t i = 0; i < value->absent_count; i++) {
        outcome.absent |= 1U << value->absent[i];
        failure |= world.members[value->absent[i]].failed;
    }
    if (!first->known)
        *first = outcome;
    expect(first->flags == outcome.flags && first->absent == outcome.absent &&
           first->unacked_failure == outcome.unacked_failure);
    /* Each member clears its own bit, so the flags show who contributed. */
    expect(~outcome.flags == (((1U << world.size) - 1) & ~outcome.absent));
    expect((outcome.absent & ~member->told) == 0 && outcome.unacked_failure == failure);
    for (uint32_t i = 0; i < world.size; i++)
        expect(outcome.absent >> i & 1 || world.members[i].started > round);
}

static void observe(struct member *member)
{
    if (member->dead || member->destroyed)
        return;
    if (member->machine.phase == AGREEMENT_CLOSED) {
        for (uint32_t i = 0; i < world.size; i++)
            expect(world.members[i].dead || world.members[i].seen == ROUNDS);
        agreement_destroy(&member->machine);
        member->destroyed = true;
    } else if (member->machine.round > member->seen) {
        check_decision(member, member->seen++);
        member->dead = member->sends_left >= 0 && below(3) == 0;
    }
}

static bool start_next(struct member *member)
{
    if (member->closing || member->machine.phase != AGREEMENT_IDLE)
        return false;
    bool unacked_failure = false;
    for (uint32_t i = 0; i < world.size; i++)
        unacked_failure |= member->told >> i & 1 && world.members[i].failed;
    member->closing = member->started++ == ROUNDS;
    if (member->closing)
        agreement_close(&member->machine);
    else
        agreement_start(&member->machine, ~(UINT64_C(1) << member->machine.setup.self), unacked_failure);
    return true;
}

static bool deliver(struct member *member, uint32_t from)
{
    struct parcel *parcel = member->inbox[from];
    struct agreement_message reply;
    if (!parcel)
        return false;
    DL_DELETE(member->inbox[from], parcel);
    if (!member->destroyed)
        agreement_receive(&member->machine, from, parcel->bytes, parcel->length);
    else if (agreement_answer_closed(parcel->bytes, parcel->length, &reply) && reply.kind)
        send_or_die(&member->machine, from, &reply, NULL);
    free(parcel);
    return true;
}

/* The news may overtake whatever was not certain to arrive. */
static bool tell_end(struct member *member, uint32_t other)
{
    if (!world.members[other].dead || member->told >> other & 1)
        return false;
    struct parcel *parcel;
    DL_FOREACH (member->inbox[other], parcel)
        if (parcel->certain)
            return deliver(member, other);
    drop_parcels(&member->inbox[other]);
    member->told |= 1U << other;
    if (!member->destroyed)
        agreement_note_termination(&member->machine, other, world.members[other].failed);
    return true;
}

static bool advance(struct member *member)
{
    if (member->destroyed || !member->machine.view_changed)
        return false;
    agreement_advance(&member->machine);
    return true;
}

static bool act(uint32_t choice)
{
    uint32_t other = choice / world.size % world.size, action = choice / world.size / world.size % 3;
    struct member *member = &world.members[choice % world.size];
    if (member->dead)
        return false;
    bool acted = action == 0   ? deliver(member, other)
                 : action == 1 ? tell_end(member, other)
                 : other % 2   ? advance(member)
                               : start_next(member);
    observe(member);
    return acted;
}

static void run_schedule(unsigned seed)
{
    world = (struct world){.seed = seed, .random = seed};
    world.size = 1 + below(below(4) ? 5 : MOST_MEMBERS);
    struct agreement_setup setup = {
        .size = world.size, .fan_out = 2 + below(3), .one_host = below(2), .send = send_or_die};
    for (uint32_t odds = 1 + below(4); setup.self < world.size; setup.self++) {
        struct member *member = &world.members[setup.self];
        agreement_create(&member->machine, &setup);
        member->sends_left = below(5) < odds ? (int)below(20) : -1;
        member->failed = below(4) > 0;
    }
    uint32_t choices = 3 * world.size * world.size;
    for (uint32_t tried = 0; tried < choices;) {
        // NOLINTNEXTLINE(misc-redundant-expression): each call draws anew
        if (act(below(choices)) || act(below(choices)) || act(below(choices)))
            continue;
        uint32_t first = below(choices);
        for (tried = 0; tried < choices && !act(first + tried);)
            tried++;
    }
    for (struct member *member = world.members; member < world.members + world.size; member++) {
        expect(member->dead || member->destroyed);
        if (!member->destroyed)
            agreement_destroy(&member->machine);
        for (uint32_t i = 0; i < world.size; i++)
            drop_parcels(&member->inbox[i]);
    }
}

/* Rules: AGREE-1, AGREE-2, AGREE-3, AGREE-5 */
static void all_decide_alike_and_close_whoever_dies_and_whenever(UNUSED void **state)
{
    const char *wanted = getenv("TEST_SCHEDULES");
    for (unsigned seed = 0; seed < (wanted ? strtoul(wanted, NULL, 10) : SCHEDULES); seed++)
        run_schedule(seed);
}

static struct parcel *queue;
static uint32_t step, messages;

static bool send_in_step(struct agreement *machine, uint32_t to, const struct agreement_message *message,
                         const uint32_t *absent)
{
    struct parcel *parcel = wrap(message, absent);
    parcel->from = machine->setup.self;
    parcel->to = to;
    parcel->step = step + 1;
    DL_APPEND(queue, parcel);
    messages++;
    return machine->setup.one_host;
}

static void run_without_failures(uint32_t size, uint32_t fan_out, bool one_host)
{
    struct agreement *machines = memory_zeroed(size, sizeof *machines);
    step = messages = 0;
    for (uint32_t i = 0; i < size; i++) {
        agreement_create(&machines[i], &(struct agreement_setup){i, size, fan_out, one_host, send_in_step});
        agreement_start(&machines[i], 1, false);
    }
    for (struct parcel *parcel; (parcel = queue); free(parcel)) {
        DL_DELETE(queue, parcel);
        step = parcel->step;
        agreement_receive(&machines[parcel->to], parcel->from, parcel->bytes, parcel->length);
    }
    for (uint32_t i = 0; i < size; i++) {
        assert_true(machines[i].round == 1 && machines[i].decision.flags == 1 && !machines[i].kept);
        agreement_destroy(&machines[i]);
    }
    free(machines);
}

/* Rules: AGREE-4 */
static void without_failures_the_steps_grow_with_the_logarithm(UNUSED void **state)
{
    for (uint32_t depth = 1, size = 8; size <= 32768; depth++, size *= 8) {
        run_without_failures(size, 8, false);
        assert_int_equal(step, 4 * depth);
        assert_int_equal(messages, 4 * (size - 1));
    }
}

static void one_host_needs_two_steps_and_a_pair_one(UNUSED void **state)
{
    run_without_failures(16, 32, true);
    assert_int_equal(step, 2);
    run_without_failures(2, 32, true);
    assert_int_equal(step, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_decide_alike_and_close_whoever_dies_and_whenever),
        cmocka_unit_test(without_failures_the_steps_grow_with_the_logarithm),
        cmocka_unit_test(one_host_needs_two_steps_and_a_pair_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
