/* One-sided communication. */
#include "check.h"

#include <signal.h>

enum { CELLS = 200000 };

static MPI_Win make(int flavor, long **cells)
{
    static long own[CELLS];
    MPI_Win window;
    *cells = own;
    if (flavor == 0)
        MPI_Win_create(own, sizeof own, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    else if (flavor == 1)
        MPI_Win_allocate(sizeof own, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, cells, &window);
    else if (flavor == 2)
        MPI_Win_allocate_shared(sizeof own, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, cells, &window);
    else
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (flavor == 3)
        MPI_Win_attach(window, own, sizeof own);
    memset(*cells, 0, sizeof own);
    MPI_Barrier(MPI_COMM_WORLD);
    return window;
}

static MPI_Group group_of(int rank)
{
    MPI_Group world, one;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &one);
    return one;
}

static void every_flavor_and_epoch(void)
{
    static long values[CELLS / 2], back[CELLS / 2];
    int next = (world_rank + 1) % world_size, previous = (world_rank + world_size - 1) % world_size;
    MPI_Datatype alternate;
    MPI_Type_vector(CELLS / 2, 1, 2, MPI_LONG, &alternate);
    MPI_Type_commit(&alternate);
    for (int i = 0; i < CELLS / 2; i++)
        values[i] = 10L * i + world_rank;
    for (int flavor = 0; flavor < 4; flavor++) {
        long *cells;
        MPI_Request request;
        MPI_Win window = make(flavor, &cells);
        MPI_Aint where = flavor == 3 ? (MPI_Aint)cells : 0;
        MPI_Sendrecv_replace(&where, 1, MPI_AINT, previous, 0, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_fence(0, window);
        MPI_Put(values, CELLS / 2, MPI_LONG, next, where, 1, alternate, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        CHECK(cells[CELLS - 2] == 10L * (CELLS / 2 - 1) + previous && cells[CELLS - 1] == 0);
        MPI_Win_post(group_of(previous), 0, window);
        MPI_Win_start(group_of(next), 0, window);
        MPI_Accumulate(values, CELLS / 2, MPI_LONG, next, where, 1, alternate, MPI_SUM, window);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
        MPI_Rget(back, CELLS / 2, MPI_LONG, next, where, 1, alternate, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < CELLS / 2; i++)
            CHECK_EQUAL(back[i], 2 * values[i]);
        MPI_Win_unlock(next, window);
        MPI_Win_free(&window);
    }
}

static void atomics_lose_nothing(void)
{
    enum { ROUNDS = 300 };
    for (int flavor = 0; flavor < 2; flavor++) {
        long *cells, one = 1, seen = 0, found = 0;
        MPI_Win window = make(flavor, &cells);
        for (int round = 0; round < ROUNDS; round++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Get(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
            MPI_Win_flush(0, window);
            MPI_Put(&(long){seen + 1}, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
            MPI_Win_unlock(0, window);
            MPI_Win_lock_all(0, window);
            MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, 1, MPI_SUM, window);
            MPI_Win_flush(0, window);
            do {
                seen = found;
                MPI_Compare_and_swap(&(long){seen + 1}, &seen, &found, MPI_LONG, 0, 2, window);
                MPI_Win_flush(0, window);
            } while (found != seen);
            MPI_Win_unlock_all(window);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (int cell = 0; world_rank == 0 && cell < 3; cell++)
            CHECK_EQUAL(cells[cell], (long)ROUNDS * world_size);
        MPI_Win_free(&window);
    }
}

static void requests_and_flushes(void)
{
    int next = (world_rank + 1) % world_size;
    for (int flavor = 0; flavor < 2; flavor++) {
        long *cells, former[2], back[2];
        MPI_Request requests[2];
        MPI_Win window = make(flavor, &cells);
        MPI_Win_lock_all(0, window);
        MPI_Rput((long[]){5, 6}, 2, MPI_LONG, next, 3, 2, MPI_LONG, window, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Win_flush_all(window);
        MPI_Raccumulate((long[]){2, 3}, 2, MPI_LONG, next, 3, 2, MPI_LONG, MPI_PROD, window, &requests[0]);
        MPI_Rget_accumulate((long[]){11, 11}, 2, MPI_LONG, former, 2, MPI_LONG, next, 3, 2, MPI_LONG, MPI_MAX,
                            window, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Get_accumulate(NULL, 0, MPI_LONG, back, 2, MPI_LONG, next, 3, 2, MPI_LONG, MPI_NO_OP, window);
        MPI_Win_flush_local(next, window);
        CHECK(former[0] == 10 && former[1] == 18 && back[0] == 11 && back[1] == 18);
        MPI_Win_flush_all(window);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(window);
        CHECK(cells[2] == 0 && cells[3] == 11 && cells[4] == 18 && cells[5] == 0);
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
}

static void shared_parts_follow_each_other(void)
{
    long *cells, *first;
    MPI_Win window = make(2, &cells);
    MPI_Aint size;
    int unit;
    MPI_Win_shared_query(window, 0, &size, &unit, &first);
    CHECK(size == CELLS * sizeof(long) && unit == sizeof(long) && cells == first + (long)world_rank * CELLS);
    *cells = 1 + world_rank;
    MPI_Win_fence(0, window);
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(first[(long)rank * CELLS], 1 + rank);
    MPI_Win_free(&window);
}

static void target_may_compute(void)
{
    long *cells;
    MPI_Win window = make(0, &cells);
    if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Put(&(long){1}, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        MPI_Win_unlock(0, window);
    }
    while (world_rank == 0 && !*(volatile long *)cells)
        continue;
    MPI_Win_free(&window);
}

static void mistakes(void)
{
    long *cells, value = 0;
    MPI_Win window = make(1, &cells);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window), MPI_ERR_RMA_SYNC);
    MPI_Win_lock_all(0, window);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_LONG, 0, CELLS, 1, MPI_LONG, window), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Get(&value, 1, MPI_LONG, 9, 0, 1, MPI_LONG, window), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_free(&window), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void revoke_and_free(MPI_Win window)
{
    MPI_Group failed;
    int size = 0, is_revoked = 0;
    MPIX_Win_get_failed(window, &failed);
    MPI_Group_size(failed, &size);
    MPIX_Win_revoke(window);
    MPIX_Win_is_revoked(window, &is_revoked);
    CHECK(size == 1 && is_revoked);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window), MPIX_ERR_REVOKED);
    CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
    puts("freed");
}

static void lock_holder_dies(void)
{
    long *cells;
    MPI_Win window = make(1, &cells);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 2)
        raise(SIGKILL);
    int error = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(MPI_COMM_WORLD, &error);
    revoke_and_free(window);
}

static void fence_partner_dies(void)
{
    long *cells;
    MPI_Win window = make(0, &cells);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, window);
    if (world_rank == 2)
        raise(SIGKILL);
    MPI_Get(cells, 1, MPI_LONG, 2, 0, 1, MPI_LONG, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    revoke_and_free(window);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_flavor_and_epoch), CASE(atomics_lose_nothing),
                                      CASE(requests_and_flushes),   CASE(shared_parts_follow_each_other),
                                      CASE(target_may_compute),     CASE(mistakes),
                                      CASE(lock_holder_dies),       CASE(fence_partner_dies)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
