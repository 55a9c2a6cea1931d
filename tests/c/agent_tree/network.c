#include "network.h"

#include <stdlib.h>
#include <utlist.h>

static bool is_cut(const struct link_end *end)
{
    return sim.now < sim.cut_until[end->owner][end->other->owner];
}

void cut(uint32_t one, uint32_t other, int64_t until)
{
    if (until > sim.cut_until[one][other])
        sim.cut_until[one][other] = sim.cut_until[other][one] = until;
}

void post(struct link_end *to, struct packet packet)
{
    if (!to->is_open)
        return;
    packet.arrival = sim.now + draw_time(3 * STEP);
    tree_piece_hold(packet.frame.piece);
    struct packet *copy = memory_copy(&packet, sizeof packet);
    DL_APPEND(to->packets, copy);
}

void drop_packets(struct link_end *end)
{
    struct packet *packet, *next;
    DL_FOREACH_SAFE (end->packets, packet, next) {
        tree_piece_release(packet->frame.piece);
        free(packet);
    }
    end->packets = NULL;
}

static void fail_other_end(struct link_end *end, enum tree_link_failure failure)
{
    end->is_open = false;
    drop_packets(end);
    post(end->other, (struct packet){.kind = PACKET_FAILURE, .failure = failure});
}

struct link_end *connect_to(uint32_t from, uint32_t to, uint32_t epoch, uint32_t parent_epoch)
{
    struct link_end *ends = memory_zeroed(2, sizeof *ends);
    ends[0] =
        (struct link_end){from, .is_open = true, .is_accepted = true, .other = &ends[1], .next = &ends[1]};
    ends[1] = (struct link_end){to, .is_open = true, .other = &ends[0], .next = sim.ends};
    sim.ends = ends;
    post(&ends[1],
         (struct packet){.kind = PACKET_HELLO, .frame.header = {.epoch = epoch, .sequence = parent_epoch}});
    if (sim.hosts[to].is_dead)
        fail_other_end(&ends[1], TREE_LINK_REFUSED);
    return &ends[0];
}

void send_frame(struct link_end *end, const struct tree_frame *frame)
{
    require(end->is_open, "a frame was sent on a closed link", end->owner);
    post(end->other, (struct packet){.kind = PACKET_FRAME, .frame = *frame});
}

void close_end(struct link_end *end)
{
    require(end->is_open, "a link was closed twice", end->owner);
    fail_other_end(end, TREE_LINK_CLOSED);
}

void kill_host(uint32_t host, enum tree_link_failure failure)
{
    sim.hosts[host].is_dead = true;
    for (struct link_end *end = sim.ends; end; end = end->next)
        if (end->owner == host && end->is_open)
            fail_other_end(end, failure);
}

static void hand_to_root(struct link_end *end, const struct packet *packet)
{
    uint32_t host = end->other->owner;
    if (packet->kind == PACKET_FRAME)
        tree_root_on_frame(&sim.root, end, &packet->frame, sim.now);
    else if (packet->kind == PACKET_FAILURE)
        tree_root_on_link_failed(&sim.root, host, packet->failure == TREE_LINK_CLOSED, sim.now);
    else if (packet->frame.header.epoch > sim.root.members[host].epoch)
        tree_root_on_request(&sim.root, end, host, packet->frame.header.epoch);
    else
        close_end(end);
}

static void hand_over(struct link_end *end, const struct packet *packet)
{
    struct tree_node *node = &sim.hosts[end->owner].node;
    const struct tree_header *header = &packet->frame.header;
    end->is_accepted = end->is_accepted || packet->kind == PACKET_HELLO;
    if (!end->is_accepted)
        close_end(end);
    else if (end->owner == ROOT)
        hand_to_root(end, packet);
    else if (packet->kind == PACKET_HELLO)
        tree_node_on_child(node, end, end->other->owner, header->epoch, (uint32_t)header->sequence, sim.now);
    else if (packet->kind == PACKET_FRAME)
        tree_node_on_frame(node, end, &packet->frame, sim.now);
    else
        tree_node_on_link_failed(node, end, packet->failure, sim.now);
}

bool is_running(uint32_t host)
{
    return !sim.hosts[host].is_dead && sim.now >= sim.hosts[host].frozen_until;
}

/* The kernel of a host that is frozen still takes packets, and answers probes. */
void deliver_packets(struct link_end *end)
{
    if (!is_cut(end)) {
        if (end->other->owner == ROOT && end->other->is_open)
            end->last_packet = sim.now;
        for (struct packet *packet = end->packets; packet && packet->arrival <= sim.now;
             packet = packet->next) {
            if (!packet->has_arrived)
                end->last_packet = sim.now;
            packet->has_arrived = true;
        }
    }
    bool is_slow = end->owner == ROOT && sim.now < sim.root_slow_until;
    for (int room = is_slow ? draw(20) == 0 : INT32_MAX; room > 0; room--) {
        if (!end->packets || !end->packets->has_arrived || !is_running(end->owner))
            return;
        struct packet *packet = end->packets;
        DL_DELETE(end->packets, packet);
        hand_over(end, packet);
        tree_piece_release(packet->frame.piece);
        free(packet);
    }
}
