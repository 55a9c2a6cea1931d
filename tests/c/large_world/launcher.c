/* Takes the place of mpiexec for a world of any size, in which only rank 0 runs a program:
 *
 *     large_world_launcher SIZE PROGRAM [ARGUMENT...]
 *
 * SIZE is a power of two. Each host has 128 ranks: in a row, or with CYCLIC set in turns. The ranks that are
 * powers of two are stand-ins (stand_in.h), unless LOSE_HOST is set; then the ranks of one host fail. The
 * other ranks have only an address, at which they cannot be reached. The table of addresses is the real one.
 *
 * It prints the table's size and the scope of a quit, and exits with the program's status. */
#include "base/address_table.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "core/pmi/process_address.h"
#include "stand_in.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROCESSES = 32 };

struct started_rank {
    int rank;
    pid_t pid;
    int link;
    struct link_process_address address;
};

static struct started_rank started[MAX_PROCESSES];
static int started_count;
static int world_size;
static struct link_welcome welcome = {.local_size = RANKS_PER_HOST, .address = "127.0.0.1"};

/* Skips messages of other types. False if the link has closed. */
static bool receive(int link, enum link_type type, void *payload, size_t *bytes)
{
    for (size_t room = *bytes;; *bytes = room) {
        struct link_message message;
        poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, -1);
        enum link_result result = link_receive(link, &message, payload, bytes);
        if (result == LINK_CLOSED || (result == LINK_RECEIVED && message.type == type))
            return result == LINK_RECEIVED;
    }
}

static void expect(int link, enum link_type type, void *payload, size_t bytes)
{
    bool is_received = receive(link, type, payload, &bytes);
    assert(is_received);
}

static int listen_for_ranks(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "exeunt-test-%08x%08x",
                          randombytes_random(), randombytes_random());
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int error =
        bind(listener, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) ||
        listen(listener, 1);
    assert(!error);
    char variable[sizeof address.sun_path + 4];
    snprintf(variable, sizeof variable, "%s:00", address.sun_path + 1);
    setenv(LINK_VARIABLE, variable, 1);
    return listener;
}

static void start(int listener, int rank, char **command)
{
    struct started_rank *child = &started[started_count++];
    *child = (struct started_rank){.rank = rank, .pid = fork()};
    if (child->pid == 0) {
        execv(command[0], command);
        abort();
    }
    child->link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    uint8_t token[LINK_TOKEN_BYTES];
    expect(child->link, LINK_HELLO, token, sizeof token);
    welcome.self.rank = (uint64_t)rank;
    welcome.host_index = (uint32_t)host_of(rank, world_size);
    welcome.host = welcome.job + welcome.host_index;
    link_send(child->link, (struct link_message){.type = LINK_WELCOME}, &welcome, sizeof welcome);
}

static void count_votes(void)
{
    struct link_vote least, vote;
    memset(&least, UINT8_MAX, sizeof least);
    for (int i = 0; i < started_count; i++) {
        expect(started[i].link, LINK_VOTE, &vote, sizeof vote);
        for (size_t place = 0; place < array_length(vote.numbers); place++)
            if (vote.numbers[place] < least.numbers[place])
                least.numbers[place] = vote.numbers[place];
    }
    for (int i = 0; i < started_count; i++)
        link_send(started[i].link, (struct link_message){.type = LINK_VOTE}, &least, sizeof least);
}

