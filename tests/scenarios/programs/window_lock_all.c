/* MPI_Win_lock_all against exclusive locks. Where a rank lingers, that only gives a wrong lock its chance to
 * show; a right one passes however long things take. */
#include "window_check.h"

#include <mpix_quit.h>

enum { LINGER_MICROSECONDS = 30000 };

#define MUST(call) CHECK_CLASS(call, MPI_SUCCESS)

/* Returns the former value. */
static long add(MPI_Win window, int rank, long amount)
{
    long former = -1;
    MUST(MPI_Fetch_and_op(&amount, &former, MPI_LONG, rank, 0, MPI_SUM, window));
    MUST(MPI_Win_flush(rank, window));
    return former;
}

static long add_under(int type, MPI_Win window, int rank, long amount)
{
    MUST(MPI_Win_lock(type, rank, 0, window));
    long former = add(window, rank, amount);
    MUST(MPI_Win_unlock(rank, window));
    return former;
}

static long read_under_lock_all(MPI_Win window, int rank)
{
    MUST(MPI_Win_lock_all(0, window));
    long value = add(window, rank, 0);
    MUST(MPI_Win_unlock_all(window));
    return value;
}

/* The reader visits the writer's targets in the opposite order. The second of them is the reader itself, or
 * not. */
static void a_holder_of_two_exclusive_locks_goes_first(void)
{
    for (int second = 2; second <= 3; second++) {
        MPI_Win window = make_window(1);
        if (world_rank == 1) {
            MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
            add(window, 0, 1);
            tell(3);
            usleep(LINGER_MICROSECONDS);
            add_under(MPI_LOCK_EXCLUSIVE, window, second, 1);
            MUST(MPI_Win_unlock(0, window));
        } else if (world_rank == 3) {
            hear(1);
            MUST(MPI_Win_lock_all(0, window));
            long sum = add(window, second, 0);
            CHECK_EQUAL(sum + add(window, 0, 0), 2);
            MUST(MPI_Win_unlock_all(window));
        }
        MPI_Win_free(&window);
    }
}

