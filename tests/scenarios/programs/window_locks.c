/* The locks of windows, all on rank 0, among five ranks. Where a rank lingers, that only gives a wrong lock
 * its chance to show; a right one passes however long things take. */
#include "window_check.h"

#include <mpix_quit.h>
#include <sys/mman.h>

enum { LINGER_MICROSECONDS = 50000 };

static void lock(int type, MPI_Win window)
{
    CHECK_CLASS(MPI_Win_lock(type, 0, 0, window), MPI_SUCCESS);
}

static void unlock(MPI_Win window)
{
    CHECK_CLASS(MPI_Win_unlock(0, window), MPI_SUCCESS);
}

static void conflicting_locks_wait(void)
{
    const int pairs[][2] = {{MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE},
                            {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED},
                            {MPI_LOCK_EXCLUSIVE, MPI_LOCK_EXCLUSIVE}};
    MPI_Win window = make_window(3);
    for (int pair = 0; pair < 3; pair++) {
        if (world_rank == 1) {
            lock(pairs[pair][0], window);
            tell(2);
            hear(2);
            usleep(LINGER_MICROSECONDS);
            add_to_cell(window, pair, 1);
            unlock(window);
        } else if (world_rank == 2) {
            hear(1);
            tell(1);
            lock(pairs[pair][1], window);
            CHECK_EQUAL(add_to_cell(window, pair, 0), 1);
            unlock(window);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
}

static void locking_all_waits_for_a_writer(void)
{
    MPI_Win window = make_window(1);
    if (world_rank == 1) {
        lock(MPI_LOCK_EXCLUSIVE, window);
        tell(2);
        hear(2);
        usleep(LINGER_MICROSECONDS);
        CHECK_EQUAL(add_to_cell(window, 0, 1), 0);
        unlock(window);
    } else if (world_rank == 2) {
        hear(1);
        tell(1);
        MPI_Win_lock_all(0, window);
        MPI_Accumulate(&(long){10}, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
        CHECK_EQUAL(add_to_cell(window, 0, 0), 11);
        CHECK_CLASS(MPI_Win_unlock_all(window), MPI_SUCCESS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    lock(MPI_LOCK_EXCLUSIVE, window);
    unlock(window);
    MPI_Win_free(&window);
}

/* Two readers take turns, and each stays until the other is in again or a while has passed. So unless one of
 * them is held back, the lock is never free. */
static void readers_cannot_starve_a_writer(void)
{
    enum { ENTRIES, WRITTEN };
    MPI_Win window = make_window(2);
    if (world_rank == 1 || world_rank == 2) {
        for (bool is_first = true, is_written = false; !is_written; is_first = false) {
            lock(MPI_LOCK_SHARED, window);
            long entries = add_to_cell(window, ENTRIES, 1) + 1;
            is_written = add_to_cell(window, WRITTEN, 0);
            if (is_first)
                tell(3);
            double until = MPI_Wtime() + 0.25;
            while (!is_written && add_to_cell(window, ENTRIES, 0) == entries && MPI_Wtime() < until)
                continue;
            unlock(window);
        }
    } else if (world_rank == 3) {
        hear(1);
        hear(2);
        lock(MPI_LOCK_EXCLUSIVE, window);
        add_to_cell(window, WRITTEN, 1);
        unlock(window);
    }
    MPI_Win_free(&window);
}

static void a_reader_may_wait_for_another_while_a_writer_waits(void)
{
    enum { VISITS = 50 };
    MPI_Win window = make_window(1);
    if (world_rank == 1) {
        lock(MPI_LOCK_SHARED, window);
        tell(2);
        hear(3);
        unlock(window);
    } else if (world_rank == 2) {
        hear(1);
        tell(3);
        lock(MPI_LOCK_EXCLUSIVE, window);
        CHECK_EQUAL(add_to_cell(window, 0, 0), VISITS);
        unlock(window);
    } else if (world_rank == 3) {
        hear(2);
        usleep(LINGER_MICROSECONDS / 10);
        for (int visit = 0; visit < VISITS; visit++) {
            lock(MPI_LOCK_SHARED, window);
            add_to_cell(window, 0, 1);
            unlock(window);
        }
        tell(1);
    }
    MPI_Win_free(&window);
}

/* Each lingers until the other sleeps with no time limit, which only a packet ends. */
static void a_post_and_a_completion_wake_a_sleeper(void)
{
    MPI_Win window = make_window(1);
    MPI_Group world, other;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){!world_rank}, &other);
    if (world_rank == 0) {
        usleep(2 * LINGER_MICROSECONDS);
        MPI_Win_post(other, 0, window);
        CHECK_CLASS(MPI_Win_wait(window), MPI_SUCCESS);
        tell(1);
    } else if (world_rank == 1) {
        CHECK_CLASS(MPI_Win_start(other, 0, window), MPI_SUCCESS);
        usleep(2 * LINGER_MICROSECONDS);
        CHECK_CLASS(MPI_Win_complete(window), MPI_SUCCESS);
        hear(0);
    }
    MPI_Win_free(&window);
}

static void one_variable_may_be_operand_and_result(void)
{
    MPI_Win window = make_window(1);
    long value = 5;
    if (world_rank == 1) {
        lock(MPI_LOCK_EXCLUSIVE, window);
        add_to_cell(window, 0, 2);
        MPI_Fetch_and_op(&value, &value, MPI_LONG, 0, 0, MPI_SUM, window);
        CHECK_EQUAL(add_to_cell(window, 0, 0), 7);
        CHECK_EQUAL(value, 2);
        unlock(window);
    }
    MPI_Win_free(&window);
}

/* LOSS says how rank 1 is lost to the window. It can free the window early only after another's end. */
static int lose_the_holder(MPI_Win *window)
{
    const char *loss = variable_or("LOSS", "kill");
    if (world_rank == 4 && strcmp(loss, "free") == 0)
        raise(SIGKILL);
    if (world_rank != 1)
        return strcmp(loss, "quit") == 0 ? MPI_ERR_PROC_ABORTED : MPIX_ERR_PROC_FAILED;
    usleep(LINGER_MICROSECONDS);
    if (strcmp(loss, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(loss, "quit") == 0)
        MPIX_Quit(MPI_COMM_SELF, 0);
    wait_for_end_of(4);
    CHECK_CLASS(MPI_Win_free(window), MPI_SUCCESS);
    return MPI_SUCCESS;
}

static void check_lost_lock(int held)
{
    MPI_Win window = make_window(1);
    if (world_rank == 1)
        lock(held, window);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    int expected = lose_the_holder(&window);
    /* The first request waits when the holder goes, and the second comes after. */
    for (int turn = 0; world_rank != 1 && turn < 2; turn++) {
        CHECK_ERROR(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), expected,
                    "rank 1 held the lock on rank 0");
        int error = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        CHECK_CLASS(error, held == MPI_LOCK_SHARED ? MPI_SUCCESS : expected);
        if (!error)
            unlock(window);
        CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window), MPI_SUCCESS);
        CHECK_CLASS(MPI_Win_unlock(2, window), MPI_SUCCESS);
    }
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank != 1)
        CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
    puts("done");
}

