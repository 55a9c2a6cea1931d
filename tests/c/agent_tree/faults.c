#include "faults.h"

#include "network.h"

void reset_uplink(uint32_t host)
{
    struct link_end *end = sim.hosts[host].node.uplink;
    if (!end || sim.hosts[host].is_dead)
        return;
    struct packet reset = {.kind = PACKET_FAILURE, .failure = TREE_LINK_BROKEN};
    drop_packets(end);
    drop_packets(end->other);
    post(end, reset);
    post(end->other, reset);
}

void freeze(uint32_t host, int64_t until)
{
    if (until > sim.hosts[host].frozen_until)
        sim.hosts[host].frozen_until = until;
}

static void isolate(uint32_t host, int64_t until)
{
    for (uint32_t other = 0; other <= ROOT; other++)
        cut(host, other, until);
}

static void inject_lasting_fault(uint32_t host)
{
    uint32_t kind = draw(5);
    sim.hosts[host].is_victim = true;
    if (kind == 0)
        kill_host(host, draw(2) ? TREE_LINK_CLOSED : TREE_LINK_BROKEN);
    if (kind == 1 || kind == 4)
        freeze(host, sim.now + (draw(2) ? CALM_PERIOD / 2 : TIMEOUT + draw_time(2 * TIMEOUT)));
    if (kind == 2 || kind == 4)
        isolate(host, NEVER);
    if (kind == 3)
        cut(host, ROOT, NEVER);
    /* As if the ranks had found it silent, which shortens the wait. */
    sim.job.hosts[host].is_accused = draw(2);
}

void inject_fault(void)
{
    uint32_t host = draw(sim.host_count), kind = draw(11);
    const struct tree_member *relay = tree_root_relay_of(&sim.root, host);
    if (kind < 5) {
        inject_lasting_fault(relay ? relay->host : host);
    } else if (kind == 5) {
        freeze(host, sim.now + draw_time(TIMEOUT / 4));
    } else if (kind == 6) {
        isolate(host, sim.now + draw_time(TIMEOUT / 4));
    } else if (kind == 7) {
        reset_uplink(host);
    } else if (kind == 8 && relay) {
        cut(host, relay->host, NEVER);
    } else if (kind == 9 && !sim.was_root_stopped) {
        sim.was_root_stopped = true;
        freeze(ROOT, sim.now + draw_time(4 * TIMEOUT));
    } else if (kind == 10) {
        sim.root_slow_until = sim.now + 5 * TIMEOUT;
    }
}
