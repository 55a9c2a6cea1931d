/* The ways in which long payloads cross between the ranks of a host. The program defines process_vm_readv, so
 * it sees the library's direct copies. */
#include "check.h"

#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { PAGE = 4096, LONG_BYTES = 300001, ROOM = 80 * PAGE, UNTOUCHED = 0xff, LONGEST_ID = 64 };

static _Alignas(PAGE) unsigned char sent[ROOM], received[ROOM];
static _Atomic int payload_reads;
static _Atomic bool reads_a_stranger;

// NOLINTNEXTLINE(*inconsistent-declaration*): the C library's names are reserved
__attribute__((visibility("default"), used)) ssize_t
process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count, const struct iovec *remote,
                 unsigned long remote_count, unsigned long flags)
{
    ssize_t result = syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
    if (result > LONGEST_ID)
        payload_reads++;
    for (unsigned long i = 0; reads_a_stranger && i < local_count; i++)
        memset(local[i].iov_base, 0x55, local[i].iov_len);
    return result;
}

static unsigned char pattern(int rank, int index)
{
    return (unsigned char)((index + 7 * rank) % 251);
}

/* The receive buffer lies `distance` bytes further into its page than the send buffer. */
static void receive_from(int peer, int bytes, int distance)
{
    for (int i = 0; i < bytes; i++)
        sent[i] = pattern(world_rank, i);
    memset(received, UNTOUCHED, ROOM);
    MPI_Sendrecv(sent, bytes, MPI_BYTE, peer, 0, received + distance, bytes, MPI_BYTE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < distance + bytes + PAGE; i++)
        CHECK_EQUAL(received[i],
                    i >= distance && i < distance + bytes ? pattern(peer, i - distance) : UNTOUCHED);
}

static void every_distance_within_a_page_gives_the_bytes(void)
{
    const int distances[] = {0, 1, 16, 31, 32, PAGE - 1}, sizes[] = {2049, 30001, LONG_BYTES};
    for (size_t i = 0; i < sizeof distances / sizeof *distances; i++) {
        for (size_t j = 0; j < sizeof sizes / sizeof *sizes; j++) {
            receive_from(1 - world_rank, sizes[j], distances[i]);
            receive_from(world_rank, sizes[j], distances[i]);
        }
    }
}

static void a_message_is_one_read(void)
{
    enum { MESSAGES = 50 };
    for (int i = 0; i < MESSAGES; i++)
        MPI_Sendrecv(sent, LONG_BYTES, MPI_BYTE, 1 - world_rank, 0, received, LONG_BYTES, MPI_BYTE,
                     1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(payload_reads <= MESSAGES); /* fewer where the system forbids it */
}

static void the_memory_of_another_process_with_the_pid_is_not_taken(void)
{
    receive_from(1 - world_rank, LONG_BYTES, 0);
    reads_a_stranger = true;
    receive_from(1 - world_rank, LONG_BYTES, 0);
    reads_a_stranger = false;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void check_allreduce(MPI_Op op, int count, bool in_place, bool blocks, int round)
{
    int *out = (int *)received, *in = in_place ? out : (int *)sent;
    for (int i = 0; i < count; i++)
        in[i] = (i + round) * (world_rank + 1);
    MPI_Request request = MPI_REQUEST_NULL;
    if (blocks)
        MPI_Allreduce(in_place ? MPI_IN_PLACE : in, out, count, MPI_INT, op, MPI_COMM_WORLD);
    else
        MPI_Iallreduce(in_place ? MPI_IN_PLACE : in, out, count, MPI_INT, op, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(out[i], (i + round) * world_size * (world_size + 1) / 2);
        CHECK(in_place || in[i] == (i + round) * (world_rank + 1));
    }
}

static void a_reduction_makes_no_direct_copy(void)
{
    MPI_Op user_sum;
    MPI_Op_create(add, 1, &user_sum);
    payload_reads = 0;
    for (int form = 0; form < 8; form++)
        check_allreduce(form & 1 ? user_sum : MPI_SUM, 75001, form & 2, form & 4, form);
    CHECK_EQUAL(payload_reads, 0);
    MPI_Op_free(&user_sum);
}

/* There are enough rounds for each writer to judge the distance of all its readers. */
static void parts_that_end_inside_a_cache_line_arrive_whole(void)
{
    enum { ROUNDS = 40, BLOCK = 1001 };
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < world_size * BLOCK; i++)
            sent[i] = pattern(world_rank, i + round);
        MPI_Alltoall(sent, BLOCK, MPI_BYTE, received, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
        for (int i = 0; i < world_size * BLOCK; i++)
            CHECK_EQUAL(received[i], pattern(i / BLOCK, world_rank * BLOCK + i % BLOCK + round));
        check_allreduce(MPI_SUM, 9001, round & 1, round & 2, round);
    }
}

/* After the first rounds all have subscribed. */
static void an_alltoall_of_two_chunks_makes_no_direct_copy(void)
{
    enum { ROUNDS = 20, WARM_ROUNDS = 10, BYTES = 256 * 1024 };
    int block = BYTES / world_size;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BYTES; i++)
            sent[i] = pattern(world_rank, i + round);
        payload_reads = 0;
        MPI_Alltoall(sent, block, MPI_BYTE, received, block, MPI_BYTE, MPI_COMM_WORLD);
        CHECK(round < WARM_ROUNDS || payload_reads == 0);
        for (int i = 0; i < world_size * block; i++)
            CHECK_EQUAL(received[i], pattern(i / block, world_rank * block + i % block + round));
    }
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_distance_within_a_page_gives_the_bytes),
                                      CASE(a_message_is_one_read),
                                      CASE(the_memory_of_another_process_with_the_pid_is_not_taken),
                                      CASE(a_reduction_makes_no_direct_copy),
                                      CASE(an_alltoall_of_two_chunks_makes_no_direct_copy),
                                      CASE(parts_that_end_inside_a_cache_line_arrive_whole)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