/* Heartbeats and gossip for the ranks that do not exist end here. */
static uint16_t open_sink(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int sink = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error = bind(sink, (struct sockaddr *)&address, sizeof address) ||
                getsockname(sink, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    assert(!error);
    return address.sin_port;
}

/* Those of a host differ in as many bytes as real ones do: the pid, the time of its start, and two ports. */
static struct link_process_address address_of(int rank, uint16_t sink_port)
{
    for (int i = 0; i < started_count; i++)
        if (started[i].rank == rank)
            return started[i].address;
    struct process_address address;
    memcpy(&address, &started[0].address, sizeof address);
    uint16_t varying = (uint16_t)(rank * 40503U + rank / 251U);
    address.contact.host = address.member.host = welcome.job + (uint64_t)host_of(rank, world_size);
    address.contact.fabric.length = 0;
    memcpy(address.contact.fabric.bytes + 2, &varying, sizeof varying);
    address.member.address.port = sink_port;
    address.member.address.unused = varying;
    address.member.pid_space = 0;
    address.member.pid = varying;
    address.member.started = varying;
    struct link_process_address padded = {0};
    memcpy(&padded, &address, sizeof address);
    return padded;
}

static struct address_table *build_table(void)
{
    uint16_t sink_port = open_sink();
    int host_count = world_size / RANKS_PER_HOST;
    char *blocks = NULL;
    size_t total = 0;
    for (int host = 0; host < host_count; host++) {
        uint32_t ranks[RANKS_PER_HOST];
        struct link_process_address addresses[RANKS_PER_HOST];
        for (int i = 0; i < RANKS_PER_HOST; i++) {
            ranks[i] = (uint32_t)(getenv("CYCLIC") ? i * host_count + host : host * RANKS_PER_HOST + i);
            addresses[i] = address_of((int)ranks[i], sink_port);
        }
        size_t bytes;
        void *block = address_block_pack(ranks, addresses, RANKS_PER_HOST, &bytes);
        blocks = memory_resize(blocks, total + bytes, 1);
        memcpy(blocks + total, block, bytes);
        total += bytes;
        free(block);
    }
    struct address_table *table = address_table_build((uint32_t)world_size, blocks, total);
    free(blocks);
    return table;
}

static void exchange_addresses(void)
{
    for (int i = 0; i < started_count; i++)
        expect(started[i].link, LINK_PROCESS_ADDRESS, &started[i].address, sizeof started[i].address);
    struct address_table *table = build_table();
    dprintf(STDOUT_FILENO, "table %zu\n", address_table_bytes(table) / 1024);
    int descriptor = address_table_export(table);
    for (int i = 0; i < started_count; i++)
        link_send_descriptor(started[i].link, (struct link_message){.type = LINK_PROCESS_ADDRESSES}, NULL, 0,
                             descriptor);
    close(descriptor);
    free(table);
}

static void lose_host(void)
{
    struct link_message death = {
        .type = LINK_PEER_TERMINATED, .cause = TERMINATION_SIGNAL, .value = SIGKILL, .subject = welcome.self};
    for (int i = 0; i < RANKS_PER_HOST; i++) {
        death.subject.rank = LOST_HOST * RANKS_PER_HOST + i;
        link_send(started[0].link, death, NULL, 0);
    }
}

static int await_rank_0(void)
{
    struct link_range scope;
    for (size_t bytes = sizeof scope; receive(started[0].link, LINK_LEAVING, &scope, &bytes);
         bytes = sizeof scope)
        if (bytes)
            dprintf(STDOUT_FILENO, "scope %u %u\n", scope.first, scope.count);
    int status;
    waitpid(started[0].pid, &status, 0);
    for (int i = 1; i < started_count; i++) {
        kill(started[i].pid, SIGKILL);
        waitpid(started[i].pid, NULL, 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        stand_in_run();
    world_size = (int)strtol(argv[1], NULL, 10);
    assert(argc > 2 && world_size > RANKS_PER_HOST && (world_size & (world_size - 1)) == 0);
    randombytes_buf(&welcome.key, sizeof welcome.key);
    welcome.job = welcome.self.world = (uint64_t)randombytes_random() << 32 | 1;
    welcome.size = welcome.universe_size = (uint32_t)world_size;
    welcome.host_count = (uint32_t)world_size / RANKS_PER_HOST;
    welcome.epoch = clock_now();
    int listener = listen_for_ranks();
    start(listener, 0, argv + 2);
    for (int rank = 1; !getenv("LOSE_HOST") && rank < world_size; rank *= 2)
        start(listener, rank, (char *[]){argv[0], NULL});
    count_votes();
    exchange_addresses();
    if (getenv("LOSE_HOST"))
        lose_host();
    return await_rank_0();
}
