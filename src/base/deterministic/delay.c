#include "base/deterministic/delay.h"

#include "base/clock.h"
#include "base/compiler.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A datagram and the news in it can be this late together many times over before a live rank is accused. */
#define MAX_CONTROL_DELAY (20 * MILLISECOND)
enum { CONTROL_DELAYS_PER_TIMEOUT = 256 };

/* Each seed has a style of its own, since no one mixture finds every kind of bug: some need a single message
 * to be very late, and some a rank that is always a little behind. */
enum victims { VICTIMS_NONE, VICTIMS_ALL, VICTIMS_SOME_RANKS, VICTIMS_SOME_PAIRS };

struct style {
    enum victims victims;
    uint64_t rarity;     /* one choice in so many is delayed */
    unsigned octaves;    /* a delay is up to 2 to the power of this, in microseconds */
    uint64_t full_count; /* of choices, after which delays grow rarer, so a long run takes little more time */
};

enum purpose { FOR_STYLE, FOR_VICTIM, FOR_DELAY };

static uint64_t draw(enum purpose purpose, enum delay_kind kind, uint64_t first, uint64_t second)
{
    uint64_t input[] = {purpose, kind, first, second};
    uint64_t number;
    _Static_assert(sizeof number == crypto_shorthash_BYTES &&
                       sizeof shared_state->delay_key == crypto_shorthash_KEYBYTES,
                   "SipHash");
    crypto_shorthash((uint8_t *)&number, (const uint8_t *)input, sizeof input, shared_state->delay_key);
    return number;
}

/* Takes a number below `limit` out of the random bits. */
static uint64_t take(uint64_t *bits, uint64_t limit)
{
    uint64_t number = *bits % limit;
    *bits /= limit;
    return number;
}

static struct style draw_style(enum delay_kind kind)
{
    static const enum victims victims[] = {VICTIMS_NONE,       VICTIMS_NONE,      VICTIMS_ALL,
                                           VICTIMS_ALL,        VICTIMS_ALL,       VICTIMS_SOME_RANKS,
                                           VICTIMS_SOME_RANKS, VICTIMS_SOME_PAIRS};
    static const struct {
        unsigned octaves;
        uint64_t expected_count;
    } lengths[] = {{7, 2048}, {12, 256}, {12, 256}, {15, 24}, {18, 3}};
    enum { RARITY_OCTAVES = 6, RARITY_OCTAVES_FOR_SOME = 2 };
    uint64_t bits = draw(FOR_STYLE, kind, 0, 0);
    struct style style = {.victims = victims[take(&bits, array_length(victims))]};
    style.rarity = style.victims == VICTIMS_ALL ? UINT64_C(2) << take(&bits, RARITY_OCTAVES)
                                                : UINT64_C(1) << take(&bits, RARITY_OCTAVES_FOR_SOME);
    size_t length = take(&bits, array_length(lengths));
    style.octaves = lengths[length].octaves;
    /* The delays of the control plane do not add up, and a failure may come at any time. */
    bool is_of_control_plane = kind == DELAY_DATAGRAM || kind == DELAY_NEWS;
    style.full_count = is_of_control_plane ? UINT64_MAX : lengths[length].expected_count * style.rarity;
    return style;
}

static bool is_victim(enum victims victims, enum delay_kind kind, const struct scheduled_process *receiver)
{
    enum { ONE_VICTIM_IN = 3 };
    if (victims == VICTIMS_NONE || victims == VICTIMS_ALL)
        return victims == VICTIMS_ALL;
    uint64_t other = victims == VICTIMS_SOME_PAIRS && receiver ? rank_key_of(receiver) : UINT64_MAX;
    return draw(FOR_VICTIM, kind, rank_key_of(own_process), other) % ONE_VICTIM_IN == 0;
}

static int64_t draw_delay(enum delay_kind kind, uint64_t count, const struct scheduled_process *receiver)
{
    static struct style styles[DELAY_KIND_COUNT];
    struct style *style = &styles[kind];
    if (!style->rarity)
        *style = draw_style(kind);
    if (!is_victim(style->victims, kind, receiver))
        return 0;
    uint64_t bits = draw(FOR_DELAY, kind, rank_key_of(own_process), count);
    if (take(&bits, style->rarity * (1 + count / style->full_count)) != 0)
        return 0;
    /* Half are in the longest octave, and the others are spread evenly over all. */
    uint64_t octave = take(&bits, 2) ? style->octaves - 1 : take(&bits, style->octaves);
    uint64_t shortest = UINT64_C(1) << octave;
    int64_t delay = (int64_t)(shortest + take(&bits, shortest)) * MICROSECOND;
    return kind == DELAY_DATAGRAM || kind == DELAY_NEWS ? MIN(delay, shared_state->control_delay_limit)
                                                        : delay;
}

void delay_draw_from(const char *seed, int64_t failure_timeout)
{
    shared_state->draws_delays = true;
    crypto_generichash(shared_state->delay_key, sizeof shared_state->delay_key, (const uint8_t *)seed,
                       strlen(seed), NULL, 0);
    shared_state->control_delay_limit = MIN(MAX_CONTROL_DELAY, failure_timeout / CONTROL_DELAYS_PER_TIMEOUT);
}

static int compare_choices(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct delay, duration));
}

bool delay_take_from(const struct delay *delays, size_t count)
{
    if (!count)
        return true;
    shared_state->given_delays = shared_allocate(count * sizeof *delays);
    shared_state->given_delay_count = (uint32_t)count;
    struct delay *sorted = memcpy(shared_pointer(shared_state->given_delays), delays, count * sizeof *delays);
    qsort(sorted, count, sizeof *sorted, compare_choices);
    for (size_t i = 1; i < count; i++)
        if (compare_choices(&sorted[i - 1], &sorted[i]) == 0)
            return false;
    return true;
}

static int64_t find_given(const struct delay *choice)
{
    if (!shared_state->given_delay_count)
        return 0;
    const struct delay *given = bsearch(choice, shared_pointer(shared_state->given_delays),
                                        shared_state->given_delay_count, sizeof *choice, compare_choices);
    return given ? given->duration : 0;
}

int64_t delay_choose(enum delay_kind kind, const struct scheduled_process *receiver)
{
    struct delay delay = {.kind = kind,
                          .world_serial = own_process->world_serial,
                          .rank = own_process->id.rank,
                          .count = ++own_process->choice_counts[kind]};
    delay.duration =
        shared_state->draws_delays ? draw_delay(kind, delay.count, receiver) : find_given(&delay);
    if (delay.duration && shared_state->records_delays) {
        shared_offset block = shared_allocate(sizeof(struct recorded_delay));
        *(struct recorded_delay *)shared_pointer(block) =
            (struct recorded_delay){.delay = delay, .earlier = shared_state->recorded_delays};
        shared_state->recorded_delays = block;
    }
    return delay.duration;
}
