/* Groups and the runs of a split against plain arrays, for members in random and in regular orders.
 * GROUP_TRIALS sets the number of trials. */
#include "base/clock.h"
#include "core/constructor/color_runs.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/group/set_operations.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { WORLDS = 3, WORLD_SIZE = 700, MAX_MEMBERS = WORLDS * WORLD_SIZE, OWN_WORLD = 2, OWN_RANK = 350 };

struct model {
    int size;
    struct process_id members[MAX_MEMBERS];
    int rank_of[WORLDS + 1][WORLD_SIZE]; /* plus 1 */
};

static int trials = 60;

static int below(int bound)
{
    return (int)(random() % bound);
}

static int model_rank(const struct model *model, struct process_id id)
{
    return model->rank_of[id.world][id.rank] ? model->rank_of[id.world][id.rank] - 1 : MPI_UNDEFINED;
}

static void model_add(struct model *model, struct process_id id)
{
    if (model_rank(model, id) != MPI_UNDEFINED)
        return;
    model->members[model->size++] = id;
    model->rank_of[id.world][id.rank] = model->size;
}

/* Pieces with strides of either sign, which cross each other and skip what is taken. */
static void draw_model(struct model *model)
{
    memset(model, 0, sizeof *model);
    int longest = 1 + below(below(2) ? 4 : 200), widest = 1 + below(below(2) ? 3 : 40),
        worlds = 1 + below(WORLDS);
    for (int pieces = below(below(2) ? 5 : 300); pieces > 0; pieces--) {
        uint64_t world = 1 + (uint64_t)(1 + below(worlds)) % WORLDS;
        int stride = (1 + below(widest)) * (below(3) ? 1 : -1);
        for (int rank = below(WORLD_SIZE), left = 1 + below(longest);
             left > 0 && rank >= 0 && rank < WORLD_SIZE; rank += stride, left--)
            model_add(model, (struct process_id){world, (uint64_t)rank});
    }
}

static struct group *group_of(const struct model *model)
{
    struct member_list list = {0};
    for (int rank = 0; rank < model->size; rank++)
        member_list_append(&list, model->members[rank]);
    return group_from_list(NULL, &list);
}

/* Releases the group. */
static void assert_matches(struct group *group, const struct model *model)
{
    assert_int_equal(group->size, model->size);
    assert_int_equal(group->rank, model_rank(model, library_engine->self->contact.id));
    for (int rank = 0; rank < model->size; rank++)
        assert_true(process_id_equal(group_member_id(group, rank), model->members[rank]));
    for (struct process_id id = {1, 0}; id.world <= WORLDS; id.world++)
        for (id.rank = 0; id.rank < WORLD_SIZE; id.rank++)
            assert_int_equal(group_rank_of_id(group, id), model_rank(model, id));
    struct process_span *spans = NULL;
    size_t span_count = 0;
    int covered = 0;
    member_list_add_spans(&group->members, &spans, &span_count);
    member_list_add_spans(&group->members, &spans, &span_count);
    span_count = process_spans_join(spans, span_count);
    for (size_t i = 0; i < span_count; i++)
        for (uint32_t j = 0; j < spans[i].count; j++, covered++)
            assert_true(model->rank_of[spans[i].world][spans[i].first + j]);
    assert_int_equal(covered, model->size);
    free(spans);
    /* However it was made. */
    struct group *plain = group_of(model);
    int comparison;
    group_compare(group, plain, &comparison);
    assert_int_equal(comparison, MPI_IDENT);
    assert_int_equal(group_digest(group), group_digest(plain));
    group_release(plain);
    group_release(group);
}

static struct model first, second, expected;

static void expect_those_of_first(bool are_in_second)
{
    memset(&expected, 0, sizeof expected);
    for (int rank = 0; rank < first.size; rank++)
        if ((model_rank(&second, first.members[rank]) != MPI_UNDEFINED) == are_in_second)
            model_add(&expected, first.members[rank]);
}

