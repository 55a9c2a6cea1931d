/* mpiexec's real policy against model ranks, which run seeded random programs over slow and fast channels.
 * The job runs to its end under --on-deadlock warn, so what the ranks really do is the ground truth: none
 * that was called deadlocked may go on, and all that never go on must have been named.
 *
 * The argument is the number of seeds. A failure prints its seed. */
#include "launcher/policy/policy.h"

#include <stdio.h>
#include <stdlib.h>

enum { WORLD = 1, MAX_RANKS = 6, MAX_STEPS = 8, MAX_NODES = 2 * MAX_STEPS + MAX_RANKS, QUEUE_LENGTH = 64 };
enum { DEFAULT_SEEDS = 5000 };
#define TICK (50 * MILLISECOND)
#define IDLE_TIME (1 * SECOND) /* as in blocked_reporter.c */
#define LONG_DELAY (4 * SECOND)
#define PROMISED_TIME (3 * SECOND)

enum action {
    SEND,
    RECEIVE,
    RECEIVE_ANY_SOURCE,
    WAIT_ANY, /* for a message from either peer */
    WAIT_ALL,
    COLLECTIVE_SEND,
    COLLECTIVE_RECEIVE,
    START_RELAY, /* a nonblocking collective, in which the library passes a message from one peer to the other
                  */
    COMPUTE,
    REVOKE, /* from then on, every wait of a rank that survives errors fails */
    CRASH,
    COMPUTE_FOR_EVER,
    FINALIZE,
};

struct step {
    enum action action;
    int peer, other_peer;
};

enum traffic { POINT_TO_POINT, COLLECTIVE, TRAFFIC_KINDS };

union report {
    struct blocked_report fields;
    char bytes[sizeof(struct blocked_report) + MAX_NODES * sizeof(struct blocked_node) +
               MAX_RANKS * sizeof(struct blocked_peer)];
};

struct packet {
    int64_t due;
    struct agent_message message; /* on a data channel, `number` is the enum traffic */
    size_t bytes;
    union report payload;
};

struct queue {
    struct packet *packets;
    int first, count;
};

struct model_rank {
    struct step program[MAX_STEPS + 1];
    int position;
    bool survives_errors, is_dead, is_revoked, has_reported;
    bool knows_dead[MAX_RANKS];
    int unmatched[TRAFFIC_KINDS][MAX_RANKS];
    uint32_t sent[MAX_RANKS], received[MAX_RANKS];
    struct step relays[MAX_STEPS];
    int relay_count;
    int64_t computes_until, last_event, revocation_arrives, gossip_flushed_at;
    struct queue to_launcher, from_launcher, from_peer[MAX_RANKS];
};

static struct simulation {
    unsigned seed;
    unsigned short random[3];
    bool is_slow; /* some packets take up to LONG_DELAY */
    int size;
    int64_t now, last_activity;
    struct model_rank ranks[MAX_RANKS];
    struct job job;
    struct host_list hosts;
    struct launch_plan plan;
} sim;

static void require(bool holds, const char *promise, int rank)
{
    if (holds)
        return;
    printf("seed %u: rank %d at %.2f s: %s\n", sim.seed, rank, (double)sim.now / SECOND, promise);
    exit(EXIT_FAILURE);
}

static int draw(int limit)
{
    return (int)(nrand48(sim.random) % limit);
}

static int64_t draw_delay(void)
{
    return sim.is_slow && draw(4) == 0 ? draw(LONG_DELAY / TICK) * TICK : 0;
}

/* Channels */

static struct packet *push(struct queue *queue, struct agent_message message)
{
    if (!queue->packets)
        queue->packets = memory_allocate(QUEUE_LENGTH * sizeof *queue->packets);
    require(queue->count < QUEUE_LENGTH, "a queue of the simulation is too short", 0);
    struct packet *packet = &queue->packets[(queue->first + queue->count++) % QUEUE_LENGTH];
    *packet = (struct packet){.due = sim.now + draw_delay(), .message = message};
    return packet;
}

static const struct packet *pop(struct queue *queue)
{
    if (!queue->count || queue->packets[queue->first].due > sim.now)
        return NULL;
    const struct packet *packet = &queue->packets[queue->first];
    queue->first = (queue->first + 1) % QUEUE_LENGTH;
    queue->count--;
    return packet;
}

