#include "core/coll/direct_exchange.h"

static void exchange_batch(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                           const struct blocks_view *receive, int first, int end)
{
    for (int distance = first; send && distance < end; distance++) {
        int rank = team_rank_at(team, distance);
        if (buffer_bytes(block_at(send, rank)))
            schedule_send(schedule, team_peer(team, rank), block_at(send, rank));
    }
    for (int distance = first; receive && distance < end; distance++) {
        int rank = team->rank < 0 ? distance - 1 : team_rank_at(team, -distance);
        if (buffer_bytes(block_at(receive, rank)))
            schedule_receive(schedule, team_peer(team, rank), block_at(receive, rank));
    }
}

void direct_exchange(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                     const struct blocks_view *receive)
{
    /* Distance 0 is this process, unless the team is the remote group, whose ranks then count as distances 1
     * to size. Two groups of different sizes have no common batches. */
    bool is_remote = team->rank < 0;
    int end = is_remote ? team->size + 1 : team->size;
    int batch = is_remote ? team->size : schedule->thresholds->exchange_batch_ranks;
    for (int first = 1; first < end; first += batch) {
        exchange_batch(schedule, team, send, receive, first, first + batch < end ? first + batch : end);
        schedule_wait(schedule);
    }
}

/* The member copies its own block while the others travel. */
static void exchange_and_copy(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *send, const struct blocks_view *receive,
                              struct buffer own)
{
    bool at_once = team->size <= schedule->thresholds->exchange_batch_ranks;
    if (at_once)
        exchange_batch(schedule, team, send, receive, 1, team->size);
    schedule_copy(schedule, block_at(send, team->rank), own);
    if (at_once)
        schedule_wait(schedule);
    else
        direct_exchange(schedule, team, send, receive);
}

void direct_exchange_and_copy(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *send, const struct blocks_view *receive)
{
    exchange_and_copy(schedule, team, send, receive, block_at(receive, team->rank));
}

void direct_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                    struct buffer mine)
{
    exchange_and_copy(schedule, team, all, NULL, mine);
}