static void set_operations_agree_with_arrays(UNUSED void **state)
{
    for (int trial = 0; trial < trials; trial++) {
        draw_model(&first);
        draw_model(&second);
        struct group *a = group_of(&first), *b = group_of(&second), *result, *other;
        expect_those_of_first(true);
        group_intersection(a, b, &result);
        group_intersection(b, a, &other);
        bool is_same_order = true;
        for (int rank = 0; rank < expected.size; rank++)
            is_same_order &= process_id_equal(group_member_id(other, rank), expected.members[rank]);
        int comparison;
        group_compare(result, other, &comparison);
        assert_int_equal(comparison, is_same_order ? MPI_IDENT : MPI_SIMILAR);
        assert_int_equal(group_digest(result) == group_digest(other), is_same_order);
        group_compare(a, b, &comparison);
        assert_int_equal(comparison == MPI_UNEQUAL,
                         expected.size != first.size || expected.size != second.size);
        group_release(other);
        assert_matches(result, &expected);

        expect_those_of_first(false);
        group_difference(a, b, &result);
        assert_matches(result, &expected);

        expected = first;
        for (int rank = 0; rank < second.size; rank++)
            model_add(&expected, second.members[rank]);
        group_union(a, b, &result);
        assert_matches(result, &expected);
        assert_matches(a, &first);
        assert_matches(b, &second);
    }
}

static void ranges_and_slices_agree_with_arrays(UNUSED void **state)
{
    for (int trial = 0; trial < trials; trial++) {
        do
            draw_model(&first);
        while (!first.size);
        struct group *group = group_of(&first), *result;
        int start = below(first.size), last = below(first.size);
        int range[1][3] = {{start, last, (1 + below(5)) * (last < start ? -1 : 1)}};
        int count = (last - start) / range[0][2] + 1, ranks[MAX_MEMBERS];
        memset(&second, 0, sizeof second);
        for (int i = 0; i < count; i++) {
            ranks[i] = start + i * range[0][2];
            model_add(&second, first.members[ranks[i]]);
        }
        assert_int_equal(group_include_ranges(group, 1, range, &result), MPI_SUCCESS);
        assert_matches(result, &second);
        struct member_list slice = {0};
        member_list_append_slice(&slice, &group->members, start, range[0][2], count);
        assert_matches(group_from_list(NULL, &slice), &second);

        expect_those_of_first(false);
        assert_int_equal(group_exclude(group, count, ranks, &result), MPI_SUCCESS);
        assert_matches(result, &expected);
        /* A record of this world is kept, so the last test needs some that have had none. */
        for (int rank = 0; rank < first.size; rank++)
            if (first.members[rank].rank % 2)
                assert_true(process_id_equal(group_process(group, rank)->contact.id, first.members[rank]));
        group_release(group);
    }
}

static int colors[MAX_MEMBERS], keys[MAX_MEMBERS];

/* As the tree of a split merges them, but cut anywhere. */
static struct color_runs gather_runs(int start, int end)
{
    struct color_runs runs = {0};
    if (end - start == 1) {
        color_runs_add(&runs, (uint64_t)colors[start], start, keys[start]);
    } else if (end > start) {
        int middle = start + 1 + below(end - start - 1);
        runs = gather_runs(start, middle);
        struct color_runs later = gather_runs(middle, end);
        color_runs_merge(&runs, &later);
        color_runs_clear(&later);
    }
    return runs;
}

static int compare_by_key(const void *a, const void *b)
{
    int one = *(const int *)a, other = *(const int *)b;
    return keys[one] != keys[other] ? (keys[one] > keys[other]) - (keys[one] < keys[other]) : one - other;
}

