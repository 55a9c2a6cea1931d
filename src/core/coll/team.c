#include "core/coll/team.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"

/* In a larger team, the algorithms with few rounds would leave too much to the root. */
enum { OVERSUBSCRIBED_MAX_RANKS = 64 };

static int compare_by_host(const void *a, const void *b, void *context)
{
    const uint64_t *hosts = context;
    int first = *(const int *)a;
    int second = *(const int *)b;
    if (hosts[first] != hosts[second])
        return hosts[first] < hosts[second] ? -1 : 1;
    return first - second;
}

/* Gives each rank the number of its host, and each host its lowest rank as leader. Hosts are numbered in the
 * order of their leaders, since their identities may differ from run to run. Returns how many there are. */
static int number_hosts(const uint64_t *hosts, const int *sorted, int size, int *host_of, int *leaders)
{
    /* At first host_of holds each rank's leader. */
    int leader = 0;
    for (int i = 0; i < size; i++) {
        if (i == 0 || hosts[sorted[i]] != hosts[sorted[i - 1]])
            leader = sorted[i];
        host_of[sorted[i]] = leader;
    }
    int host_count = 0;
    for (int rank = 0; rank < size; rank++) {
        if (host_of[rank] == rank) {
            leaders[host_count] = rank;
            host_of[rank] = host_count++;
        } else {
            host_of[rank] = host_of[host_of[rank]];
        }
    }
    return host_count;
}

/* The ranks on the host of `rank`, which follow each other in `sorted`. */
static struct team team_of_host(const uint64_t *hosts, const int *sorted, int size, int rank)
{
    struct team host = {0};
    for (int i = 0; i < size; i++) {
        if (hosts[sorted[i]] != hosts[rank])
            continue;
        if (!host.peers)
            host.peers = &sorted[i];
        if (sorted[i] == rank)
            host.rank = host.size;
        host.size++;
    }
    return host;
}

void team_build_from_hosts(struct coll_state *state, const uint64_t *hosts, int size, int rank,
                           bool oversubscribed)
{
    int *memory = memory_zeroed(3 * (size_t)size, sizeof *memory); /* for these three arrays */
    int *sorted = memory;
    int *leaders = sorted + size;
    int *host_of = leaders + size;
    for (int i = 0; i < size; i++)
        sorted[i] = i;
    qsort_r(sorted, (size_t)size, sizeof *sorted, compare_by_host, (void *)hosts);
    int host_count = number_hosts(hosts, sorted, size, host_of, leaders);
    struct team host = team_of_host(hosts, sorted, size, rank);
    host.oversubscribed = oversubscribed && host.size <= OVERSUBSCRIBED_MAX_RANKS;
    state->group =
        (struct team){.size = size, .rank = rank, .oversubscribed = host.oversubscribed && host_count == 1};
    if (host_count == 1 || host_count == size) {
        free(memory);
        return;
    }
    state->memory = memory;
    state->hierarchy =
        (struct team_hierarchy){.host = host,
                                .leaders = {.size = host_count, .rank = host_of[rank], .peers = leaders},
                                .host_of = host_of};
    state->group.hierarchy = &state->hierarchy;
}

static void destroy(struct comm_part *part)
{
    free(((struct coll_state *)part)->memory);
    free(part);
}

struct coll_state *coll_state_create(struct comm *comm)
{
    struct coll_state *state = memory_zeroed(1, sizeof *state);
    state->part.destroy = destroy;
    comm->parts[COMM_PART_COLLECTIVE] = &state->part;
    uint64_t *hosts = memory_zeroed((size_t)comm->size, sizeof *hosts);
    bool oversubscribed = false;
    for (int rank = 0; rank < comm->size; rank++) {
        hosts[rank] = group_member_host(comm->group, rank);
        if (hosts[rank] == library_engine->self->contact.host &&
            group_process(comm->group, rank)->contact.oversubscribed)
            oversubscribed = true;
    }
    team_build_from_hosts(state, hosts, comm->size, comm->rank, oversubscribed);
    free(hosts);
    return state;
}
