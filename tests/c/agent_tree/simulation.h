/* The state of the run of one seed, which all files share. There is one thread. */
#pragma once

#include "launcher/policy/policy.h"
#include "launcher/tree/tree_node.h"
#include "launcher/tree/tree_root.h"

enum { MAX_HOSTS = 24, ROOT = MAX_HOSTS, MAX_MESSAGES = 4096, MAX_FAULTS = 4, DEFAULT_SEEDS = 200 };
#define TIMEOUT SECOND
#define STEP (5 * MILLISECOND)
#define FAULT_PERIOD (2 * SECOND)
#define CALM_PERIOD (12 * SECOND)

struct packet {
    enum { PACKET_HELLO, PACKET_FRAME, PACKET_FAILURE } kind;
    int64_t arrival;
    bool has_arrived;
    struct tree_frame frame; /* a hello has its epoch here, and its parent's as the sequence */
    enum tree_link_failure failure;
    struct packet *prev, *next;
};

struct link_end {
    uint32_t owner;
    bool is_open;
    bool is_accepted; /* its owner knows of it */
    int64_t last_packet;
    struct link_end *other;
    struct packet *packets;
    struct link_end *next;
};

struct model_host {
    struct tree_node node;
    bool is_dead;
    bool is_probed;
    bool is_victim; /* it may be given up */
    int64_t frozen_until;
    int64_t given_up_at;
    uint32_t due[MAX_MESSAGES]; /* the numbers of the messages that were sent to it */
    uint32_t due_count, got_count;
    uint32_t sent_count, heard_count;
};

struct simulation {
    unsigned seed;
    unsigned short random[3];
    int64_t now;
    uint32_t host_count;
    uint32_t message_count;
    bool was_root_stopped;
    bool are_probes_answered; /* always, and not only at random */
    int64_t root_slow_until;  /* it reads so slowly that frames queue up on its links */
    struct model_host hosts[MAX_HOSTS + 1];
    int64_t cut_until[MAX_HOSTS + 1][MAX_HOSTS + 1];
    struct link_end *ends;
    struct tree_root root;
    struct job job;
    struct host_list list;
    struct launch_plan plan;
};

extern struct simulation sim;
extern unsigned move_count, loss_count; /* over all seeds */

void require(bool holds, const char *failure, uint32_t host);
uint32_t draw(uint32_t limit);
int64_t draw_time(int64_t limit);
