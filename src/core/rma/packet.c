#include "core/rma/packet.h"

#include "core/engine/active_message.h"
#include "core/rma/window.h"

#include <assert.h>

static bool is_short(const struct packet *packet)
{
    return !(packet->length | packet->fetch | packet->address | packet->lower_bound | packet->count |
             packet->offset | packet->datatype_bytes);
}

void packet_send_in_place(struct window_member *to, struct packet *packet, const void *body, size_t bytes)
{
    packet->window = to->window->id;
    packet->rank = to->window->comm->rank;
    /* Another packet follows these before anybody may wait for them, and can share their system call. */
    bool is_store = packet->kind <= PACKET_SWAP && packet->kind != PACKET_GET && !packet->fetch;
    if (is_store || (packet->kind == PACKET_FLUSH && packet->value))
        am_send_batched(to->process, AM_WINDOW, packet, sizeof *packet, body, bytes);
    else if (!bytes && is_short(packet))
        am_send(to->process, AM_WINDOW, packet, SHORT_PACKET_BYTES, NULL, 0);
    else
        am_send(to->process, AM_WINDOW, packet, sizeof *packet, body, bytes);
}

struct envelope packet_outgoing_envelope(const struct window_member *to, int tag)
{
    return (struct envelope){
        .context = to->window->context, .peer = to->process, .source = to->window->comm->rank, .tag = tag};
}

struct envelope packet_incoming_envelope(const struct window_member *from, int tag)
{
    return (struct envelope){
        .context = from->window->context, .peer = from->process, .source = from->rank, .tag = tag};
}

/* NULL if it names no predefined object of this kind. */
static void *find_predefined(int32_t handle, enum object_kind kind)
{
    if (handle <= 0 || handle >= OBJECT_PREDEFINED_LIMIT)
        return NULL;
    return object_from_handle((void *)(intptr_t)handle, kind);
}

static bool is_well_formed_operation(const struct packet *packet, size_t body_bytes)
{
    if (packet->datatype_bytes > body_bytes || !packet->length)
        return false;
    bool has_one_datatype = packet->basic
                                ? !packet->datatype_bytes && find_predefined(packet->basic, OBJECT_DATATYPE)
                                : packet->datatype_bytes != 0;
    if (!has_one_datatype)
        return false;
    size_t operand_bytes = body_bytes - packet->datatype_bytes;
    if (packet->has_message)
        return packet->kind != PACKET_SWAP && !packet->fetch && !packet->offset && !operand_bytes &&
               (packet->kind != PACKET_ACCUMULATE || find_predefined(packet->value, OBJECT_OP));
    if (packet->length > packet_max_fragment(packet->datatype_bytes))
        return false;
    if (packet->kind == PACKET_PUT)
        return !packet->fetch && operand_bytes == packet->length;
    if (packet->kind == PACKET_GET)
        return packet->fetch && !operand_bytes;
    if (packet->kind == PACKET_SWAP)
        return packet->fetch && operand_bytes == 2 * packet->length;
    const struct op *op = find_predefined(packet->value, OBJECT_OP);
    return op && operand_bytes == (op->code == OP_NO_OP ? 0 : packet->length);
}

static bool is_well_formed_holder_list(const struct packet *packet, size_t body_bytes, int ranks)
{
    if (packet->value || packet->count > (uint64_t)ranks || body_bytes != packet->count * sizeof(int32_t))
        return false;
    const int32_t *holders = (const int32_t *)(packet + 1);
    for (uint64_t i = 0; i < packet->count; i++)
        if (holders[i] < 0 || holders[i] >= ranks)
            return false;
    return true;
}

bool packet_is_well_formed(const struct packet *packet, size_t bytes, int ranks)
{
    if (bytes < sizeof *packet || packet->kind < 0 || packet->kind >= PACKET_KINDS || packet->rank < 0 ||
        packet->rank >= ranks)
        return false;
    size_t body_bytes = bytes - sizeof *packet;
    if (packet->kind <= PACKET_SWAP)
        return is_well_formed_operation(packet, body_bytes);
    if (packet->kind == PACKET_LOCK_HOLDERS)
        return is_well_formed_holder_list(packet, body_bytes, ranks);
    if (packet->kind == PACKET_DATA)
        return packet->fetch && body_bytes == (packet->value ? 0 : packet->length);
    if (packet->kind == PACKET_LOCK && packet->value != MPI_LOCK_SHARED &&
        packet->value != MPI_LOCK_EXCLUSIVE)
        return false;
    if (packet->kind == PACKET_LOCK_REFUSED && (!packet->value || packet->address >= (uint64_t)ranks))
        return false;
    bool is_of_permits = packet->kind >= PACKET_FIRST_OF_PERMITS && packet->kind < PACKET_FIRST_REPLY;
    static_assert((int)PERMIT_SCOPES == (int)PERMIT_KINDS, "one bound serves for both");
    if (is_of_permits && ((uint32_t)packet->value >= PERMIT_KINDS || packet->address > (uint64_t)ranks))
        return false;
    return !body_bytes;
}

bool packet_fits_datatype(const struct packet *packet, const struct datatype *datatype)
{
    MPI_Count total;
    if (packet->count > INT64_MAX || __builtin_mul_overflow(packet->count, datatype->size, &total) ||
        packet->offset > (uint64_t)total || packet->length > (uint64_t)total - packet->offset)
        return false;
    if (packet->kind != PACKET_ACCUMULATE)
        return true;
    return datatype->basic && packet->offset % (uint64_t)datatype->basic->size == 0 &&
           packet->length % (uint64_t)datatype->basic->size == 0 &&
           op_check_accumulate(find_predefined(packet->value, OBJECT_OP), datatype) == MPI_SUCCESS;
}
