/* Carries a node's datagrams over UDP, and lets none in that lacks the key. A datagram is sealed with the key
 * of the world whose member is asked, so one from another job fails the check. Call with the service's lock
 * held. */
#pragma once

#include "ft/protocol/datagram.h"

/* Binds the socket, with `may_be_down` also while no interface has the address. Returns its descriptor, or a
 * negative errno value. */
int udp_listen(const char *address, bool may_be_down, struct control_address *bound);
/* `member_of` looks up a rank of this process's own world. */
void udp_open(struct process_id self, const struct world_key *key, struct member (*member_of)(uint32_t rank),
              uint32_t size);
/* All zeros for a process that is neither of this world nor a partner. */
struct member udp_member(struct process_id process);
void udp_add_partner(struct process_id process, const struct world_key *key, const struct member *member);
void udp_remove_partner(struct process_id process);

void udp_send(const struct datagram *datagram);
/* Takes one datagram from the socket. Returns its length, 0 for one that was refused or put off, or -1 if
 * there is none. An answer to it must be sent before the next call. */
long udp_receive(struct datagram *datagram);

/* For fault injection. Returns how long to delay a datagram to or from the peer: 0 for not at all, NEVER to
 * drop it. Only outgoing ones can be delayed. */
typedef int64_t udp_filter(struct process_id peer, bool outgoing);
void udp_set_filter(udp_filter *filter);
bool udp_has_filter(void);
/* Sends the delayed datagrams whose time has come. Returns the time of the next. */
int64_t udp_send_delayed(int64_t now);