static struct agent_message from_rank(int rank, enum link_type type, int value)
{
    return (struct agent_message){
        .type = AGENT_FROM_RANK, .rank = {WORLD, (uint64_t)rank}, .link = {.type = type, .value = value}};
}

static void send_frame(int from, int to, enum traffic traffic)
{
    sim.ranks[from].sent[to]++;
    if (!sim.ranks[to].is_dead)
        push(&sim.ranks[to].from_peer[from], (struct agent_message){.number = traffic});
}

/* A rank's side of the protocol */

static void note_event(int self)
{
    struct model_rank *rank = &sim.ranks[self];
    rank->last_event = sim.now;
    sim.last_activity = sim.now;
    if (rank->has_reported)
        push(&rank->to_launcher, from_rank(self, LINK_UNBLOCKED, 0));
    rank->has_reported = false;
}

static void add_node(struct blocked_report *report, enum blocked_kind kind, uint32_t depth, int peer)
{
    struct blocked_node node = {.kind = kind, .depth = depth};
    if (peer >= 0)
        node = (struct blocked_node){kind, depth, WORLD, (uint32_t)peer, 1};
    report->nodes[report->node_count++] = node;
}

static bool has_arrived(const struct model_rank *rank, int peer)
{
    return rank->unmatched[POINT_TO_POINT][peer] > 0 || rank->knows_dead[peer];
}

static void describe_wait(const struct model_rank *rank, struct blocked_report *report)
{
    const struct step *step = &rank->program[rank->position];
    if (step->action == FINALIZE) {
        add_node(report, BLOCKED_FINALIZE, 0, -1);
    } else if (step->action == COLLECTIVE_RECEIVE) {
        add_node(report, BLOCKED_COLLECTIVE, 0, step->peer);
    } else {
        add_node(report, step->action == WAIT_ALL ? BLOCKED_ALL_OF : BLOCKED_ANY_OF, 0, -1);
        for (int peer = 0; peer < sim.size; peer++) {
            bool is_named = step->action == RECEIVE_ANY_SOURCE || peer == step->peer ||
                            (step->action != RECEIVE && peer == step->other_peer);
            if (is_named && !has_arrived(rank, peer))
                add_node(report, BLOCKED_SEND, 1, peer);
        }
    }
}

static void report_blocked(int self)
{
    struct model_rank *rank = &sim.ranks[self];
    struct packet *packet = push(&rank->to_launcher, from_rank(self, LINK_BLOCKED, 0));
    struct blocked_report *report = &packet->payload.fields;
    report->is_finalizing = rank->program[rank->position].action == FINALIZE;
    report->survives_errors = rank->survives_errors && !report->is_finalizing;
    describe_wait(rank, report);
    report->wait_node_count = report->node_count;
    for (int i = 0; i < rank->relay_count; i++)
        add_node(report, BLOCKED_COLLECTIVE, 0, rank->relays[i].peer);
    struct blocked_peer *peers = (struct blocked_peer *)(report->nodes + report->node_count);
    for (int peer = 0; peer < sim.size; peer++)
        if (!rank->knows_dead[peer] && (rank->sent[peer] || rank->received[peer]))
            peers[report->peer_count++] = (struct blocked_peer){.world = WORLD,
                                                                .rank = (uint32_t)peer,
                                                                .frames_sent = rank->sent[peer],
                                                                .frames_received = rank->received[peer]};
    packet->bytes = blocked_report_bytes(report);
    rank->has_reported = true;
}

static void take_in_news(int self)
{
    struct model_rank *rank = &sim.ranks[self];
    if (!rank->is_revoked && rank->revocation_arrives <= sim.now) {
        rank->is_revoked = true;
        note_event(self);
    }
    for (int peer = 0; peer < sim.size; peer++) {
        for (const struct packet *frame; (frame = pop(&rank->from_peer[peer]));) {
            if (rank->knows_dead[peer])
                continue;
            rank->received[peer]++;
            rank->unmatched[frame->message.number][peer]++;
            note_event(self);
        }
    }
    for (const struct packet *packet; (packet = pop(&rank->from_launcher));) {
        const struct link_message *link = &packet->message.link;
        if (link->type == LINK_PEER_TERMINATED) {
            rank->knows_dead[link->subject.rank] = true;
            note_event(self);
        } else if (rank->has_reported) {
            push(&rank->to_launcher, from_rank(self, LINK_STILL_BLOCKED, link->value));
        }
    }
}

