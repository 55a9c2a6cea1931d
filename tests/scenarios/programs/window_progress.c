/* A long MPI_Rget waits inside the call. That wait must need no call by the target. */
#include "check.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { BYTES = 12 << 20, MESSAGES = 2000, MESSAGE_BYTES = 4096 };

/* The target blocks outside MPI until the origin has its data. Both have more unreceived messages under way
 * than flow control lets leave, which the window's packets must overtake. */
static void a_long_get_needs_no_call_by_the_target(void)
{
    static char message[MESSAGE_BYTES], received[MESSAGE_BYTES], memory[BYTES], result[BYTES];
    static MPI_Request sends[MESSAGES];
    int peer = 1 - world_rank;
    MPI_Win window;
    memset(memory, 'a' + world_rank, BYTES);
    if (world_rank == 0)
        CHECK(mkfifo("fifo", 0600) == 0);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(message, MESSAGE_BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &sends[i]);
    if (world_rank == 0) {
        MPI_Request request;
        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
        MPI_Rget(result, BYTES, MPI_CHAR, peer, 0, BYTES, MPI_CHAR, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(peer, window);
        CHECK(result[0] == 'b' && memcmp(result, result + 1, BYTES - 1) == 0);
    }
    CHECK(close(open("fifo", world_rank == 0 ? O_WRONLY : O_RDONLY)) == 0);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(received, MESSAGE_BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(a_long_get_needs_no_call_by_the_target)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
