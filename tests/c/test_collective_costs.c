/* Counts the steps and bytes of each collective on 4,096 ranks. The real algorithms record their schedules,
 * which are then played on a logical clock: a rank sends one message a step, and it arrives in that step. */
#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/buffer_blocks.h"
#include "core/coll/coll.h"
#include "core/coll/gather_scatter_algorithms.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team_hierarchy.h"
#include "core/datatype/predefined.h"
#include "core/engine/engine_state.h"
#include "core/op/op.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANKS = 4096, LOG = 12, HOST_RANKS = 128, HOSTS = RANKS / HOST_RANKS, LARGE = 4 << 20 };

enum collective {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    REDUCE_SCATTER,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL
};

struct job {
    enum collective collective;
    MPI_Count bytes; /* of the buffer, or of each block where there are blocks */
    int ranks, host_ranks;
    enum host_layout layout;
    int root;
};

struct move {
    enum step_kind kind;
    int peer, time; /* the step in which a send left; 0 before, and -1 once it is received */
    MPI_Count bytes;
};

struct script {
    struct move *moves;
    int count, next, clock, arrivals;
};

/* Each is the maximum of any rank, but for the last two, which are sums. */
struct cost {
    int steps, messages;
    MPI_Count sent, received;
    MPI_Count between_hosts, messages_between_hosts;
};

static void issue(struct schedule *schedule, const struct team *team, const struct job *job)
{
    static MPI_Count bounds[RANKS + 1];
    /* Recording touches no buffer. */
    void *out = (void *)((uintptr_t)2 << 40);
    struct buffer in = {(void *)((uintptr_t)1 << 40), job->bytes / 8, datatype_predefined(MPI_DOUBLE)};
    struct blocks_view sent = blocks_even(in.address, in.count, in.datatype);
    struct blocks_view received = blocks_even(out, in.count, in.datatype);
    switch (job->collective) {
    case BARRIER:
        algorithm_barrier(schedule, team);
        break;
    case BCAST:
        algorithm_bcast(schedule, team, in, job->root);
        break;
    case REDUCE:
        algorithm_reduce(schedule, team, in, out, job->root);
        break;
    case ALLREDUCE:
        algorithm_allreduce(schedule, team, in, out);
        break;
    case SCAN:
        algorithm_scan(schedule, team, in, out, true);
        break;
    case REDUCE_SCATTER:
        for (int rank = 0; rank <= team->size; rank++)
            bounds[rank] = in.count * rank / team->size;
        algorithm_reduce_scatter(schedule, team, in, out, bounds);
        break;
    case GATHER:
        algorithm_gather(schedule, team, in, &received, job->root);
        break;
    case SCATTER:
        algorithm_scatter(schedule, team, &received, in, job->root);
        break;
    case ALLGATHER:
        algorithm_allgather(schedule, team, block_at(&received, team->rank), &received);
        break;
    case ALLTOALL:
        algorithm_alltoall(schedule, team, &sent, &received);
    }
}

static bool is_local(const struct schedule_step *step)
{
    return step->kind == STEP_COPY || step->kind == STEP_COMBINE || step->kind == STEP_TRANSPOSE;
}

static size_t count_moves(const struct schedule *schedule)
{
    size_t count = 0;
    for (size_t i = 0; i < schedule->step_count; i++)
        if (!is_local(&schedule->steps[i]))
            count++;
    return count;
}

static int host_of(const struct job *job, int rank)
{
    if (job->layout == LAYOUT_BLOCKS)
        return rank / job->host_ranks;
    /* The square spreads the ranks over the hosts unevenly, and with no period that is short. */
    int hosts = job->ranks / job->host_ranks;
    return (job->layout == LAYOUT_CYCLIC ? rank : rank * rank / 37) % hosts;
}

static int host_run(const void *subject, int rank, uint64_t *host)
{
    const struct job *job = subject;
    *host = (uint64_t)host_of(job, rank) * 7919 % 10007;
    return job->layout == LAYOUT_BLOCKS ? job->host_ranks - rank % job->host_ranks : 1;
}

static struct team_hierarchy *hierarchy_of(const struct job *job, int rank)
{
    return job->host_ranks > 1 ? team_hierarchy_create((struct placement){job->ranks, host_run, job}, rank)
                               : NULL;
}

static struct script record(const struct job *job, int rank)
{
    static struct group *members;
    if (!members)
        members = group_create_world(1, RANKS);
    static struct comm comm;
    static const struct op sum = {.code = OP_SUM, .commutative = true};
    struct team_hierarchy *hierarchy = hierarchy_of(job, rank);
    struct team team = team_of_range(0, job->ranks, rank);
    team.hierarchy = hierarchy;
    struct schedule schedule = {
        .comm = &comm,
        .participants = {.first = members, .first_size = job->ranks, .size = job->ranks, .self = rank},
        .op = &sum,
        .thresholds = &settings.collectives,
        .recording = true};
    issue(&schedule, &team, job);
    assert_int_equal(schedule.error, MPI_SUCCESS);
    struct script script = {.moves = memory_zeroed(count_moves(&schedule) + 1, sizeof(struct move))};
    for (size_t i = 0; i < schedule.step_count; i++) {
        const struct schedule_step *step = &schedule.steps[i];
        if (is_local(step))
            continue;
        MPI_Count bytes = step->kind == STEP_WAIT ? 0 : buffer_bytes(step->buffer);
        script.moves[script.count++] = (struct move){.kind = step->kind, .peer = step->peer, .bytes = bytes};
    }
    scratch_free_all(&schedule);
    free(schedule.steps);
    team_hierarchy_free(hierarchy);
    return script;
}

