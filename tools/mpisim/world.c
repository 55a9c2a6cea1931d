#include "world.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "launcher.h"

#include <stdlib.h>
#include <string.h>

struct simulated_world world;

enum item_kind { TICK, DATAGRAM, AGREEMENT_MESSAGE, REPORT };

struct item {
    int64_t time;
    uint64_t order;
    enum item_kind item_kind;
    uint32_t rank, other; /* the sender or subject; for a datagram, how many hops its news has made */
    uint32_t bytes;       /* for a report, the cause */
    void *payload;
};

static struct item *heap;
static size_t heap_size, heap_room;
static uint64_t next_order;
static uint32_t current, current_hops;
static int64_t *channel_free_at; /* keeps the agreement's messages between two ranks in order */

uint64_t below(uint64_t bound)
{
    uint64_t z = world.random += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return (z ^ (z >> 31)) % bound;
}

void violate(const char *promise, uint32_t rank)
{
    printf("seed %llu: at %.3f s, rank %u breaks the promise that %s\n", (unsigned long long)world.seed,
           (double)world.now * 1e-9, rank, promise);
    exit(EXIT_FAILURE);
}

static bool is_before(const struct item *a, const struct item *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void push(struct item item)
{
    if (heap_size == heap_room)
        heap = memory_resize(heap, heap_room = 2 * heap_room + 64, sizeof item);
    item.order = next_order++;
    size_t at = heap_size++;
    for (; at && is_before(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static struct item pop(void)
{
    struct item first = heap[0], last = heap[--heap_size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap_size; at = child) {
        child += child + 1 < heap_size && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

int64_t world_arrival_time(void)
{
    const struct conditions *conditions = &world.conditions;
    return world.now + conditions->min_delay +
           (int64_t)below((uint64_t)(conditions->max_delay - conditions->min_delay) + 1);
}

bool world_is_blocked(uint32_t from, uint32_t to)
{
    return (from < world.cut) != (to < world.cut) &&
           (from < world.cut ? world.blocks_upward : world.blocks_downward);
}

static uint32_t rank_of(const struct node *node)
{
    return (uint32_t)node->setup.self.rank;
}

static void log_line(uint32_t rank, const char *event, const char *fields)
{
    if (world.log)
        fprintf(world.log, "{\"time\":%.9f,\"event\":\"%s\",\"world\":0,\"rank\":%u%s}\n",
                (double)world.now * 1e-9, event, rank, fields);
}

static void log_start(uint32_t rank)
{
    char fields[48];
    if (!world.log)
        return;
    snprintf(fields, sizeof fields, ",\"host\":\"simulated%u\"", rank / world.conditions.host_size);
    log_line(rank, "start", fields);
}

static void log_event(const struct event *event)
{
    char fields[96];
    snprintf(fields, sizeof fields,
             event->informant.world ? ",\"subject\":[0,%u],\"from\":[0,%u]" : ",\"subject\":[0,%u]",
             (unsigned)event->subject.rank, (unsigned)event->informant.rank);
    log_line(current, event_name(event->kind), fields);
}

void world_note(uint32_t rank, const char *fault)
{
    char fields[96];
    snprintf(fields, sizeof fields, ",\"action\":\"%s\",\"fault\":\"%s\"", fault, fault);
    log_line(rank, "fault", fields);
}

static bool is_lost(void)
{
    enum { FRACTION_STEPS = 1000000 };
    double margin = world.conditions.loss_percent - (double)below(100);
    return margin >= 1 || (margin > 0 && (double)below(FRACTION_STEPS) < margin * FRACTION_STEPS);
}

static void on_send(struct node *node, const struct datagram *datagram)
{
    uint32_t to = (uint32_t)datagram->to.rank, bytes = (uint32_t)datagram_bytes(datagram);
    world.datagrams++;
    world.datagram_bytes += bytes;
    if (world_is_blocked(rank_of(node), to) || is_lost())
        return;
    for (int copies = 1 + (below(100) < world.conditions.repeat_percent); copies; copies--)
        push((struct item){world_arrival_time(), 0, DATAGRAM, to, world.ranks[rank_of(node)].hops + 1, bytes,
                           memory_copy(datagram, bytes)});
}

static bool has_agreements(void)
{
    return world.conditions.observer.wants_agreement;
}

static void note_news(struct simulated_rank *rank)
{
    rank->hops = current_hops;
    rank->learnt_at = world.now;
}

static void on_ended(struct node *node, UNUSED uint64_t id, struct rank_range run,
                     enum termination_cause cause)
{
    struct simulated_rank *rank = (struct simulated_rank *)node;
    rank->known_ends += run.end - run.first;
    note_news(rank);
    if (world.conditions.observer.learnt)
        world.conditions.observer.learnt(rank_of(node), run, cause);
    for (uint32_t other = run.first; has_agreements() && other < run.end; other++)
        agreement_note_termination(&rank->agreement, other, termination_is_failure(cause));
}

static void stop(struct node *node, enum condition condition, int64_t timeout)
{
    struct simulated_rank *rank = (struct simulated_rank *)node;
    rank->condition = condition;
    rank->exits_at = world.now + timeout;
    log_line(rank_of(node), "exit",
             condition == EXPELLED ? ",\"how\":\"fenced\",\"orderly\":false"
                                   : ",\"how\":\"ended\",\"orderly\":true");
}

static void on_ending(struct node *node, UNUSED const struct termination *news, UNUSED bool everyone)
{
    stop(node, ENDED, GOSSIP_FLUSH_LIMIT);
}

static void on_revoked(struct node *node, UNUSED uint64_t context)
{
    ((struct simulated_rank *)node)->has_revocation = true;
    note_news((struct simulated_rank *)node);
}

static void on_expelled(struct node *node, UNUSED enum termination_cause why)
{
    if (world.conditions.observer.expelled)
        world.conditions.observer.expelled(rank_of(node));
    stop(node, EXPELLED, 0);
}

static void on_finalized(struct node *node)
{
    stop(node, FINALIZED, GOSSIP_FLUSH_LIMIT);
}

static void on_accuse(struct node *node, struct process_id process)
{
    launcher_accuse(rank_of(node), (uint32_t)process.rank);
}

/* In a large world all the messages of one sender keep their order, since there is no room for every pair. */
static bool has_channel_for_each_pair(void)
{
    return world.conditions.size <= MAX_RANKS;
}

static int64_t *channel_between(uint32_t from, uint32_t to)
{
    return &channel_free_at[has_channel_for_each_pair() ? from * MAX_RANKS + to : from];
}

static bool send_agreement_message(struct agreement *agreement, uint32_t to,
                                   const struct agreement_message *message, const uint32_t *absent)
{
    uint32_t from = agreement->setup.self,
             bytes = (uint32_t)(sizeof *message + message->absent_count * sizeof *absent);
    struct agreement_message *letter = memory_allocate(bytes);
    *letter = *message;
    if (absent)
        memcpy(letter + 1, absent, bytes - sizeof *message);
    int64_t *free_at = channel_between(from, to), time = world_arrival_time();
    *free_at = time > *free_at ? time : *free_at;
    world.agreement_messages++;
    push((struct item){*free_at, 0, AGREEMENT_MESSAGE, to, from, bytes, letter});
    return false;
}

static void drive_agreement(uint32_t index)
{
    struct simulated_rank *rank = &world.ranks[index];
    agreement_advance(&rank->agreement);
    while (rank->agreement.phase == AGREEMENT_IDLE) {
        if (rank->is_agreeing)
            world.conditions.observer.decided(index);
        rank->is_agreeing = world.conditions.observer.wants_agreement(index);
        if (!rank->is_agreeing)
            return;
        agreement_start(&rank->agreement, ~(UINT64_C(1) << index % 64), false);
    }
}

static bool has_exited(const struct simulated_rank *rank)
{
    return rank->condition != RUNNING && world.now >= rank->exits_at;
}

bool world_is_awake(uint32_t rank)
{
    current = rank;
    return world.ranks[rank].condition == RUNNING && world.ranks[rank].paused_until <= world.now;
}

void world_report(uint32_t rank, uint32_t subject, enum termination_cause cause)
{
    push((struct item){
        .time = world.now, .item_kind = REPORT, .rank = rank, .other = subject, .bytes = cause});
}

static bool has_launcher(void)
{
    return world.conditions.rule == PARTITION_ANCHOR;
}

void world_settle(uint32_t index)
{
    struct simulated_rank *rank = &world.ranks[index];
    if (has_agreements() && rank->condition == RUNNING)
        drive_agreement(index);
    if (rank->condition != RUNNING && node_gossip_is_flushed(&rank->node))
        rank->exits_at = 0;
    if (has_launcher() && rank->condition != RUNNING && rank->condition != CRASHED)
        launcher_note_exit(index);
    if (rank->node.deadline < rank->tick_at && !has_exited(rank))
        push((struct item){.time = rank->tick_at =
                               rank->node.deadline > world.now ? rank->node.deadline : world.now,
                           .rank = index});
}

void world_crash(uint32_t index, bool is_noticed)
{
    struct simulated_rank *rank = &world.ranks[index];
    if (has_exited(rank))
        return;
    rank->condition = rank->condition == RUNNING ? CRASHED : rank->condition;
    rank->exits_at = 0;
    uint32_t watcher = index + 1 - (index + 1) % world.conditions.host_size == index + 1 ? index : index + 1;
    if (is_noticed && world.conditions.rule == PARTITION_ANCHOR)
        launcher_note_exit(index);
    else if (is_noticed && watcher != index && watcher < world.conditions.size)
        push((struct item){world_arrival_time(), 0, REPORT, watcher, index, TERMINATION_VANISHED, NULL});
}

void world_fence(uint32_t rank)
{
    if (world.ranks[rank].condition == RUNNING)
        on_expelled(&world.ranks[rank].node, TERMINATION_SILENCE);
}

static void take(const struct item *item)
{
    struct simulated_rank *rank = &world.ranks[item->rank];
    struct process_id other = {WORLD_ID, item->other};
    current = item->rank;
    current_hops = item->item_kind == DATAGRAM ? item->other : 0;
    if (item->item_kind == TICK && item->time >= rank->tick_at) {
        rank->tick_at = NEVER;
        node_tick(&rank->node, world.now);
    } else if (item->item_kind == DATAGRAM) {
        const struct datagram *datagram = item->payload;
        rank->had_late_heartbeat |=
            datagram->kind == DATAGRAM_PING && world.ranks[datagram->from.rank].condition == FINALIZED;
        node_receive(&rank->node, datagram, item->bytes, world.now);
    } else if (item->item_kind == AGREEMENT_MESSAGE && rank->condition == RUNNING) {
        agreement_receive(&rank->agreement, item->other, item->payload, item->bytes);
    } else if (item->item_kind == REPORT && !node_may_lack_quorum(&rank->node)) {
        node_report(&rank->node, other, item->bytes, world.conditions.rule == PARTITION_MAJORITY, world.now);
    }
    world_settle(item->rank);
}

void world_run_until(int64_t time)
{
    for (;;) {
        int64_t rank_time = heap_size ? heap[0].time : NEVER;
        int64_t launcher_time = has_launcher() ? launcher_next_time() : NEVER;
        if (rank_time > time && launcher_time > time)
            break;
        if (launcher_time < rank_time) {
            world.now = launcher_time;
            launcher_run_until(world.now);
            continue;
        }
        struct item item = pop();
        const struct simulated_rank *rank = &world.ranks[item.rank];
        world.now = item.time;
        if (!has_exited(rank) && rank->paused_until > world.now) {
            item.time = rank->paused_until;
            if (item.item_kind == AGREEMENT_MESSAGE && has_channel_for_each_pair())
                *channel_between(item.other, item.rank) += item.time - world.now;
            push(item);
            continue;
        } else if (!has_exited(rank)) {
            take(&item);
        }
        free(item.payload);
    }
    world.now = time;
}

bool world_is_quiet(void)
{
    return heap_size == 0;
}

void world_create(const struct conditions *conditions, uint64_t seed)
{
    static const struct node_driver driver = {.send = on_send,
                                              .terminated = on_ended,
                                              .must_terminate = on_ending,
                                              .revoked = on_revoked,
                                              .expelled = on_expelled,
                                              .finalized = on_finalized,
                                              .accuse = on_accuse};
    uint32_t size = conditions->size;
    world = (struct simulated_world){
        .conditions = *conditions, .seed = seed, .random = seed * 7919, .now = SECOND, .log = world.log};
    world.ranks = memory_zeroed(size, sizeof *world.ranks);
    channel_free_at =
        memory_zeroed(has_channel_for_each_pair() ? MAX_RANKS * MAX_RANKS : size, sizeof *channel_free_at);
    trace_event_hook = world.log ? log_event : NULL;
    if (has_launcher())
        launcher_create();
    for (uint32_t index = 0; index < size; index++) {
        struct simulated_rank *rank = &world.ranks[index];
        rank->tick_at = NEVER;
        node_create(
            &rank->node,
            &(struct node_setup){{WORLD_ID, index}, size, conditions->timeout, conditions->rule, &driver},
            world.now - (int64_t)below((uint64_t)conditions->timeout / 10));
        agreement_create(&rank->agreement, &(struct agreement_setup){index, size, conditions->fan_out, false,
                                                                     send_agreement_message});
        log_start(index);
        world_settle(index);
    }
}

void world_destroy(void)
{
    if (has_launcher())
        launcher_destroy();
    while (heap_size)
        free(heap[--heap_size].payload);
    for (uint32_t rank = 0; rank < world.conditions.size; rank++) {
        node_destroy(&world.ranks[rank].node);
        agreement_destroy(&world.ranks[rank].agreement);
    }
    free(world.ranks);
    free(channel_free_at);
}