/* A rank's program */

static bool take(struct model_rank *rank, enum traffic traffic, int peer)
{
    if (!rank->unmatched[traffic][peer])
        return rank->knows_dead[peer];
    rank->unmatched[traffic][peer]--;
    return true;
}

static void run_relays(int self)
{
    struct model_rank *rank = &sim.ranks[self];
    for (int i = rank->relay_count - 1; i >= 0; i--) {
        if (!take(rank, COLLECTIVE, rank->relays[i].peer))
            continue;
        send_frame(self, rank->relays[i].other_peer, COLLECTIVE);
        rank->relays[i] = rank->relays[--rank->relay_count];
        note_event(self);
    }
}

static bool try_wait(struct model_rank *rank, const struct step *step)
{
    if (rank->survives_errors && rank->is_revoked)
        return true;
    switch (step->action) {
    case RECEIVE_ANY_SOURCE:
        for (int peer = 0; peer < sim.size; peer++)
            if ((rank->survives_errors || !rank->knows_dead[peer]) && take(rank, POINT_TO_POINT, peer))
                return true;
        return false;
    case WAIT_ANY:
        return take(rank, POINT_TO_POINT, step->peer) || take(rank, POINT_TO_POINT, step->other_peer);
    case WAIT_ALL:
        if (rank->survives_errors && (rank->knows_dead[step->peer] || rank->knows_dead[step->other_peer]))
            return true;
        if (!has_arrived(rank, step->peer) || !has_arrived(rank, step->other_peer))
            return false;
        take(rank, POINT_TO_POINT, step->peer);
        take(rank, POINT_TO_POINT, step->other_peer);
        return true;
    default:
        return take(rank, step->action == RECEIVE ? POINT_TO_POINT : COLLECTIVE, step->peer);
    }
}

static void revoke_everywhere(struct model_rank *origin)
{
    for (struct model_rank *rank = sim.ranks; rank < sim.ranks + sim.size; rank++) {
        int64_t arrival = sim.now + draw_delay();
        if (arrival < rank->revocation_arrives)
            rank->revocation_arrives = arrival;
        if (arrival + TICK > origin->gossip_flushed_at)
            origin->gossip_flushed_at = arrival + TICK;
    }
}

static void crash(int self)
{
    struct exit_report report = {.cause = TERMINATION_SIGNAL, .code = 9};
    struct agent_message message = {.type = AGENT_EXITED, .rank = {WORLD, (uint64_t)self}};
    struct packet *packet = push(&sim.ranks[self].to_launcher, message);
    memcpy(packet->payload.bytes, &report, sizeof report);
    packet->bytes = sizeof report;
    sim.ranks[self].is_dead = true;
}

/* Returns whether the step is done. */
static bool try_step(int self, const struct step *step)
{
    struct model_rank *rank = &sim.ranks[self];
    switch (step->action) {
    case SEND:
    case COLLECTIVE_SEND:
        send_frame(self, step->peer, step->action == SEND ? POINT_TO_POINT : COLLECTIVE);
        return true;
    case START_RELAY:
        rank->relays[rank->relay_count++] = *step;
        return true;
    case COMPUTE:
        rank->computes_until = sim.now + draw(LONG_DELAY / TICK) * TICK;
        return true;
    case REVOKE:
        revoke_everywhere(rank);
        return true;
    case CRASH:
        /* Its gossip would otherwise be lost with it. */
        if (sim.now >= rank->gossip_flushed_at)
            crash(self);
        return rank->is_dead;
    case COMPUTE_FOR_EVER:
    case FINALIZE:
        return false;
    default:
        return try_wait(rank, step);
    }
}

static bool is_called_deadlocked(int rank)
{
    const struct rank *record = job_find_rank(&sim.job, (struct process_id){WORLD, (uint64_t)rank});
    return record && record->deadlock.is_deadlocked;
}

