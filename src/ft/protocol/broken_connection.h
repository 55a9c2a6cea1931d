/* Settles a broken data connection. Usually its other end has died, and the news of that is on its way. If
 * both ends live, they have failed to connect again, so the one with the higher name fails. It also carries
 * the question whether a silent connection is broken. Only the parts of the node include this. */
#pragma once

#include "ft/protocol/membership.h"

void broken_connection_report(struct node *node, struct process_id peer);
void broken_connection_receive(struct node *node, const struct datagram *datagram);
void broken_connection_settle(struct node *node);
void broken_connection_destroy(struct node *node);

void broken_connection_send_polling(struct node *node, struct process_id peer, enum polling_step step);
void broken_connection_receive_polling(struct node *node, const struct datagram *datagram);