static void an_untouched_target_is_locked(void)
{
    MPI_Win window = make_window(1);
    for (int target = 0; target < 3; target++) {
        if (world_rank == 3) {
            MUST(MPI_Win_lock_all(0, window));
            tell(1);
            usleep(LINGER_MICROSECONDS);
            CHECK_EQUAL(add(window, target, 1), 0);
            MUST(MPI_Win_unlock_all(window));
        } else if (world_rank == 1) {
            hear(3);
            CHECK_EQUAL(add_under(MPI_LOCK_EXCLUSIVE, window, target, 1), 1);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
}

/* Rank 1 holds a shared lock on rank 0, and keeps it until rank 3 has been through some epochs. */
static void check_visits_while_a_writer_waits(bool holds_all)
{
    enum { VISITS = 50 };
    MPI_Win window = make_window(1);
    if (world_rank == 1) {
        MUST(holds_all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        tell(2);
        hear(3);
        MUST(holds_all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window));
    } else if (world_rank == 2) {
        hear(1);
        tell(3);
        CHECK_EQUAL(add_under(MPI_LOCK_EXCLUSIVE, window, 0, 0), 2 * VISITS);
    } else if (world_rank == 3) {
        hear(2);
        usleep(LINGER_MICROSECONDS / 10);
        for (int visit = 0; visit < VISITS; visit++) {
            MUST(MPI_Win_lock_all(0, window));
            add(window, 0, 1);
            MUST(MPI_Win_unlock_all(window));
            add_under(MPI_LOCK_SHARED, window, 0, 1);
        }
        tell(1);
    }
    MPI_Win_free(&window);
}

static void ranks_meet_in_their_epochs_while_a_writer_waits(void)
{
    check_visits_while_a_writer_waits(true);
}

static void a_reader_may_wait_for_it_while_a_writer_waits(void)
{
    check_visits_while_a_writer_waits(false);
}

/* Ranks 1 and 3 take turns, and each stays until the other is in again or a while has passed. So unless one
 * of them is held back, rank 2 never finds both out. */
static void check_turns(bool they_lock_all)
{
    MPI_Win window = make_window(1);
    int other = 4 - world_rank;
    if (world_rank % 2 == 1) {
        int entries = 0, heard = 0;
        for (bool is_over = false; !is_over; entries++) {
            MUST(they_lock_all ? MPI_Win_lock_all(0, window)
                               : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window));
            is_over = add(window, world_rank, 0);
            tell(other);
            if (entries == 0)
                tell(2);
            int has_entered = false;
            for (double until = MPI_Wtime() + 0.02; !has_entered && MPI_Wtime() < until; usleep(100))
                MPI_Iprobe(other, 0, MPI_COMM_WORLD, &has_entered, MPI_STATUS_IGNORE);
            if (has_entered)
                hear(other);
            heard += has_entered;
            MUST(they_lock_all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(world_rank, window));
        }
        MPI_Sendrecv_replace(&entries, 1, MPI_INT, other, 1, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (; heard < entries; heard++)
            hear(other);
    } else if (world_rank == 2) {
        hear(1);
        hear(3);
        if (!they_lock_all)
            MUST(MPI_Win_lock_all(0, window));
        for (int rank = 1; rank <= 3; rank += 2)
            they_lock_all ? add_under(MPI_LOCK_EXCLUSIVE, window, rank, 1) : add(window, rank, 1);
        if (!they_lock_all)
            MUST(MPI_Win_unlock_all(window));
    }
    MPI_Win_free(&window);
}

static void neither_kind_starves_the_other(void)
{
    check_turns(true);
    check_turns(false);
}

static bool succeeds(int error)
{
    CHECK(error == MPI_SUCCESS || (getenv("LOSS") && class_of(error) == MPIX_ERR_PROC_FAILED));
    return error == MPI_SUCCESS;
}

/* Nothing moves unless both locks are held. */
static void transfer(MPI_Win window, int from, int to)
{
    if (!succeeds(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, from, 0, window)))
        return;
    if (succeeds(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, window))) {
        succeeds(MPI_Accumulate(&(long){-1}, 1, MPI_LONG, from, 0, 1, MPI_LONG, MPI_SUM, window));
        succeeds(MPI_Accumulate(&(long){1}, 1, MPI_LONG, to, 0, 1, MPI_LONG, MPI_SUM, window));
        succeeds(MPI_Win_unlock(to, window));
    }
    succeeds(MPI_Win_unlock(from, window));
}

static bool read_cell(MPI_Win window, int rank, long *value)
{
    return succeeds(MPI_Get(value, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window)) &&
           succeeds(MPI_Win_flush(rank, window));
}

/* It reads against the order of the transfers. */
static void audit(MPI_Win window)
{
    long sum = 0;
    bool has_all = true;
    if (!succeeds(MPI_Win_lock_all(0, window)))
        return;
    for (int rank = world_size - 1; rank >= 0; rank--) {
        long value = 0;
        has_all &= read_cell(window, rank, &value);
        sum += value;
    }
    succeeds(MPI_Win_unlock_all(window));
    CHECK(!has_all || sum == 0);
}

/* With LOSS set, a rank may be killed at any time. */
static void transfers_keep_the_sum(void)
{
    MPI_Win window = make_window(1);
    uint64_t seed = (uint64_t)world_rank;
    long rounds = atol(variable_or("LOCK_ROUNDS", "60"));
    for (long round = 0; round < rounds; round++) {
        int first = (int)random_below(&seed, (uint64_t)world_size - 1);
        uint64_t choice = random_below(&seed, 3);
        if (choice == 0)
            transfer(window, first, first + 1 + (int)random_below(&seed, (uint64_t)(world_size - 1 - first)));
        else if (choice == 1)
            audit(window);
        else if (succeeds(MPI_Win_lock(MPI_LOCK_SHARED, first, 0, window)))
            succeeds(MPI_Win_unlock(first, window));
    }
    MUST(MPI_Win_free(&window));
}