static void run_rank(int self)
{
    struct model_rank *rank = &sim.ranks[self];
    if (rank->is_dead)
        return;
    if (sim.now < rank->computes_until) {
        note_event(self);
        return;
    }
    take_in_news(self);
    run_relays(self);
    const struct step *step = &rank->program[rank->position];
    if (try_step(self, step)) {
        require(!is_called_deadlocked(self), "a rank that was called deadlocked has gone on", self);
        rank->position++;
        note_event(self);
    } else if (step->action != COMPUTE_FOR_EVER && step->action != CRASH && !rank->has_reported &&
               sim.now >= rank->last_event + IDLE_TIME && sim.now >= rank->gossip_flushed_at) {
        report_blocked(self);
    }
}

static void append_step(int rank, enum action action, int peer, int other_peer)
{
    struct model_rank *model = &sim.ranks[rank];
    if (model->position < MAX_STEPS)
        model->program[model->position++] = (struct step){action, peer, other_peer};
}

/* Operations that match, some of which have lost a part, so that many programs finish and many do not. */
static void append_operation(void)
{
    int a = draw(sim.size), b = draw(sim.size), c = draw(sim.size);
    if (draw(2))
        append_step(a, COMPUTE, 0, 0);
    enum action action = (enum action)draw(FINALIZE);
    bool is_whole = draw(6) != 0;
    if (action >= COLLECTIVE_SEND && action <= START_RELAY) {
        if (is_whole)
            append_step(a, COLLECTIVE_SEND, b, 0);
        append_step(b, START_RELAY, a, c);
        append_step(c, COLLECTIVE_RECEIVE, b, 0);
        append_step(c, SEND, b, 0);
        append_step(b, RECEIVE, c, 0);
    } else if (action <= WAIT_ALL) {
        if (is_whole)
            append_step(a, SEND, b, 0);
        if (action == WAIT_ALL)
            append_step(c, SEND, b, 0);
        append_step(b, action == SEND ? RECEIVE : action, a, c);
    } else {
        append_step(a, action, 0, 0);
    }
}

static void write_programs(void)
{
    for (int count = 1 + draw(2 * sim.size); count > 0; count--)
        append_operation();
    for (struct model_rank *rank = sim.ranks; rank < sim.ranks + sim.size; rank++) {
        rank->program[rank->position].action = FINALIZE;
        rank->position = 0;
        rank->survives_errors = draw(3) == 0;
        rank->revocation_arrives = NEVER;
    }
}

/* The policy's driver. Each rank has a host of its own. */

static void on_send(UNUSED struct job *job, const struct host *host, struct agent_message message,
                    UNUSED const void *payload, UNUSED size_t bytes)
{
    bool is_of_interest =
        message.link.type == LINK_BLOCKED_QUERY || message.link.type == LINK_PEER_TERMINATED;
    struct model_rank *rank = &sim.ranks[host->index];
    if (message.type == AGENT_TO_RANK && is_of_interest && !rank->is_dead)
        push(&rank->from_launcher, message);
}

static void give_zeros(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, 0, count);
}

static void on_print(UNUSED struct job *job, UNUSED const char *line)
{
}
static void on_log(UNUSED struct job *job, UNUSED const struct job_event *event)
{
}
static void on_launched(UNUSED struct job *job)
{
}

static void tell_policy(int rank, struct agent_message message, const void *payload, size_t bytes)
{
    policy_on_message(&sim.job, (uint32_t)rank, &message, payload, bytes, sim.now);
}

static void launch(void)
{
    static const struct job_driver driver = {.send = on_send,
                                             .print = on_print,
                                             .log = on_log,
                                             .random_bytes = give_zeros,
                                             .launched = on_launched};
    for (int rank = 0; rank < sim.size; rank++)
        host_list_add_names(&sim.hosts, (char[]){(char)('a' + rank), '\0'});
    launch_plan_add(&sim.plan)->count = (uint32_t)sim.size;
    struct job_setup setup = {.hosts = &sim.hosts,
                              .plan = &sim.plan,
                              .on_failure = ON_FAILURE_CONTINUE,
                              .on_deadlock = ON_DEADLOCK_WARN,
                              .failure_timeout = NEVER,
                              .launch_timeout = NEVER,
                              .time_limit = NEVER,
                              .driver = &driver};
    policy_create(&sim.job, &setup, sim.now);
    for (int rank = 0; rank < sim.size; rank++) {
        policy_on_agent_connected(&sim.job, (uint32_t)rank);
        tell_policy(rank, (struct agent_message){.type = AGENT_READY}, NULL, 0);
    }
    for (int rank = 0; rank < sim.size; rank++) {
        struct link_process_address address = {0};
        tell_policy(rank, from_rank(rank, LINK_HELLO, 0), NULL, 0);
        tell_policy(rank, from_rank(rank, LINK_PROCESS_ADDRESS, 0), &address, sizeof address);
    }
}

