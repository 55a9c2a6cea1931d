#include "core/inject/network_faults.h"

#include "base/memory.h"
#include "core/pmi/launch_info.h"
#include "ft/service/udp.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

/* A fault that repeats may be in force at several origins at once. */
struct firing {
    const struct fault *fault;
    struct network_endpoint origin;
    uint64_t world;
    int64_t until;
    struct firing *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct firing *firings;

void network_faults_begin(const struct fault *fault, struct network_endpoint origin, uint64_t world)
{
    int64_t now = clock_now();
    struct firing *added = memory_allocate(sizeof *added);
    *added = (struct firing){.fault = fault,
                             .origin = origin,
                             .world = world,
                             .until = fault->duration == NEVER ? NEVER : now + fault->duration};
    pthread_mutex_lock(&lock);
    for (struct firing **link = &firings; *link;) {
        struct firing *firing = *link;
        bool is_renewed = firing->fault == fault && process_id_equal(firing->origin.id, origin.id);
        if (is_renewed || firing->until <= now) {
            *link = firing->next;
            free(firing);
        } else {
            link = &firing->next;
        }
    }
    LL_PREPEND(firings, added);
    pthread_mutex_unlock(&lock);
}

bool network_faults_are_in_force(void)
{
    int64_t now = clock_now();
    bool has_any = false;
    pthread_mutex_lock(&lock);
    for (const struct firing *firing = firings; firing; firing = firing->next)
        has_any |= firing->until > now;
    pthread_mutex_unlock(&lock);
    return has_any;
}

static bool is_origin(const struct firing *firing, struct network_endpoint process)
{
    return process_id_equal(process.id, firing->origin.id);
}

static bool is_in_range(const struct firing *firing, struct network_endpoint process)
{
    return process.id.world == firing->world && fault_range_has(firing->fault->peers, process.id.rank);
}

static bool separates(const struct firing *firing, struct network_endpoint from, struct network_endpoint to)
{
    const struct fault *fault = firing->fault;
    if (fault->action == FAULT_PARTITION && fault->target.is_host)
        return (from.host == firing->origin.host) != (to.host == firing->origin.host);
    if (fault->action == FAULT_PARTITION)
        return is_in_range(firing, from) != is_in_range(firing, to);
    if (fault->action == FAULT_CUT) {
        bool is_outward = is_origin(firing, from) && is_in_range(firing, to);
        bool is_inward = is_origin(firing, to) && is_in_range(firing, from);
        return is_outward || (is_inward && !fault->one_way);
    }
    return fault->action == FAULT_DROP && (is_origin(firing, from) || is_origin(firing, to));
}

static bool delays(const struct firing *firing, struct network_endpoint from, struct network_endpoint to)
{
    bool is_for_all = firing->fault->peers.end == 0;
    return firing->fault->action == FAULT_DELAY && is_origin(firing, from) &&
           (is_for_all || is_in_range(firing, to));
}

struct disturbance {
    int64_t delay;
    int64_t separated_until; /* 0 if the two are not separated */
};

static struct disturbance disturbance_of(enum fault_messages kind, struct network_endpoint from,
                                         struct network_endpoint to, int64_t now)
{
    struct disturbance result = {0};
    pthread_mutex_lock(&lock);
    for (const struct firing *firing = firings; firing; firing = firing->next) {
        if (firing->until <= now || !(firing->fault->messages & kind))
            continue;
        if (separates(firing, from, to) && firing->until > result.separated_until)
            result.separated_until = firing->until;
        if (delays(firing, from, to))
            result.delay += firing->fault->amount;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static struct network_endpoint own_endpoint(void)
{
    return (struct network_endpoint){launch_info->self, launch_info->host};
}

int64_t network_faults_datagram_delay(struct process_id peer, bool outgoing)
{
    struct network_endpoint self = own_endpoint(), other = {peer, udp_member(peer).host};
    struct disturbance disturbance =
        disturbance_of(MESSAGES_CONTROL, outgoing ? self : other, outgoing ? other : self, clock_now());
    if (disturbance.separated_until)
        return NEVER;
    return outgoing ? disturbance.delay : 0;
}

int64_t network_faults_frame_release(struct network_endpoint peer)
{
    int64_t now = clock_now();
    struct disturbance disturbance = disturbance_of(MESSAGES_APPLICATION, own_endpoint(), peer, now);
    int64_t release = disturbance.delay ? now + disturbance.delay : 0;
    return release > disturbance.separated_until ? release : disturbance.separated_until;
}
