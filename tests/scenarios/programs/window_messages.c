/* Operations that are long enough for their data to travel as a message, among three ranks. */
#include "window_check.h"

enum { VALUES = 50001 };

struct pair {
    double value;
    int index;
};

static long memory[2 * VALUES], values[VALUES], got[VALUES];

static MPI_Win expose(void *base, size_t bytes)
{
    MPI_Win window;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    memset(base, 0, bytes);
    for (int i = 0; i < VALUES; i++)
        values[i] = i + 1;
    MPI_Win_create(base, (MPI_Aint)bytes, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    return window;
}

static void check_cells(int first, int stride, long factor)
{
    for (int i = 0; i < VALUES; i++)
        CHECK_EQUAL(memory[first + stride * i], factor * (i + 1));
}

static void each_epoch_completes_them(void)
{
    int next = (world_rank + 1) % world_size, previous = (world_rank + world_size - 1) % world_size;
    MPI_Win window = expose(memory, sizeof memory);
    MPI_Datatype spaced;
    MPI_Group world, origin, target;
    MPI_Type_vector(VALUES, 1, 2, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &previous, &origin);
    MPI_Group_incl(world, 1, &next, &target);

    MPI_Win_fence(0, window);
    MPI_Put(values, VALUES, MPI_LONG, next, 1, 1, spaced, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
    check_cells(1, 2, 1);
    check_cells(0, 2, 0);

    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    MPI_Accumulate(values, VALUES, MPI_LONG, next, 1, 1, spaced, MPI_SUM, window);
    CHECK_CLASS(MPI_Win_complete(window), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_wait(window), MPI_SUCCESS);
    check_cells(1, 2, 2);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Request request;
    MPI_Win_lock_all(0, window);
    MPI_Rget(got, VALUES, MPI_LONG, next, 1, 1, spaced, window, &request);
    MPI_Type_free(&spaced);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(got[0] == 2 && got[VALUES - 1] == 2L * VALUES);
    MPI_Rput(values, VALUES, MPI_LONG, next, 0, VALUES, MPI_LONG, window, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    memset(values, 0, sizeof values);
    CHECK_CLASS(MPI_Win_unlock_all(window), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    check_cells(0, 1, 1);
    MPI_Win_free(&window);
}

/* Rank 2 may leave the fence while the accumulation of rank 0 is still on its way to rank 1. */
static void a_fence_orders_the_operations_of_different_origins(void)
{
    enum { ROUNDS = 10 };
    MPI_Win window = expose(memory, sizeof memory);
    long sum = -1;
    MPI_Win_fence(0, window);
    for (int round = 1; round <= ROUNDS; round++) {
        int count = round % 2 ? 1 : 2000;
        if (world_rank == 0)
            MPI_Accumulate(values, count, MPI_LONG, 1, 0, count, MPI_LONG, MPI_SUM, window);
        CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
        if (world_rank == 2)
            MPI_Get(&sum, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
        CHECK(world_rank != 2 || sum == round);
    }
    MPI_Win_free(&window);
}

/* The fence of rank 2 has reached rank 1, and that of rank 0 never will. */
static void locks_work_after_a_fence_has_failed(void)
{
    MPI_Win window = make_window(1);
    long value = -1;
    if (world_rank == 0) {
        hear(2);
        usleep(20000);
        raise(SIGKILL);
    }
    if (world_rank == 2)
        tell(0);
    CHECK_CLASS(MPI_Win_fence(0, window), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3 - world_rank, 0, window), MPI_SUCCESS);
    MPI_Get(&value, 1, MPI_LONG, 3 - world_rank, 0, 1, MPI_LONG, window);
    CHECK_CLASS(MPI_Win_unlock(3 - world_rank, window), MPI_SUCCESS);
    CHECK_EQUAL(value, 0);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    MPI_Win_free(&window);
    puts("done");
}

/* After a put that was flushed by itself, the next one takes its flush along. */
static void a_flush_may_go_with_its_put(void)
{
    MPI_Aint address = (MPI_Aint)memory;
    int pid = getpid();
    MPI_Win window;
    MPI_Request request;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_attach(window, memory, sizeof values);
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    for (long round = 0; round < 4; round++) {
        bool is_outside = round == 2;
        values[VALUES - 1] = round;
        if (world_rank == 1) {
            MPI_Put(values, VALUES, MPI_LONG, 0, address + is_outside, VALUES, MPI_LONG, window);
            CHECK_CLASS(MPI_Win_flush(0, window), is_outside ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(world_rank != 0 || memory[VALUES - 1] == round - is_outside);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (world_rank == 1) {
        /* The reply to the get comes behind that to the flush. */
        MPI_Put(values, VALUES, MPI_LONG, 0, address, VALUES, MPI_LONG, window);
        MPI_Rget(got, 1, MPI_LONG, 0, address, 1, MPI_LONG, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush_local(0, window);
        stop_process(pid);
        CHECK_CLASS(MPI_Win_flush(0, window), MPI_SUCCESS);
        kill(pid, SIGCONT);
        MPI_Put(values, VALUES, MPI_LONG, 0, address, VALUES, MPI_LONG, window);
        MPI_Win_flush(0, window);
        MPI_Put(values, VALUES, MPI_LONG, 0, address + 1, VALUES, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_unlock(0, window), MPI_ERR_RMA_RANGE);
    }
    MPI_Win_free(&window);
}

/* In a dynamic window a rank reaches its own memory by packets. A message of this length is sent at once. */
static void an_unlock_stays_behind_a_put_to_oneself(void)
{
    enum { COUNT = 1024 };
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, memory, sizeof memory);
    MPI_Win_lock_all(0, window);
    MPI_Put(values, COUNT, MPI_LONG, world_rank, (MPI_Aint)memory, COUNT, MPI_LONG, window);
    MPI_Win_flush(world_rank, window);
    MPI_Put(values, COUNT, MPI_LONG, world_rank, (MPI_Aint)memory, COUNT, MPI_LONG, window);
    MPI_Win_unlock_all(window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (world_rank + 1) % world_size, 0, window);
    MPI_Win_unlock((world_rank + 1) % world_size, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window);
    MPI_Win_unlock(world_rank, window);
    MPI_Win_free(&window);
}

static void a_short_accumulation_does_not_overtake_a_long_one(void)
{
    MPI_Win window = expose(memory, sizeof memory);
    long former = -1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(values, VALUES, MPI_LONG, 0, 0, VALUES, MPI_LONG, MPI_REPLACE, window);
    MPI_Fetch_and_op(&(long){-1}, &former, MPI_LONG, 0, VALUES - 1, MPI_REPLACE, window);
    CHECK_CLASS(MPI_Win_unlock(0, window), MPI_SUCCESS);
    CHECK_EQUAL(former, VALUES);
    MPI_Win_free(&window);
}

/* A pair has 12 bytes of data, so frames end inside some. */
static void values_that_straddle_frames_accumulate_whole(void)
{
    static struct pair best[VALUES], own[VALUES];
    MPI_Win window = expose(best, sizeof best);
    for (int i = 0; i < VALUES; i++)
        own[i] = (struct pair){.value = i % world_size == world_rank ? i + 1 : 0.5, .index = world_rank};
    MPI_Win_fence(0, window);
    MPI_Accumulate(own, VALUES, MPI_DOUBLE_INT, 0, 0, VALUES, MPI_DOUBLE_INT, MPI_MAXLOC, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
    for (int i = 0; world_rank == 0 && i < VALUES; i++)
        CHECK(best[i].value == i + 1 && best[i].index == i % world_size);
    MPI_Win_free(&window);
}

/* The message of a refused operation must not be taken for that of the next. */
static void a_refused_one_leaves_the_next_intact(void)
{
    MPI_Aint address = (MPI_Aint)memory;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    memset(memory, 0, sizeof memory);
    MPI_Win_attach(window, memory, sizeof values);
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    if (world_rank == 1) {
        MPI_Aint outside = address + (MPI_Aint)sizeof(long);
        memset(got, 0xff, sizeof got);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Put(got, VALUES, MPI_LONG, 0, outside, VALUES, MPI_LONG, window);
        MPI_Accumulate(got, VALUES, MPI_LONG, 0, outside, VALUES, MPI_LONG, MPI_SUM, window);
        MPI_Put(values, VALUES, MPI_LONG, 0, address, VALUES, MPI_LONG, window);
        CHECK_ERROR(MPI_Win_flush(0, window), MPI_ERR_RMA_RANGE, "outside the memory that rank 0 exposes");
        MPI_Get(got, VALUES, MPI_LONG, 0, outside, VALUES, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_flush(0, window), MPI_ERR_RMA_RANGE);
        MPI_Get(got, VALUES, MPI_LONG, 0, address, VALUES, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_unlock(0, window), MPI_SUCCESS);
        CHECK(memcmp(got, values, sizeof got) == 0);
    }
    MPI_Win_free(&window);
    CHECK_EQUAL(memory[VALUES], 0);
}

/* Rank 1 puts and gets without a pause, and rank 0 frees the window under it and reuses the memory. */
static void freed_memory_is_left_alone(void)
{
    MPI_Win window = expose(memory, sizeof memory);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank == 2) {
        hear(1);
        raise(SIGKILL);
    }
    if (world_rank == 1) {
        int error = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        for (int round = 0; !error; round++) {
            MPI_Put(values, VALUES, MPI_LONG, 0, 0, VALUES, MPI_LONG, window);
            MPI_Get(got, VALUES, MPI_LONG, 0, VALUES, VALUES, MPI_LONG, window);
            error = MPI_Win_flush(0, window);
            CHECK(error || (got[0] == 0 && got[VALUES - 1] == 0));
            if (round == 0)
                tell(2);
        }
        CHECK_ERROR(error, MPIX_ERR_PROC_FAILED, "rank 0 has freed the window");
        tell(0);
    }
    wait_for_end_of(2);
    CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
    memset(memory, 0xff, sizeof memory);
    if (world_rank == 0)
        hear(1);
    for (int i = 0; i < VALUES; i++)
        CHECK_EQUAL(memory[i], -1);
    puts("done");
}

/* Rank 0 detaches and reuses its memory as soon as rank 1's accumulation has begun to change it. A program
 * does that when an epoch has ended with an error. */
static void detached_memory_is_left_alone(void)
{
    enum { LONG_COUNT = 4 * 1024 * 1024 };
    long *cells = calloc(LONG_COUNT, sizeof *cells);
    MPI_Aint address = (MPI_Aint)cells;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, cells, LONG_COUNT * sizeof *cells);
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    if (world_rank == 0) {
        while (!cells[0])
            MPI_Win_sync(window);
        CHECK_CLASS(MPI_Win_detach(window, cells), MPI_SUCCESS);
        cells[LONG_COUNT - 1] = -1;
    } else {
        cells[0] = cells[LONG_COUNT - 1] = 1;
        MPI_Accumulate(cells, LONG_COUNT, MPI_LONG, 0, address, LONG_COUNT, MPI_LONG, MPI_REPLACE, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_EQUAL(cells[LONG_COUNT - 1], world_rank == 0 ? -1 : 1);
    free(cells);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(each_epoch_completes_them),
                                      CASE(a_flush_may_go_with_its_put),
                                      CASE(an_unlock_stays_behind_a_put_to_oneself),
                                      CASE(a_fence_orders_the_operations_of_different_origins),
                                      CASE(locks_work_after_a_fence_has_failed),
                                      CASE(a_short_accumulation_does_not_overtake_a_long_one),
                                      CASE(values_that_straddle_frames_accumulate_whole),
                                      CASE(a_refused_one_leaves_the_next_intact),
                                      CASE(freed_memory_is_left_alone),
                                      CASE(detached_memory_is_left_alone)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