#define RAISE(max, value) ((max) = (value) > (max) ? (value) : (max))

static void add_up(const struct job *job, int rank, const struct script *script, struct cost *cost)
{
    struct cost own = {0};
    for (const struct move *move = script->moves; move < script->moves + script->count; move++) {
        if (move->kind == STEP_SEND) {
            own.messages++;
            own.sent += move->bytes;
        } else {
            own.received += move->bytes;
        }
        if (move->kind == STEP_SEND && host_of(job, move->peer) != host_of(job, rank)) {
            cost->between_hosts += move->bytes;
            cost->messages_between_hosts++;
        }
    }
    RAISE(cost->messages, own.messages);
    RAISE(cost->sent, own.sent);
    RAISE(cost->received, own.received);
}

static struct move *find_send(const struct script *sender, int receiver)
{
    for (struct move *move = sender->moves; move < sender->moves + sender->next; move++)
        if (move->kind == STEP_SEND && move->peer == receiver && move->time > 0)
            return move;
    return NULL;
}

/* Takes a rank's moves until one needs a message that has not left. True if it took any. */
static bool advance(struct script *scripts, int rank)
{
    struct script *script = &scripts[rank];
    int first = script->next;
    for (; script->next < script->count; script->next++) {
        struct move *move = &script->moves[script->next];
        if (move->kind == STEP_SEND) {
            move->time = ++script->clock;
        } else if (move->kind == STEP_WAIT) {
            RAISE(script->clock, script->arrivals);
        } else {
            struct move *send = find_send(&scripts[move->peer], rank);
            if (!send)
                break;
            assert_int_equal(send->bytes, move->bytes);
            RAISE(script->arrivals, send->time);
            send->time = -1;
        }
    }
    return script->next > first;
}

static struct cost play(struct job job)
{
    static struct script scripts[RANKS];
    struct cost cost = {0};
    for (int rank = 0; rank < job.ranks; rank++) {
        scripts[rank] = record(&job, rank);
        add_up(&job, rank, &scripts[rank], &cost);
    }
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int rank = 0; rank < job.ranks; rank++)
            has_moved |= advance(scripts, rank);
    }
    for (int rank = 0; rank < job.ranks; rank++) {
        assert_int_equal(scripts[rank].next, scripts[rank].count);
        for (int i = 0; i < scripts[rank].count; i++)
            assert_true(scripts[rank].moves[i].time <= 0);
        RAISE(cost.steps, scripts[rank].clock);
        free(scripts[rank].moves);
    }
    return cost;
}

static struct cost on_own_hosts(enum collective collective, MPI_Count bytes)
{
    return play((struct job){collective, bytes, RANKS, 1, LAYOUT_BLOCKS, 0});
}

static void small_collectives_take_logarithmic_steps(UNUSED void **state)
{
    for (enum collective collective = BARRIER; collective <= SCAN; collective++) {
        struct cost cost = on_own_hosts(collective, 8);
        assert_int_equal(cost.steps, LOG);
        assert_in_range(cost.sent, 0, 8 * LOG);
    }
}

static void a_size_that_is_no_power_of_two_costs_at_most_two_more_steps(UNUSED void **state)
{
    for (enum collective collective = BARRIER; collective <= SCAN; collective++)
        assert_in_range(play((struct job){collective, 8, RANKS - 97, 1, LAYOUT_BLOCKS, 0}).steps, LOG - 1,
                        LOG + 1);
}

static void gathering_and_scattering_move_each_block_once_at_the_root(UNUSED void **state)
{
    for (enum collective collective = GATHER; collective <= ALLGATHER; collective++) {
        struct cost cost = on_own_hosts(collective, 8);
        assert_int_equal(cost.steps, LOG);
        assert_int_equal(collective == SCATTER ? cost.sent : cost.received, 8 * (RANKS - 1));
    }
}

static void large_collectives_move_the_buffer_less_than_twice(UNUSED void **state)
{
    for (enum collective collective = BCAST; collective <= ALLREDUCE; collective++) {
        struct cost cost = on_own_hosts(collective, LARGE);
        assert_int_equal(cost.steps, 2 * LOG);
        assert_in_range(cost.sent, 1, 2 * LARGE - 1);
        assert_in_range(cost.received, 1, 2 * LARGE - 1);
    }
    struct cost cost = on_own_hosts(REDUCE_SCATTER, LARGE);
    assert_int_equal(cost.steps, LOG);
    assert_int_equal(cost.sent, LARGE - LARGE / RANKS);
}

