/* An agent whose ranks are no processes, so that one machine can have thousands of hosts. Give it to mpiexec
 * as
 * --launcher. Its part in the tree of agents is the product's own code.
 *
 * It sends what ranks send in MPI_Init, checks the table of addresses, and prints "ready PID". It prints
 * "recovered" once it has been told of as many deaths as it has ranks. At SIGUSR1 to mpiexec, rank 0 quits.
 */
#include "base/address_table.h"
#include "base/memory.h"
#include "launcher/common/agent_command.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/process_setup.h"
#include "launcher/relay/relay.h"

#include <assert.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct host_setup setup;
static uint64_t world;
static uint32_t world_size;
static uint32_t *ranks, rank_count;
static uint32_t death_count;
static bool has_finished;

static void send_from_rank(uint32_t rank, struct link_message link, const void *payload, size_t bytes)
{
    relay_send((struct agent_message){.type = AGENT_FROM_RANK, .rank = {world, rank}, .link = link}, payload,
               bytes);
}

static void print(const char *word)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s %d\n", word, getpid());
    relay_send(
        (struct agent_message){.type = AGENT_OUTPUT, .number = STDOUT_FILENO, .rank = {world, ranks[0]}},
        line, (size_t)length);
}

/* As many of its bytes differ within a host as in a real one. */
static struct link_process_address address_of(uint32_t rank)
{
    struct link_process_address address;
    memset(&address, 1, sizeof address);
    uint64_t differing[2] = {(rank + 1) * UINT64_C(0x9e3779b97f4a7c15), (uint32_t)((rank + 1) * 0x85ebca6bU)};
    memcpy(address.bytes, differing, sizeof differing);
    return address;
}

static void read_world(const char *payload)
{
    struct world_setup world_setup;
    memcpy(&world_setup, payload, sizeof world_setup);
    world_size = world_setup.size;
    for (uint32_t rank = 0, host; rank < world_size; rank++) {
        memcpy(&host, payload + sizeof world_setup + rank * sizeof host, sizeof host);
        if (host != setup.index)
            continue;
        ranks = memory_resize(ranks, rank_count + 1, sizeof *ranks);
        ranks[rank_count++] = rank;
    }
}

static void initialize_ranks(void)
{
    for (uint32_t i = 0; i < rank_count; i++) {
        send_from_rank(ranks[i], (struct link_message){.type = LINK_HELLO}, NULL, 0);
        send_from_rank(ranks[i], (struct link_message){.type = LINK_VOTE}, &(struct link_vote){0},
                       sizeof(struct link_vote));
    }
}

static void send_addresses(void)
{
    for (uint32_t i = 0; i < rank_count; i++) {
        struct link_process_address address = address_of(ranks[i]);
        send_from_rank(ranks[i], (struct link_message){.type = LINK_PROCESS_ADDRESS}, &address,
                       sizeof address);
    }
}

static void check_addresses(const char *blocks, size_t bytes)
{
    struct address_table *table = address_table_build(world_size, blocks, bytes);
    assert(table);
    for (uint32_t i = 0; i < rank_count; i++) {
        uint32_t peer = world_size - 1 - ranks[i];
        struct link_process_address found, expected = address_of(peer);
        address_table_read(table, peer, &found);
        assert(memcmp(&found, &expected, sizeof found) == 0);
    }
    free(table);
    print("ready");
}

static void end_ranks(struct process_id quitter)
{
    for (uint32_t i = 0; i < rank_count; i++) {
        bool has_quit = quitter.world == world && quitter.rank == ranks[i];
        struct exit_report report = {.cause = has_quit ? TERMINATION_EXIT : TERMINATION_IN_SCOPE};
        relay_send((struct agent_message){.type = AGENT_EXITED, .rank = {world, ranks[i]}}, &report,
                   sizeof report);
    }
    rank_count = 0;
}

static void on_message(const struct agent_message *order, const char *payload, size_t bytes)
{
    struct agent_message answer = *order;
    switch (order->type) {
    case AGENT_SETUP:
        memcpy(&setup, payload, sizeof setup);
        relay_send((struct agent_message){.type = AGENT_READY}, NULL, 0);
        break;
    case AGENT_WORLD:
        world = order->rank.world;
        read_world(payload);
        break;
    case AGENT_LAUNCH:
        initialize_ranks();
        break;
    case AGENT_TO_RANK:
        if (order->link.type == LINK_VOTE)
            send_addresses();
        if (order->link.type == LINK_PEER_TERMINATED && ++death_count == rank_count)
            print("recovered");
        break;
    case AGENT_ADDRESSES:
        check_addresses(payload, bytes);
        break;
    case AGENT_FORWARD_SIGNAL:
        if (rank_count && ranks[0] == 0)
            send_from_rank(0, (struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_QUIT}, NULL,
                           0);
        break;
    case AGENT_TERMINATE:
    case AGENT_KILL:
        end_ranks(order->link.subject);
        break;
    case AGENT_PING:
        answer.type = AGENT_PING_ACK;
        relay_send(answer, NULL, 0);
        break;
    case AGENT_FINISH:
        has_finished = true;
        relay_send((struct agent_message){.type = AGENT_FINISHED}, NULL, 0);
        break;
    default:
        break;
    }
}

static void on_ended(void)
{
    _exit(has_finished ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(void)
{
    process_setup_self();
    struct agent_bootstrap bootstrap;
    agent_command_read_bootstrap(&bootstrap);
    if (sodium_init() < 0 || !bootstrap.joins_tree) {
        fputs("the stand-in agent needs more hosts than --agent-fan-out\n", stderr);
        return EXIT_FAILURE;
    }
    int connection = agent_command_connect(&bootstrap);
    libev_start_loop();
    relay_start(&bootstrap, connection, (struct relay_handlers){on_message, on_ended});
    ev_run(EV_DEFAULT, 0);
}
