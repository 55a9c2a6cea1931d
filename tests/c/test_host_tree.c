/* Counts the steps of the collectives within a host, and the cache lines that they move between cores, at 256
 * ranks on a synthetic topology. The real algorithms record their schedules, which are then played.
 *
 * A step is one transfer in the longest chain of transfers that wait for each other. A transfer of 8 bytes is
 * one cache line for each reader, in a slot as in a ring. */
#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/coll/host_tree.h"
#include "core/coll/scratch_memory.h"
#include "core/constructor/hardware_locality.h"
#include "core/datatype/predefined.h"
#include "core/op/op.h"

#include <hwloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/param.h>

#include <cmocka.h>

#define TOPOLOGY "package:2 numa:4 l3:4 core:8 pu:1"
enum { RANKS = 256, NODES = 8, CACHES = 32, RECEIVED = -1 };

enum collective { BARRIER, BCAST, REDUCE, ALLREDUCE };
enum mapping { BY_CORE, BY_NODE, SHUFFLED };
enum distance { WITHIN_CACHE, WITHIN_NODE, BETWEEN_NODES, DISTANCES };

struct job {
    enum collective collective;
    enum mapping mapping;
    int ranks, root, fan_in; /* with a fan-in of 1 there are only messages */
};

struct cost {
    int steps;
    int lines[DISTANCES];
};

struct player {
    struct schedule schedule;
    struct host_tree *tree;
    size_t next;
    int clock, arrivals;
    hwloc_bitmap_t heard_of; /* the ranks whose arrival it knows of */
};

/* One for each reader. */
struct delivery {
    int writer, reader, number, time;
    hwloc_bitmap_t heard_of;
};

static hwloc_topology_t topology;
static struct player players[RANKS];
static struct delivery deliveries[RANKS * 16];
static int delivery_count;

static hwloc_obj_t core_of(const struct job *job, int rank)
{
    int index = rank;
    if (job->mapping == BY_NODE)
        index = rank % NODES * (RANKS / NODES) + rank / NODES;
    else if (job->mapping == SHUFFLED)
        index = rank * 77 % RANKS;
    return hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, (unsigned)index);
}

static enum distance distance_between(const struct job *job, int first, int second)
{
    hwloc_obj_t a = core_of(job, first), b = core_of(job, second);
    if (hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, a) ==
        hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, b))
        return WITHIN_CACHE;
    return hwloc_bitmap_isequal(a->nodeset, b->nodeset) ? WITHIN_NODE : BETWEEN_NODES;
}

static void record(const struct job *job, const uint32_t *localities, int rank)
{
    static const struct op sum = {.code = OP_SUM, .commutative = true};
    struct player *player = &players[rank];
    struct team team = team_of_range(0, job->ranks, rank);
    *player =
        (struct player){.schedule = {.op = &sum, .recording = true, .thresholds = &settings.collectives},
                        .heard_of = hwloc_bitmap_alloc()};
    hwloc_bitmap_set(player->heard_of, (unsigned)rank);
    if (job->fan_in > 1)
        team.tree = player->tree = host_tree_create(&team, localities, job->fan_in);
    /* Recording touches no buffer. */
    static double values[2];
    struct buffer in = {&values[0], 1, datatype_predefined(MPI_DOUBLE)};
    if (job->collective == BARRIER)
        algorithm_barrier(&player->schedule, &team);
    else if (job->collective == BCAST)
        algorithm_bcast(&player->schedule, &team, in, job->root);
    else if (job->collective == REDUCE)
        algorithm_reduce(&player->schedule, &team, in, &values[1], job->root);
    else
        algorithm_allreduce(&player->schedule, &team, in, &values[1]);
}

static void deliver(int writer, int reader, int number)
{
    assert_in_range(delivery_count, 0, array_length(deliveries) - 1);
    deliveries[delivery_count++] = (struct delivery){writer, reader, number, players[writer].clock + 1,
                                                     hwloc_bitmap_dup(players[writer].heard_of)};
}

