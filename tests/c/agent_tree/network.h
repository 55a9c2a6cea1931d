/* A model of TCP between the hosts, which can be cut. It hands what arrives to the root and the nodes. */
#pragma once

#include "simulation.h"

void cut(uint32_t one, uint32_t other, int64_t until);
void post(struct link_end *to, struct packet packet);
void drop_packets(struct link_end *end);
struct link_end *connect_to(uint32_t from, uint32_t to, uint32_t epoch, uint32_t parent_epoch);
void send_frame(struct link_end *end, const struct tree_frame *frame);
void close_end(struct link_end *end);
void kill_host(uint32_t host, enum tree_link_failure failure);
bool is_running(uint32_t host);
void deliver_packets(struct link_end *end);