static void the_order_of_a_split_agrees_with_a_sort(UNUSED void **state)
{
    for (int trial = 0; trial < 4 * trials; trial++) {
        do
            draw_model(&first);
        while (!first.size || first.size > MAX_MEMBERS - 20);
        int offset = below(10), count = offset + first.size + below(10);
        int color_kind = below(4), key_kind = below(6), period = 1 + below(9);
        for (int i = 0; i < count; i++) {
            colors[i] = (int[]){i % period, i / period, i / period % 2, below(period)}[color_kind];
            keys[i] = (int[]){0, -i, i % 11, -(i % 13), below(9), below(2) ? INT_MIN : INT_MAX - i}[key_kind];
        }
        int self = below(count), members[MAX_MEMBERS], member_count = 0;
        for (int i = offset; i < offset + first.size; i++)
            if (colors[i] == colors[self])
                members[member_count++] = i;
        qsort(members, (size_t)member_count, sizeof *members, compare_by_key);
        memset(&expected, 0, sizeof expected);
        for (int i = 0; i < member_count; i++)
            model_add(&expected, first.members[members[i] - offset]);

        struct group *group = group_of(&first);
        struct color_runs all = gather_runs(0, count);
        struct color_runs own = color_runs_select(&all, self, self + 1);
        for (size_t i = 0; i < own.count; i++)
            assert_int_equal(own.runs[i].color, colors[self]);
        struct member_list list = color_runs_order(&own, (uint64_t)colors[self], &group->members, offset);
        assert_matches(group_from_list(NULL, &list), &expected);
        color_runs_clear(&own);
        color_runs_clear(&all);
        group_release(group);
    }
}

/* It is the last, since the processes stay terminated. */
static void terminated_members_are_found_without_a_record(UNUSED void **state)
{
    static uint64_t order_of[WORLDS + 1][WORLD_SIZE];
    for (int trial = 0; trial < 60; trial++) {
        struct process_id id = {1 + (uint64_t)below(WORLDS), (uint64_t)below(WORLD_SIZE)};
        for (int left = 1 + below(9); left > 0 && id.rank < WORLD_SIZE; left--, id.rank++) {
            struct process *process = process_get(library_engine, id);
            engine_fence_process(process, id.rank % 7 ? TERMINATION_SIGNAL : TERMINATION_QUIT);
            order_of[id.world][id.rank] = process->termination_order;
            process_release(process);
        }
        draw_model(&first);
        struct group *group = group_of(&first);
        int next = first.size;
        for (int rank = first.size - 1; rank >= 0; rank--) {
            id = first.members[rank];
            enum process_state ended = id.rank % 7 ? PROCESS_FAILED : PROCESS_LEFT;
            next = order_of[id.world][id.rank] ? rank : next;
            assert_int_equal(group_next_terminated(group, rank), next);
            assert_int_equal(group_member_end(group, rank).order, order_of[id.world][id.rank]);
            assert_int_equal(group_member_state(group, rank), next == rank ? ended : PROCESS_LIVE);
        }
        group_release(group);
    }
    engine_fence_all_peers(library_engine);
    struct group *world = group_create_world(OWN_WORLD, WORLD_SIZE);
    for (int rank = 0; rank < WORLD_SIZE; rank++)
        assert_int_equal(group_next_terminated(world, rank), rank == OWN_RANK ? rank + 1 : rank);
    group_release(world);
}

int main(void)
{
    const char *count = getenv("GROUP_TRIALS");
    if (count)
        trials = (int)strtol(count, NULL, 10);
    if (engine_open(library_engine, &(struct engine_setup){.self.id = {OWN_WORLD, OWN_RANK},
                                                           .world_size = WORLD_SIZE,
                                                           .clock = &system_clock}))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {cmocka_unit_test(set_operations_agree_with_arrays),
                                       cmocka_unit_test(ranges_and_slices_agree_with_arrays),
                                       cmocka_unit_test(the_order_of_a_split_agrees_with_a_sort),
                                       cmocka_unit_test(terminated_members_are_found_without_a_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
