#include "stand_in.h"

#include "core/coll/begin_end.h"
#include "core/comm/world.h"
#include "core/constructor/color_exchange.h"
#include "core/constructor/split.h"
#include "core/engine/library_engine.h"
#include "core/init/init_finalize.h"
#include "core/runtime/global_lock.h"

#include <assert.h>
#include <unistd.h>

static void send_to_rank_0(const void *bytes, size_t length)
{
    struct envelope envelope = {.context = comm_world->messages,
                                .peer = group_process(comm_world->group, 0),
                                .source = comm_world->rank};
    struct buffer buffer = buffer_of_bytes(bytes, (MPI_Count)length);
    struct transfer transfer;
    request_create(&transfer.request, &transfer_class, NULL);
    transfer_send(&transfer, &envelope, &buffer, false);
    int error = request_await(library_progress, &transfer.request);
    assert(!error);
}

/* Returns how many members of the world have the color, by rank 0's answer. */
static int exchange(struct schedule *schedule, struct color_runs *subtree, uint64_t color)
{
    color_exchange_send(schedule, 0, subtree);
    color_runs_clear(subtree);
    struct color_runs answer = color_exchange_receive(schedule, 0);
    int count = color_runs_count_members(&answer, color);
    color_runs_clear(&answer);
    return count;
}

static void split_by_host(int self, int size)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm_world, COLL_BOTH_GROUPS, &coll_blocking);
    struct color_runs subtree = {0};
    exchange(schedule, &subtree, NO_COLOR);
    uint64_t color = split_color_of_host();
    for (int rank = self; host_of(self, size) == 0 && rank < 2 * self; rank++)
        if (host_of(rank, size) == 0)
            color_runs_add(&subtree, color, rank, 0);
    int count = subtree.count ? exchange(schedule, &subtree, color) : RANKS_PER_HOST;
    int error = coll_end(schedule, &coll_blocking);
    assert(!error && count == RANKS_PER_HOST);
}

/* Of the ranks first, ..., first + count - 1, merged as their tree would. */
static struct color_runs gather_runs(enum split split, int first, int count)
{
    struct color_runs runs = {0};
    if (count == 1) {
        color_runs_add(&runs, (uint64_t)split_color(split, first) + 1, first, split_key(split, first));
        return runs;
    }
    runs = gather_runs(split, first, count / 2);
    struct color_runs later = gather_runs(split, first + count / 2, count / 2);
    color_runs_merge(&runs, &later);
    color_runs_clear(&later);
    return runs;
}

static void split_by_color(enum split split, int self, int size)
{
    int expected = 0;
    for (int rank = 0; rank < size; rank++)
        expected += split_color(split, rank) == split_color(split, self);
    struct color_runs subtree = gather_runs(split, self, self);
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm_world, COLL_BOTH_GROUPS, &coll_blocking);
    int count = exchange(schedule, &subtree, (uint64_t)split_color(split, self) + 1);
    int error = coll_end(schedule, &coll_blocking);
    assert(!error && count == expected);
}

void stand_in_run(void)
{
    int provided;
    global_lock_acquire("MPI_Init");
    int error = library_initialize(NULL, NULL, MPI_THREAD_SINGLE, &provided);
    assert(!error);
    int self = comm_world->rank;
    send_to_rank_0(&self, sizeof self);
    split_by_host(self, comm_world->size);
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        split_by_color(split, self, comm_world->size);
    send_to_rank_0(NULL, 0);
    progress_flush(library_progress);
    for (;;)
        pause();
}
