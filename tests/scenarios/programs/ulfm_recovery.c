/* Recovery. In `loop`, a test kills ranks from outside; the other cases kill their own. */
#include "check.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <stdbool.h>

enum { LARGE = 1 << 17 };

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static void shrink(MPI_Comm *comm)
{
    MPI_Comm survivors;
    MPIX_Comm_revoke(*comm);
    CHECK_CLASS(MPIX_Comm_shrink(*comm, &survivors), MPI_SUCCESS);
    if (*comm != MPI_COMM_WORLD)
        MPI_Comm_free(comm);
    *comm = survivors;
}

/* Success must come with the right data. */
static int work(MPI_Comm comm, int round)
{
    static int values[LARGE];
    int count = round % 4 == 1 ? LARGE : 2;
    for (int i = 0; i < count; i++)
        values[i] = round + i;
    int error = MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm);
    for (int i = 0; i < count && !error; i += 1 + count / 64)
        CHECK_EQUAL(values[i], (long long)(round + i) * size_of(comm));
    MPI_Comm part = MPI_COMM_NULL;
    if (!error && round % 4 == 2)
        error = MPI_Comm_split(comm, round % 3, 0, &part);
    if (part != MPI_COMM_NULL)
        MPI_Comm_free(&part);
    return error;
}

/* Returns a digest of every decision, which must be the same at all survivors. */
static uint64_t recover_through(int rounds, MPI_Comm *last)
{
    uint64_t digest = 0;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0; round < rounds; round++) {
        int error = work(comm, round), flag = ~(2 << world_rank) - (error != MPI_SUCCESS);
        if (error)
            MPIX_Comm_revoke(comm);
        error = MPIX_Comm_agree(comm, &flag);
        if (error || !(flag & 1) || round == 3)
            shrink(&comm);
        digest = digest * 1000003 + (uint64_t)(unsigned)flag * 64 + (uint64_t)size_of(comm) * 2 + !error;
    }
    *last = comm;
    return digest;
}

static void loop(void)
{
    MPI_Comm comm;
    printf("%016llx\n", (unsigned long long)recover_through(atoi(variable_or("ROUNDS", "40")), &comm));
}

/* The survivors compare their digests, so that the output is the same whoever has died. */
static void verdict(void)
{
    MPI_Comm comm;
    uint64_t digest = recover_through(4, &comm), shared[2];
    for (int is_done = false; !is_done;) {
        is_done = MPI_Allreduce((uint64_t[]){digest, ~digest}, shared, 2, MPI_UINT64_T, MPI_BOR, comm) ==
                  MPI_SUCCESS;
        CHECK(!is_done || (shared[0] & shared[1]) == 0 || (puts("the survivors disagree"), false));
        if (MPIX_Comm_agree(comm, &is_done) != MPI_SUCCESS || !is_done) {
            is_done = false;
            shrink(&comm);
        }
    }
    puts("the survivors agree");
}

/* Rules: RECOVER-3 */
static void wildcards(void)
{
    int value = 0, acknowledged = 0;
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 2)
        raise(SIGKILL);
    if (world_rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&(int){7}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_CLASS(MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_ack_failed(MPI_COMM_WORLD, world_size, &acknowledged);
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && value == 7 && acknowledged == 1);
}

static void nonblocking(void)
{
    MPI_Request requests[2];
    MPI_Comm survivors;
    int flag = 3 - (world_rank == 1);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 2)
        raise(SIGKILL);
    MPIX_Comm_iagree(MPI_COMM_WORLD, &flag, &requests[0]);
    MPIX_Comm_ishrink(MPI_COMM_WORLD, &survivors, &requests[1]);
    CHECK_CLASS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(flag == 2 && size_of(survivors) == 2);
}

static void older_acknowledgement(void)
{
    MPI_Group acknowledged;
    int is_revoked = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 2)
        raise(SIGKILL);
    CHECK_CLASS(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){1}), MPIX_ERR_PROC_FAILED);
    for (int expected = 0, size; expected < 2; expected++) {
        MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, &acknowledged);
        MPI_Group_size(acknowledged, &size);
        CHECK_EQUAL(size, expected);
        MPIX_Comm_failure_ack(MPI_COMM_WORLD);
    }
    CHECK_CLASS(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){1}), MPI_SUCCESS);
    if (world_rank == 0)
        MPIX_Comm_revoke(MPI_COMM_WORLD);
    while (!is_revoked)
        MPIX_Comm_is_revoked(MPI_COMM_WORLD, &is_revoked);
}

static long count_descriptors(void)
{
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* Rules: RECOVER-7 */
static void repeated(void)
{
    enum { ROUNDS = 3000, REMEMBERED_BYTES = 400 }; /* a revocation is remembered for a minute */
    MPI_Comm comm = MPI_COMM_WORLD;
    long descriptors = 0, bytes = 0;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        shrink(&comm);
        CHECK_CLASS(MPIX_Comm_agree(comm, &(int){1}), MPI_SUCCESS);
        descriptors = round == ROUNDS ? count_descriptors() : descriptors;
        bytes = round == ROUNDS ? (long)mallinfo2().uordblks : bytes;
    }
    CHECK(count_descriptors() == descriptors &&
          (long)mallinfo2().uordblks - bytes < (long)ROUNDS * REMEMBERED_BYTES);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(loop),    CASE(verdict), CASE(wildcards), CASE(nonblocking), CASE(older_acknowledgement),
        CASE(repeated)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
