/* Rank 0 releases its own lock, which takes no poll, and stays outside MPI until rank 3 signals it. Rank 3's
 * request is held back at that moment, so only rank 0's progress thread can admit it. Where a rank lingers,
 * that only gives the fault its chance to show. */
#include "window_check.h"

enum { LINGER_MICROSECONDS = 20000, UNTIL_ALL_IS_QUIET = 10 * LINGER_MICROSECONDS };

#define MUST(call) CHECK_CLASS(call, MPI_SUCCESS)

static sigset_t release_signal;

static void visit_rank_0(int type, MPI_Win window)
{
    MUST(MPI_Win_lock(type, 0, 0, window));
    MUST(MPI_Win_unlock(0, window));
}

/* Returns once rank 0 holds its lock, and at rank 0 once it is signalled. */
static int let_rank_0_leave(MPI_Win window)
{
    int pid = getpid();
    if (world_rank == 0)
        MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    MUST(MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD));
    if (world_rank == 0) {
        usleep(UNTIL_ALL_IS_QUIET);
        MUST(MPI_Win_unlock(0, window));
        CHECK_EQUAL(sigwait(&release_signal, &(int){0}), 0);
    }
    return pid;
}

static void a_reader_is_admitted(void)
{
    MPI_Win window = make_window(1);
    int pid = let_rank_0_leave(window);
    usleep((unsigned)world_rank * LINGER_MICROSECONDS);
    if (world_rank == 1) {
        MUST(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        hear(3);
        MUST(MPI_Win_unlock(0, window));
    } else if (world_rank == 2) {
        visit_rank_0(MPI_LOCK_EXCLUSIVE, window);
    } else if (world_rank == 3) {
        visit_rank_0(MPI_LOCK_SHARED, window);
        kill(pid, SIGUSR1);
        tell(1);
    }
    MPI_Win_free(&window);
}

static void a_writer_is_admitted(void)
{
    MPI_Win window = make_window(1);
    if (world_rank == 1)
        MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window));
    int pid = let_rank_0_leave(window);
    if (world_rank == 1) {
        hear(3);
        MUST(MPI_Win_unlock(1, window));
    } else if (world_rank == 2) {
        usleep(LINGER_MICROSECONDS);
        MUST(MPI_Win_lock_all(0, window));
        MUST(MPI_Win_unlock_all(window));
    } else if (world_rank == 3) {
        visit_rank_0(MPI_LOCK_EXCLUSIVE, window);
        kill(pid, SIGUSR1);
        tell(1);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    sigemptyset(&release_signal);
    sigaddset(&release_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release_signal, NULL);
    const struct test_case cases[] = {CASE(a_reader_is_admitted), CASE(a_writer_is_admitted)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