/* Rank 3 works on rank 1 while its ancestors in the tree of permits, ranks 0 and 2, are stopped. */
static void one_kind_needs_nobody_else(void)
{
    int pids[4];
    MPI_Allgather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Win window = make_window(1);
    for (int locks_all = false; locks_all <= true; locks_all++) {
        if (world_rank == 3) {
            if (locks_all)
                read_under_lock_all(window, 1);
            else
                add_under(MPI_LOCK_SHARED, window, 1, 0); /* makes the connection */
            stop_process(pids[0]);
            stop_process(pids[2]);
            CHECK_EQUAL(locks_all ? read_under_lock_all(window, 1)
                                  : add_under(MPI_LOCK_EXCLUSIVE, window, 1, 1),
                        locks_all);
            kill(pids[0], SIGCONT);
            kill(pids[2], SIGCONT);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
}

static void finish(MPI_Win *window)
{
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (*window != MPI_WIN_NULL) {
        MUST(MPI_Win_free(window));
        puts("done");
    }
}

/* VICTIMS has a digit for each rank that is lost. With LOSS=free, all but the first free the window. */
static void it_outlasts_other_members(void)
{
    const char *victims = variable_or("VICTIMS", "0"), *loss = variable_or("LOSS", "kill");
    MPI_Win window = make_window(1);
    if (world_rank == 3 || world_rank == 7)
        MUST(MPI_Win_lock_all(0, window));
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (strchr(victims, '0' + world_rank)) {
        if (strcmp(loss, "quit") == 0)
            MPIX_Quit(MPI_COMM_SELF, 0);
        if (strcmp(loss, "kill") == 0 || world_rank == victims[0] - '0')
            raise(SIGKILL);
        wait_for_end_of(victims[0] - '0');
        MUST(MPI_Win_free(&window));
    }
    if (world_rank == 7) {
        hear(3);
        usleep(LINGER_MICROSECONDS);
        CHECK_EQUAL(add(window, 5, 1), 0);
        MPI_Win_unlock_all(window);
    } else if (world_rank == 3) {
        wait_for_end_of(victims[0] - '0');
        tell(1);
        usleep(LINGER_MICROSECONDS);
        CHECK_EQUAL(add(window, 2, 1), 0);
        MPI_Win_unlock_all(window);
        tell(7);
    } else if (world_rank == 1) {
        hear(3);
        CHECK_EQUAL(add_under(MPI_LOCK_EXCLUSIVE, window, 5, 1), 1);
    } else if (world_rank == 2) {
        CHECK_EQUAL(add_under(MPI_LOCK_EXCLUSIVE, window, 2, 1), 1);
    }
    finish(&window);
}

static void its_holder_is_lost(void)
{
    MPI_Win window = make_window(1);
    if (world_rank == 2) {
        MUST(MPI_Win_lock_all(0, window));
        add(window, 0, 1);
        tell(1);
        usleep(LINGER_MICROSECONDS);
        raise(SIGKILL);
    } else if (world_rank == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(add_under(MPI_LOCK_EXCLUSIVE, window, 3, 1), 0);
        CHECK_ERROR(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPIX_ERR_PROC_FAILED,
                    "rank 2 held the lock on rank 0");
        CHECK_EQUAL(add_under(MPI_LOCK_SHARED, window, 0, 0), 1);
    }
    finish(&window);
}

static void it_waits_for_a_writer_that_is_lost(void)
{
    MPI_Win window = make_window(1);
    if (world_rank == 2)
        MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window));
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank == 2) {
        usleep(LINGER_MICROSECONDS);
        raise(SIGKILL);
    }
    CHECK_ERROR(MPI_Win_lock_all(0, window), MPIX_ERR_PROC_FAILED, "rank 2");
    add_under(MPI_LOCK_EXCLUSIVE, window, 0, 1);
    add_under(MPI_LOCK_EXCLUSIVE, window, 3, 1);
    finish(&window);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(a_holder_of_two_exclusive_locks_goes_first),
                                      CASE(an_untouched_target_is_locked),
                                      CASE(ranks_meet_in_their_epochs_while_a_writer_waits),
                                      CASE(a_reader_may_wait_for_it_while_a_writer_waits),
                                      CASE(neither_kind_starves_the_other),
                                      CASE(transfers_keep_the_sum),
                                      CASE(one_kind_needs_nobody_else),
                                      CASE(it_outlasts_other_members),
                                      CASE(its_holder_is_lost),
                                      CASE(it_waits_for_a_writer_that_is_lost)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