static void an_exclusive_holder_is_lost(void)
{
    check_lost_lock(MPI_LOCK_EXCLUSIVE);
}

static void a_shared_holder_is_lost(void)
{
    check_lost_lock(MPI_LOCK_SHARED);
}

static void a_holder_unlocks_and_dies(void)
{
    MPI_Win window = make_window(1);
    if (world_rank == 1)
        lock(MPI_LOCK_EXCLUSIVE, window);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank == 1) {
        usleep(LINGER_MICROSECONDS);
        unlock(window);
        raise(SIGKILL);
    }
    lock(MPI_LOCK_EXCLUSIVE, window);
    unlock(window);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    MPI_Win_free(&window);
    puts("done");
}

static void die(__attribute__((unused)) int number)
{
    raise(SIGKILL);
}

/* Rank 1 dies at its first read of the operand, and so in the middle of the accumulation. */
static void an_accumulator_dies(void)
{
    MPI_Win window = make_window(2);
    lock(MPI_LOCK_SHARED, window);
    if (world_rank == 1) {
        signal(SIGSEGV, die);
        void *unreadable = mmap(NULL, sizeof(long), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Accumulate(unreadable, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
    }
    wait_for_end_of(1);
    add_to_cell(window, 1, 1);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    CHECK_EQUAL(add_to_cell(window, 1, 0), world_size - 1);
    unlock(window);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    MPI_Win_free(&window);
    puts("done");
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(conflicting_locks_wait),
                                      CASE(a_post_and_a_completion_wake_a_sleeper),
                                      CASE(one_variable_may_be_operand_and_result),
                                      CASE(locking_all_waits_for_a_writer),
                                      CASE(readers_cannot_starve_a_writer),
                                      CASE(a_reader_may_wait_for_another_while_a_writer_waits),
                                      CASE(an_exclusive_holder_is_lost),
                                      CASE(a_shared_holder_is_lost),
                                      CASE(a_holder_unlocks_and_dies),
                                      CASE(an_accumulator_dies)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