static void a_small_alltoall_trades_bytes_for_steps(UNUSED void **state)
{
    struct cost cost = on_own_hosts(ALLTOALL, 8);
    assert_int_equal(cost.steps, LOG);
    assert_int_equal(cost.sent, 8 * RANKS / 2 * LOG);
}

/* These schedules are too long to keep for every rank, and all are alike. */
static void large_blocks_travel_once_each(UNUSED void **state)
{
    for (enum collective collective = ALLGATHER; collective <= ALLTOALL; collective++) {
        struct job job = {collective, LARGE, RANKS, 1, LAYOUT_BLOCKS, 0};
        struct script script = record(&job, 1234);
        struct cost cost = {0};
        add_up(&job, 1234, &script, &cost);
        assert_int_equal(cost.messages, RANKS - 1);
        assert_int_equal(cost.sent, (MPI_Count)LARGE * (RANKS - 1));
        free(script.moves);
    }
}

static void only_one_rank_of_a_host_talks_to_other_hosts(UNUSED void **state)
{
    for (enum collective collective = BCAST; collective <= REDUCE; collective++) {
        struct cost cost = play((struct job){collective, 8, RANKS, HOST_RANKS, LAYOUT_BLOCKS, 0});
        assert_int_equal(cost.steps, LOG);
        assert_int_equal(cost.between_hosts, 8 * (HOSTS - 1));
    }
    struct cost cost = play((struct job){ALLREDUCE, LARGE, RANKS, HOST_RANKS, LAYOUT_BLOCKS, 0});
    assert_int_equal(cost.between_hosts, 2 * (MPI_Count)LARGE * (HOSTS - 1));
    /* Up a host of 128, among 32 hosts, and down again. */
    assert_int_equal(play((struct job){ALLREDUCE, 8, RANKS, HOST_RANKS, LAYOUT_BLOCKS, 0}).steps, 7 + 5 + 7);
}

enum { FEW_RANKS = 256, FEW_HOSTS = 16 };

static struct cost on_few_hosts(enum collective collective, MPI_Count bytes, enum host_layout layout)
{
    return play((struct job){collective, bytes, FEW_RANKS, FEW_RANKS / FEW_HOSTS, layout, 101});
}

static void blocks_travel_between_hosts_together_in_any_layout(UNUSED void **state)
{
    for (enum host_layout layout = LAYOUT_BLOCKS; layout <= LAYOUT_IRREGULAR; layout++) {
        assert_int_equal(on_few_hosts(GATHER, 8, layout).messages_between_hosts, FEW_HOSTS - 1);
        assert_int_equal(on_few_hosts(SCATTER, 8, layout).messages_between_hosts, FEW_HOSTS - 1);
        assert_int_equal(on_few_hosts(ALLGATHER, 8, layout).messages_between_hosts, FEW_HOSTS * 4);
        assert_int_equal(on_few_hosts(ALLTOALL, 8, layout).messages_between_hosts,
                         FEW_HOSTS * (FEW_HOSTS - 1));
    }
}

static void a_block_of_an_allgather_enters_each_host_once(UNUSED void **state)
{
    assert_int_equal(on_few_hosts(ALLGATHER, 8, LAYOUT_CYCLIC).between_hosts,
                     8 * FEW_RANKS * (FEW_HOSTS - 1));
    assert_int_equal(on_few_hosts(ALLGATHER, LARGE, LAYOUT_CYCLIC).between_hosts,
                     (MPI_Count)LARGE * (FEW_RANKS - 1) * FEW_HOSTS);
}

static void a_regular_layout_takes_no_table(UNUSED void **state)
{
    for (enum host_layout layout = LAYOUT_BLOCKS; layout <= LAYOUT_CYCLIC; layout++) {
        struct job job = {.ranks = 131072, .host_ranks = HOST_RANKS, .layout = layout};
        struct team_hierarchy *hierarchy = hierarchy_of(&job, 70001);
        assert_true(!hierarchy->host.peers && !hierarchy->leaders.peers && !hierarchy->by_identity);
        assert_int_equal(team_peer(&hierarchy->host, hierarchy->host.rank), 70001);
        assert_int_equal(team_hierarchy_host_of(hierarchy, 99999), host_of(&job, 99999));
        team_hierarchy_free(hierarchy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_collectives_take_logarithmic_steps),
        cmocka_unit_test(a_size_that_is_no_power_of_two_costs_at_most_two_more_steps),
        cmocka_unit_test(gathering_and_scattering_move_each_block_once_at_the_root),
        cmocka_unit_test(large_collectives_move_the_buffer_less_than_twice),
        cmocka_unit_test(a_small_alltoall_trades_bytes_for_steps),
        cmocka_unit_test(large_blocks_travel_once_each),
        cmocka_unit_test(only_one_rank_of_a_host_talks_to_other_hosts),
        cmocka_unit_test(blocks_travel_between_hosts_together_in_any_layout),
        cmocka_unit_test(a_block_of_an_allgather_enters_each_host_once),
        cmocka_unit_test(a_regular_layout_takes_no_table),
    };
    char problem[SETTINGS_PROBLEM_BYTES];
    if (!settings_load(problem))
        return 1;
    datatype_predefine_all();
    op_predefine_all();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
