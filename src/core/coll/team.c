#include "core/coll/team.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"

enum { OVERSUBSCRIBED_TEAM_LIMIT = 64 };

static int compare_by_host(const void *a, const void *b, void *hosts)
{
    int first = *(const int *)a, second = *(const int *)b;
    uint64_t first_host = ((uint64_t *)hosts)[first], second_host = ((uint64_t *)hosts)[second];
    return first_host != second_host ? (first_host < second_host ? -1 : 1) : first - second;
}

void team_describe(struct coll_state *state, const uint64_t *hosts, int size, int rank, bool oversubscribed)
{
    int *memory = memory_zeroed(3 * (size_t)size, sizeof *memory);
    int *sorted = memory, *leaders = sorted + size, *host_of = leaders + size, host_count = 0;
    for (int i = 0; i < size; i++)
        sorted[i] = i;
    qsort_r(sorted, (size_t)size, sizeof *sorted, compare_by_host, (void *)hosts);
    /* Hosts are numbered by their lowest ranks, since their identities may differ from run to run. */
    struct team host = {0};
    for (int i = 0, leader = 0; i < size; i++) {
        if (i == 0 || hosts[sorted[i]] != hosts[sorted[i - 1]])
            leader = sorted[i];
        host_of[sorted[i]] = leader;
        if (hosts[sorted[i]] != hosts[rank])
            continue;
        host.places = host.places ? host.places : &sorted[i];
        host.rank = sorted[i] == rank ? host.size : host.rank;
        host.size++;
    }
    for (int i = 0; i < size; i++) {
        bool leads = host_of[i] == i;
        leaders[host_count] = i;
        host_of[i] = leads ? host_count++ : host_of[host_of[i]];
    }
    host.oversubscribed = oversubscribed && host.size <= OVERSUBSCRIBED_TEAM_LIMIT;
    state->group =
        (struct team){.size = size, .rank = rank, .oversubscribed = host.oversubscribed && host_count == 1};
    if (host_count == 1 || host_count == size) {
        free(memory);
        return;
    }
    state->memory = memory;
    state->hierarchy = (struct hierarchy){
        host, (struct team){.size = host_count, .rank = host_of[rank], .places = leaders}, host_of};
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
        const struct contact *contact = &comm->group->members[rank]->contact;
        hosts[rank] = contact->host;
        oversubscribed |= contact->oversubscribed && contact->host == library_engine->self->contact.host;
    }
    team_describe(state, hosts, comm->size, comm->rank, oversubscribed);
    free(hosts);
    return state;
}
