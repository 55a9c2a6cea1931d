/* Counts the system calls that messages over TCP take, between two ranks. The program defines the C library's
 * functions, so the MPI library and libfabric call these, which pass the call on. */
#include "check.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define INTERPOSED __attribute__((visibility("default"), used))
#define WORLD MPI_COMM_WORLD

enum {
    KIB = 1024,
    LONG_BYTES = 512 * KIB,
    BURST = 64,
    PARTITIONS = 8,
    ATTEMPTS = 200,
    SLOW_WRITE_BYTES = 128
};

static _Thread_local int writes, polls;
static _Thread_local bool is_socket_slow; /* it takes little at a time */
static char buffer[BURST * 16 * KIB];

// NOLINTBEGIN(*inconsistent-declaration*)
INTERPOSED ssize_t send(int socket, const void *bytes, size_t length, int flags)
{
    writes++;
    return syscall(SYS_sendto, socket, bytes, is_socket_slow ? MIN(length, SLOW_WRITE_BYTES) : length, flags,
                   NULL, 0);
}

INTERPOSED ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    writes++;
    if (!is_socket_slow)
        return syscall(SYS_sendmsg, socket, message, flags);
    const struct iovec *first = message->msg_iov;
    return syscall(SYS_sendto, socket, first->iov_base, MIN(first->iov_len, SLOW_WRITE_BYTES), flags, NULL,
                   0);
}

INTERPOSED int epoll_wait(int set, struct epoll_event *events, int max_events, int timeout)
{
    polls++;
    return epoll_pwait(set, events, max_events, timeout, NULL);
}
// NOLINTEND(*inconsistent-declaration*)

static void await_file(const char *name, void (*meanwhile)(void))
{
    while (unlink(name) != 0)
        meanwhile();
}

static void create_file(const char *name)
{
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}

static void send_to_self(void)
{
    int value = -1;
    MPI_Sendrecv(&world_rank, 1, MPI_INT, world_rank, 0, &value, 1, MPI_INT, world_rank, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, world_rank);
}

static void local_messages_seldom_poll_the_sockets(void)
{
    enum { MESSAGES = 20000 };
    MPI_Barrier(WORLD);
    polls = 0;
    for (int i = 0; i < MESSAGES; i++)
        send_to_self();
    CHECK(polls > 0 && polls < MESSAGES / 4);
    MPI_Barrier(WORLD);
}

static void local_messages_do_not_shut_other_hosts_out(void)
{
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        MPI_Ssend(buffer, LONG_BYTES, MPI_BYTE, 1, 1, WORLD);
        create_file("matched");
        return;
    }
    MPI_Request request;
    MPI_Irecv(buffer, LONG_BYTES, MPI_BYTE, 0, 1, WORLD, &request);
    await_file("matched", send_to_self);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A process that loses its processor in a burst, or finds the socket full, needs more. So the best counts. */
static void check_writes(void (*transfer)(void), int limit)
{
    int fewest = INT_MAX;
    for (int attempt = 0; attempt < ATTEMPTS && fewest > limit; attempt++) {
        MPI_Barrier(WORLD);
        writes = 0;
        transfer();
        fewest = writes < fewest ? writes : fewest;
        MPI_Bcast(&fewest, 1, MPI_INT, 0, WORLD);
    }
    CHECK(fewest > 0);
    CHECK_EQUAL(fewest > limit ? fewest : limit, limit);
}

static void transfer_burst(void)
{
    MPI_Request requests[BURST];
    for (int i = 0; i < BURST; i++) {
        char *block = buffer + (size_t)i * 16 * KIB;
        block[0] = (char)(world_rank == 0 ? i : BURST);
        if (world_rank == 0)
            MPI_Isend(block, 16 * KIB, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(block, 16 * KIB, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < BURST; i++)
        CHECK_EQUAL(buffer[(size_t)i * 16 * KIB], i);
}

static void a_long_burst_shares_system_calls(void)
{
    check_writes(transfer_burst, BURST / 2);
}

static void transfer_synchronously(void)
{
    if (world_rank == 0)
        MPI_Ssend(buffer, LONG_BYTES, MPI_BYTE, 1, 0, WORLD);
    else
        MPI_Recv(buffer, LONG_BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void a_long_synchronous_send_is_not_cut_into_frames(void)
{
    check_writes(transfer_synchronously, 2);
}

/* The refusal answers the start of the message, while the rest is still being written from the buffer. */
static void a_refused_send_returns_only_when_its_buffer_is_free(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (world_rank == 1)
        MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        void *pages = mmap(NULL, LONG_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        is_socket_slow = true;
        CHECK_CLASS(MPI_Ssend(pages, LONG_BYTES, MPI_BYTE, 1, 0, comm), MPI_ERR_OTHER);
        is_socket_slow = false;
        CHECK(mprotect(pages, LONG_BYTES, PROT_NONE) == 0);
        MPI_Comm_free(&comm);
    }
    MPI_Barrier(WORLD);
}

static MPI_Request partitioned;

static void pause_briefly(void)
{
    usleep(100);
}

/* The sender makes no call between the last MPI_Pready and the arrival. */
static void transfer_partitions(void)
{
    MPI_Start(&partitioned);
    for (int partition = 0; world_rank == 0 && partition < PARTITIONS; partition++)
        MPI_Pready(partition, partitioned);
    if (world_rank == 0)
        await_file("arrived", pause_briefly);
    MPI_Wait(&partitioned, MPI_STATUS_IGNORE);
    if (world_rank == 1)
        create_file("arrived");
}

static void check_writes_of_partitions(int bytes, int limit)
{
    if (world_rank == 0)
        MPI_Psend_init(buffer, PARTITIONS, bytes, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &partitioned);
    else
        MPI_Precv_init(buffer, PARTITIONS, bytes, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &partitioned);
    check_writes(transfer_partitions, limit);
    MPI_Request_free(&partitioned);
}

static void short_partitions_share_a_system_call_and_leave_with_the_last(void)
{
    check_writes_of_partitions(8, 3);
}

static void a_partition_leaves_with_its_announcement(void)
{
    check_writes_of_partitions(4 * KIB, PARTITIONS);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(local_messages_seldom_poll_the_sockets),
                                      CASE(local_messages_do_not_shut_other_hosts_out),
                                      CASE(a_long_burst_shares_system_calls),
                                      CASE(a_long_synchronous_send_is_not_cut_into_frames),
                                      CASE(a_refused_send_returns_only_when_its_buffer_is_free),
                                      CASE(short_partitions_share_a_system_call_and_leave_with_the_last),
                                      CASE(a_partition_leaves_with_its_announcement)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