/* The ground truth, once nothing moves any more */

static enum action current_action(int rank)
{
    return sim.ranks[rank].is_dead ? CRASH : sim.ranks[rank].program[sim.ranks[rank].position].action;
}

static int count_ranks_in(enum action action)
{
    int count = 0;
    for (int rank = 0; rank < sim.size; rank++)
        if (current_action(rank) == action)
            count++;
    return count;
}

/* Whether it waits for a cycle of plain receives, which no rank that computes could break. */
static bool waits_for_plain_cycle(int rank)
{
    for (int hop = 0; hop <= sim.size; hop++) {
        if (current_action(rank) != RECEIVE || sim.ranks[rank].survives_errors)
            return false;
        rank = sim.ranks[rank].program[sim.ranks[rank].position].peer;
    }
    return true;
}

static bool must_be_found(int rank)
{
    if (count_ranks_in(COMPUTE_FOR_EVER))
        return waits_for_plain_cycle(rank);
    return current_action(rank) != CRASH && count_ranks_in(FINALIZE) + count_ranks_in(CRASH) < sim.size;
}

static bool is_all_found(void)
{
    for (int rank = 0; rank < sim.size; rank++)
        if (must_be_found(rank) && !is_called_deadlocked(rank))
            return false;
    return true;
}

/* Slow channels stop being slow in the end, so that a round can be completed. */
static void run_until_quiet(int64_t duration)
{
    for (sim.last_activity = sim.now; sim.now < sim.last_activity + duration; sim.now += TICK) {
        for (int rank = 0; rank < sim.size; rank++) {
            run_rank(rank);
            for (const struct packet *packet; (packet = pop(&sim.ranks[rank].to_launcher));)
                tell_policy(rank, packet->message, packet->payload.bytes, packet->bytes);
        }
        if (policy_deadline(&sim.job) <= sim.now)
            policy_tick(&sim.job, sim.now);
    }
}

static void destroy(void)
{
    policy_destroy(&sim.job);
    host_list_clear(&sim.hosts);
    launch_plan_clear(&sim.plan);
    for (struct model_rank *rank = sim.ranks; rank < sim.ranks + sim.size; rank++) {
        free(rank->to_launcher.packets);
        free(rank->from_launcher.packets);
        for (int peer = 0; peer < sim.size; peer++)
            free(rank->from_peer[peer].packets);
    }
}

/* Returns whether the job has deadlocked. */
static bool simulate(unsigned seed)
{
    sim =
        (struct simulation){.seed = seed, .random = {1, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    sim.size = 2 + draw(MAX_RANKS - 1);
    sim.is_slow = draw(3) != 0;
    write_programs();
    launch();
    if (sim.is_slow) {
        run_until_quiet(LONG_DELAY);
        sim.is_slow = false;
        run_until_quiet(2 * LONG_DELAY);
    }
    run_until_quiet(PROMISED_TIME);
    require(is_all_found(), "a deadlock was not found in time", 0);
    bool is_finalized = count_ranks_in(FINALIZE) + count_ranks_in(CRASH) == sim.size;
    bool has_deadlocked = false;
    for (int rank = 0; rank < sim.size; rank++) {
        has_deadlocked |= is_called_deadlocked(rank);
        require(!is_finalized || !is_called_deadlocked(rank), "a rank that was called deadlocked has gone on",
                rank);
    }
    destroy();
    return has_deadlocked;
}

/* Rules: DEADLOCK-1, DEADLOCK-4 */
int main(int argc, char **argv)
{
    unsigned seeds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : DEFAULT_SEEDS;
    unsigned deadlocks = 0;
    for (unsigned seed = 1; seed <= seeds; seed++)
        if (simulate(seed))
            deadlocks++;
    printf("%u seeds passed, %u of them with a deadlock\n", seeds, deadlocks);
    return deadlocks > 0 && deadlocks < seeds ? EXIT_SUCCESS : EXIT_FAILURE;
}