static void publish(int writer, const struct schedule_step *step)
{
    for (int i = step->readers.first; i < step->readers.end; i++) {
        int reader = step->readers.team ? team_peer(step->readers.team, i) : i;
        if (reader != writer && reader != step->readers.skipped)
            deliver(writer, reader, step->number);
    }
}

static bool take(const struct job *job, int reader, const struct schedule_step *step, struct cost *cost)
{
    struct player *player = &players[reader];
    for (struct delivery *each = deliveries; each < deliveries + delivery_count; each++) {
        if (each->writer != step->peer || each->reader != reader || each->number != step->number ||
            each->time < 0)
            continue;
        player->arrivals = MAX(player->arrivals, each->time);
        hwloc_bitmap_or(player->heard_of, player->heard_of, each->heard_of);
        cost->lines[distance_between(job, each->writer, reader)]++;
        each->time = RECEIVED;
        return true;
    }
    return false;
}

/* Takes a rank's steps until one needs a transfer that has not begun. True if it took any. */
static bool advance(const struct job *job, int rank, struct cost *cost)
{
    struct player *player = &players[rank];
    size_t first = player->next;
    for (; player->next < player->schedule.step_count; player->next++) {
        const struct schedule_step *step = &player->schedule.steps[player->next];
        bool is_take = step->kind == STEP_RECEIVE || step->kind == STEP_RECEIVE_IN_FRAMES ||
                       step->kind == STEP_TAKE || step->kind == STEP_TAKE_COMBINE;
        if (is_take && !take(job, rank, step, cost))
            break;
        if (step->kind == STEP_SEND)
            deliver(rank, step->peer, 0);
        else if (step->kind == STEP_PUBLISH)
            publish(rank, step);
        else if (step->kind == STEP_WAIT || step->kind == STEP_WAIT_FOR_RECEIVES)
            player->clock = MAX(player->clock, player->arrivals);
    }
    return player->next > first;
}

static void check_and_free(const struct job *job, int rank)
{
    struct player *player = &players[rank];
    assert_int_equal(player->next, player->schedule.step_count);
    if (job->collective == BCAST)
        assert_true(hwloc_bitmap_isset(player->heard_of, (unsigned)job->root));
    else if (job->collective != REDUCE || rank == job->root)
        assert_int_equal(hwloc_bitmap_weight(player->heard_of), job->ranks);
    hwloc_bitmap_free(player->heard_of);
    scratch_free_all(&player->schedule);
    free(player->schedule.steps);
    host_tree_free(player->tree);
}

static struct cost play(struct job job)
{
    uint32_t localities[RANKS];
    for (int rank = 0; rank < job.ranks; rank++)
        localities[rank] = hardware_locality_of(topology, core_of(&job, rank)->cpuset);
    for (int rank = 0; rank < job.ranks; rank++)
        record(&job, localities, rank);
    struct cost cost = {0};
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int rank = 0; rank < job.ranks; rank++)
            has_moved |= advance(&job, rank, &cost);
    }
    for (int rank = 0; rank < job.ranks; rank++) {
        cost.steps = MAX(cost.steps, players[rank].clock);
        check_and_free(&job, rank);
    }
    for (; delivery_count; delivery_count--) {
        assert_int_equal(deliveries[delivery_count - 1].time, RECEIVED);
        hwloc_bitmap_free(deliveries[delivery_count - 1].heard_of);
    }
    return cost;
}

static void assert_cost(struct job job, struct cost expected)
{
    struct cost cost = play(job);
    assert_int_equal(cost.steps, expected.steps);
    for (enum distance distance = 0; distance < DISTANCES; distance++)
        assert_int_equal(cost.lines[distance], expected.lines[distance]);
}

