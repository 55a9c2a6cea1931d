/* Whether the ranks of a host may read each other's memory, as the single copy of a long message does. */
#include "check.h"

#include <sys/uio.h>

static void a_rank_may_read_its_neighbour(void)
{
    struct {
        pid_t pid;
        void *address;
    } own = {getpid(), &world_rank}, other;
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, 1 - world_rank, 0, &other, sizeof other, MPI_BYTE,
                 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int copy = -1;
    process_vm_readv(other.pid, &(struct iovec){&copy, sizeof copy}, 1,
                     &(struct iovec){other.address, sizeof copy}, 1, 0);
    CHECK_EQUAL(copy, 1 - world_rank);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(a_rank_may_read_its_neighbour)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
