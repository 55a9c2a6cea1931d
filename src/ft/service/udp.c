#include "ft/service/udp.h"

#include "base/clock.h"
#include "base/deterministic/datagrams.h"
#include "base/deterministic/shared_state.h"
#include "base/memory.h"
#include "base/socket_address.h"

#include <errno.h>
#include <sodium.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

enum { TAG_BYTES = 16, SOCKET_BUFFER_BYTES = 4 << 20 };

struct udp_packet {
    uint8_t tag[TAG_BYTES];
    struct datagram datagram;
};

struct udp_partner {
    struct process_id id;
    struct world_key key;
    struct member member;
    UT_hash_handle hh;
};

struct udp_delayed {
    int64_t due;
    union socket_address route;
    struct udp_packet packet;
    struct udp_delayed *next;
};

static struct process_id own_id;
static struct world_key own_key;
static struct member (*own_member_of)(uint32_t rank);
static uint32_t own_size;
static struct udp_partner *partners;
static int own_socket = -1;
static union socket_address last_sender;
static udp_filter *active_filter;
static struct udp_delayed *delayed_packets;

/* In a deterministic run the port alone names a process. */
static int listen_in_turns(const union socket_address *name, struct control_address *bound)
{
    uint16_t port;
    own_socket = datagrams_open(&port);
    *bound = (struct control_address){.ip = socket_address_ip(name), .port = port};
    last_sender = *name;
    return own_socket < 0 ? -errno : own_socket;
}

static ssize_t receive_in_turns(const struct msghdr *message)
{
    uint16_t port;
    ssize_t length = datagrams_receive(message->msg_iov, message->msg_iovlen, &port);
    struct in6_addr ip = socket_address_ip(&last_sender);
    if (length >= 0)
        last_sender = socket_address_of(&ip, port);
    return length;
}

int udp_listen(const char *address, bool may_be_down, struct control_address *bound)
{
    union socket_address name;
    if (!socket_address_parse(address, 0, &name))
        return -EINVAL;
    if (own_process)
        return listen_in_turns(&name, bound);
    socklen_t length = socket_address_length(&name);
    int descriptor = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -errno;
    if (may_be_down)
        setsockopt(descriptor, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    if (bind(descriptor, &name.any, length) != 0 || getsockname(descriptor, &name.any, &length) != 0) {
        int error = errno;
        close(descriptor);
        return -error;
    }
    setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
    *bound = (struct control_address){.ip = socket_address_ip(&name), .port = socket_address_port(&name)};
    return own_socket = descriptor;
}

void udp_open(struct process_id self, const struct world_key *key, struct member (*member_of)(uint32_t rank),
              uint32_t size)
{
    own_id = self;
    own_key = *key;
    own_member_of = member_of;
    own_size = size;
}

static struct udp_partner *find_partner(struct process_id id)
{
    struct udp_partner *partner;
    HASH_FIND(hh, partners, &id, sizeof id, partner);
    return partner;
}

struct member udp_member(struct process_id process)
{
    if (process.world == own_id.world)
        return process.rank < own_size ? own_member_of((uint32_t)process.rank) : (struct member){0};
    const struct udp_partner *partner = find_partner(process);
    return partner ? partner->member : (struct member){0};
}

void udp_add_partner(struct process_id process, const struct world_key *key, const struct member *member)
{
    udp_remove_partner(process);
    struct udp_partner *partner = memory_allocate(sizeof *partner);
    *partner = (struct udp_partner){.id = process, .key = *key, .member = *member};
    HASH_ADD(hh, partners, id, sizeof partner->id, partner);
}

void udp_remove_partner(struct process_id process)
{
    struct udp_partner *partner = find_partner(process);
    if (partner)
        HASH_DEL(partners, partner);
    free(partner);
}

/* False if the key is not known. */
static bool compute_tag(const struct datagram *datagram, uint8_t tag[TAG_BYTES])
{
    struct process_id asked = datagram_is_answer(datagram) ? datagram->from : datagram->to;
    const struct udp_partner *partner = asked.world == own_id.world ? NULL : find_partner(asked);
    if (!partner && asked.world != own_id.world)
        return false;
    const struct world_key *key = partner ? &partner->key : &own_key;
    crypto_generichash(tag, TAG_BYTES, (const uint8_t *)datagram, datagram_bytes(datagram), key->bytes,
                       sizeof *key);
    return true;
}

/* A datagram that cannot be sent is one more that is lost. */
static void transmit(const union socket_address *route, const struct udp_packet *packet)
{
    size_t bytes = TAG_BYTES + datagram_bytes(&packet->datagram);
    if (own_process)
        datagrams_send(socket_address_port(route), packet, bytes);
    else
        sendto(own_socket, packet, bytes, 0, &route->any, socket_address_length(route));
}

void udp_send(const struct datagram *datagram)
{
    union socket_address route = last_sender;
    struct udp_packet packet;
    if (!datagram_is_answer(datagram)) {
        struct control_address address = udp_member(datagram->to).address;
        if (!address.port)
            return;
        route = socket_address_of(&address.ip, address.port);
    }
    int64_t delay = active_filter ? active_filter(datagram->to, true) : 0;
    if (delay == NEVER || !compute_tag(datagram, packet.tag))
        return;
    memcpy(&packet.datagram, datagram, datagram_bytes(datagram));
    if (!delay) {
        transmit(&route, &packet);
        return;
    }
    struct udp_delayed *delayed =
        memory_copy(&(struct udp_delayed){clock_now() + delay, route, packet, NULL}, sizeof *delayed);
    LL_APPEND(delayed_packets, delayed);
}

int64_t udp_send_delayed(int64_t now)
{
    while (delayed_packets && delayed_packets->due <= now) {
        struct udp_delayed *delayed = delayed_packets;
        delayed_packets = delayed->next;
        transmit(&delayed->route, &delayed->packet);
        free(delayed);
    }
    return delayed_packets ? delayed_packets->due : NEVER;
}

long udp_receive(struct datagram *datagram)
{
    uint8_t tag[TAG_BYTES], expected[TAG_BYTES];
    struct iovec parts[] = {{tag, sizeof tag}, {datagram, sizeof *datagram}};
    struct msghdr message = {
        .msg_name = &last_sender, .msg_namelen = sizeof last_sender, .msg_iov = parts, .msg_iovlen = 2};
    ssize_t length = own_process ? receive_in_turns(&message) : recvmsg(own_socket, &message, 0);
    if (length < 0)
        return -1;
    length -= TAG_BYTES;
    if (length < (ssize_t)offsetof(struct datagram, facts) || datagram->fact_count > DATAGRAM_FACT_LIMIT ||
        (size_t)length != datagram_bytes(datagram) || !process_id_equal(datagram->to, own_id) ||
        !compute_tag(datagram, expected) || sodium_memcmp(tag, expected, TAG_BYTES) != 0)
        return 0;
    return active_filter && active_filter(datagram->from, false) == NEVER ? 0 : length;
}

void udp_set_filter(udp_filter *filter)
{
    active_filter = filter;
}

bool udp_has_filter(void)
{
    return active_filter != NULL;
}