/* These are the figures of docs/collectives.md. */
static void the_tree_follows_caches_and_nodes_wherever_the_ranks_are(UNUSED void **state)
{
    const struct cost one_way = {3, {RANKS - CACHES, CACHES - NODES, NODES - 1}};
    const struct cost both_ways = {5, {2 * (RANKS - CACHES), 2 * (CACHES - NODES), NODES * (NODES - 1)}};
    int fan_in = settings.collectives.slot_fan_in;
    for (enum mapping mapping = BY_CORE; mapping <= SHUFFLED; mapping++) {
        assert_cost((struct job){BARRIER, mapping, RANKS, 0, fan_in}, both_ways);
        assert_cost((struct job){BCAST, mapping, RANKS, 0, fan_in}, one_way);
        assert_cost((struct job){REDUCE, mapping, RANKS, 0, fan_in}, one_way);
        assert_cost((struct job){ALLREDUCE, mapping, RANKS, 0, fan_in}, both_ways);
    }
}

static void messages_alone_take_more_steps_and_cross_more(UNUSED void **state)
{
    assert_cost((struct job){BARRIER, BY_CORE, RANKS, 0, 1}, (struct cost){8, {544, 488, 1016}});
    assert_cost((struct job){BCAST, BY_CORE, RANKS, 0, 1}, (struct cost){8, {224, 24, 7}});
    assert_cost((struct job){BCAST, BY_NODE, RANKS, 0, 1}, (struct cost){8, {28, 3, 224}});
    assert_cost((struct job){REDUCE, BY_CORE, RANKS, 0, 1}, (struct cost){8, {224, 24, 7}});
    assert_cost((struct job){REDUCE, BY_NODE, RANKS, 0, 1}, (struct cost){8, {28, 3, 224}});
    assert_cost((struct job){ALLREDUCE, BY_CORE, RANKS, 0, 1}, (struct cost){8, {768, 512, 768}});
}

static void another_root_costs_no_step_and_one_more_line(UNUSED void **state)
{
    for (enum collective collective = BCAST; collective <= REDUCE; collective++) {
        struct cost cost =
            play((struct job){collective, BY_CORE, RANKS, 77, settings.collectives.slot_fan_in});
        assert_int_equal(cost.steps, 3);
        assert_int_equal(cost.lines[BETWEEN_NODES], NODES - 1);
        assert_in_range(cost.lines[WITHIN_CACHE] + cost.lines[WITHIN_NODE], RANKS - NODES, RANKS - NODES + 1);
    }
}

/* Playing checks that all that is published is taken, and that whoever needs to has heard of all. */
static void every_shape_of_tree_reaches_every_rank(UNUSED void **state)
{
    for (int ranks = 2; ranks <= 70; ranks += 1 + ranks / 8)
        for (int fan_in = 2; fan_in <= 5; fan_in++)
            for (enum collective collective = BARRIER; collective <= ALLREDUCE; collective++)
                play(
                    (struct job){collective, (enum mapping)(ranks % 3), ranks, (5 * fan_in) % ranks, fan_in});
}

static void a_rank_that_may_run_anywhere_has_no_locality(UNUSED void **state)
{
    assert_int_equal(hardware_locality_of(topology, hwloc_get_root_obj(topology)->cpuset), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_follows_caches_and_nodes_wherever_the_ranks_are),
        cmocka_unit_test(messages_alone_take_more_steps_and_cross_more),
        cmocka_unit_test(another_root_costs_no_step_and_one_more_line),
        cmocka_unit_test(every_shape_of_tree_reaches_every_rank),
        cmocka_unit_test(a_rank_that_may_run_anywhere_has_no_locality),
    };
    char problem[SETTINGS_PROBLEM_BYTES];
    if (!settings_load(problem) || hwloc_topology_init(&topology) != 0 ||
        hwloc_topology_set_synthetic(topology, TOPOLOGY) != 0 || hwloc_topology_load(topology) != 0)
        return 1;
    datatype_predefine_all();
    op_predefine_all();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hwloc_topology_destroy(topology);
    return failures;
}
