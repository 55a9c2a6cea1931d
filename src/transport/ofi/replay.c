#include "transport/ofi/replay.h"

#include <assert.h>
#include <sys/param.h>
#include <utlist.h>

enum { ACKS_PER_WINDOW = 4 };

void replay_append(struct replay_sender *sender, struct replay_packet *packet, uint32_t bytes)
{
    packet->sequence = sender->end++;
    packet->bytes = bytes;
    sender->kept_bytes += bytes;
    DL_APPEND(sender->kept, packet);
    if (!sender->next_to_send)
        sender->next_to_send = packet;
}

/* The next packet itself does not count. In an exchange of long messages each answer acknowledges the one
 * before it, and nobody needs to ask. */
bool replay_should_ask(const struct replay_sender *sender)
{
    if (sender->asks_only_when_full)
        return !replay_has_room(sender) && !sender->next_to_send->next;
    return sender->unasked_bytes >= sender->window_bytes / ACKS_PER_WINDOW ||
           sender->unasked_packets >= sender->window_packets / ACKS_PER_WINDOW;
}

void replay_note_sent(struct replay_sender *sender, bool has_asked)
{
    const struct replay_packet *packet = sender->next_to_send;
    sender->next_to_send = packet->next;
    if (packet->sequence == sender->sent_end)
        sender->sent_end++;
    sender->unasked_bytes = has_asked ? 0 : sender->unasked_bytes + packet->bytes;
    sender->unasked_packets = has_asked ? 0 : sender->unasked_packets + 1;
}

void replay_replace(struct replay_sender *sender, struct replay_packet *packet, struct replay_packet *copy)
{
    *copy = *packet;
    DL_REPLACE_ELEM(sender->kept, packet, copy);
    if (sender->next_to_send == packet)
        sender->next_to_send = copy;
}

struct replay_packet *replay_release(struct replay_sender *sender, uint32_t ack)
{
    if (!sequence_precedes(sender->acknowledged, ack))
        return NULL;
    struct replay_packet *packet = sender->kept;
    assert(packet);
    if (sender->next_to_send == packet)
        sender->next_to_send = packet->next;
    DL_DELETE(sender->kept, packet);
    sender->acknowledged++;
    sender->kept_bytes -= packet->bytes;
    sender->unasked_bytes = MIN(sender->unasked_bytes, sender->kept_bytes);
    sender->unasked_packets = MIN(sender->unasked_packets, sender->end - sender->acknowledged);
    return packet;
}

void replay_suspend(struct replay_sender *sender)
{
    sender->is_suspended = true;
    sender->first_valid_probe = sender->next_probe;
}

uint32_t replay_probe(struct replay_sender *sender)
{
    if (!replay_is_probing(sender))
        sender->probed_end = sender->next_to_send ? sender->next_to_send->sequence : sender->end;
    return sender->next_probe++;
}

bool replay_on_answer(struct replay_sender *sender, uint32_t probe)
{
    if (sequence_precedes(probe, sender->first_valid_probe) || !sequence_precedes(probe, sender->next_probe))
        return false;
    sender->first_valid_probe = sender->next_probe;
    sender->is_suspended = false;
    if (!sequence_precedes(sender->acknowledged, sender->probed_end))
        return false;
    sender->next_to_send = sender->kept;
    return true;
}

bool replay_hold(struct replay_receiver *receiver, struct replay_packet *packet, uint32_t sequence)
{
    if (!sequence_precedes(receiver->expected, sequence) || receiver->held_count == REPLAY_HELD_LIMIT)
        return false;
    struct replay_packet *later = receiver->held;
    while (later && sequence_precedes(later->sequence, sequence))
        later = later->next;
    if (later && later->sequence == sequence)
        return false;
    packet->sequence = sequence;
    DL_PREPEND_ELEM(receiver->held, later, packet);
    receiver->held_count++;
    return true;
}

struct replay_packet *replay_advance(struct replay_receiver *receiver)
{
    struct replay_packet *packet = receiver->held;
    receiver->expected++;
    if (!packet || packet->sequence != receiver->expected)
        return NULL;
    DL_DELETE(receiver->held, packet);
    receiver->held_count--;
    return packet;
}
