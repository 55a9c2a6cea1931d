/* Windows and files that a failure or a revocation takes from some ranks before others. */
#include "window_check.h"

#include <pthread.h>
#include <sys/stat.h>

static void leave_mark(const char *name)
{
    CHECK(mkdir(name, 0700) == 0);
}

/* Makes no MPI call meanwhile. */
static void wait_for_mark(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static int handler_calls;

static void count_call(__attribute__((unused)) MPI_Win *window, int *code, ...)
{
    CHECK_CLASS(*code, MPIX_ERR_PROC_FAILED);
    handler_calls++;
}

/* Both MPI_COMM_SELF and the window that takes the freed one's place would end the job at an error. */
static void requests_outlive_their_window(void)
{
    long values[3];
    MPI_Request requests[3];
    MPI_Errhandler handler;
    MPI_Win window = make_window(1);
    MPI_Win_create_errhandler(count_call, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (world_rank == 1)
        wait_for_mark("never");
    MPI_Rget(&values[2], 1, MPI_LONG, 1, 0, 1, MPI_LONG, window, &requests[2]);
    MPI_Win_flush(1, window);
    stop_process(pid);
    MPI_Rget(&values[0], 1, MPI_LONG, 1, 0, 1, MPI_LONG, window, &requests[0]);
    MPI_Rget_accumulate(NULL, 0, MPI_LONG, &values[1], 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_NO_OP, window,
                        &requests[1]);
    kill(pid, SIGKILL);
    CHECK_CLASS(MPI_Win_unlock_all(window), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
    MPI_Win_create(values, sizeof values, 1, MPI_INFO_NULL, MPI_COMM_SELF, &window);
    CHECK_CLASS(MPI_Wait(&requests[2], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Waitall(1, &requests[1], MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(handler_calls, 3);
    MPI_Win_free(&window);
    puts("done");
}

enum use { LOCK, GET, PUT, LONG_PUT, START, WAIT, TEST, USES };

/* Rank 1 needs rank 0. */
static int use_window(enum use use, MPI_Win window)
{
    MPI_Group world, target;
    long value = 0;
    int error = MPI_SUCCESS;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){0}, &target);
    if (use == LOCK) {
        error = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    } else if (use == START) {
        error = MPI_Win_start(target, 0, window);
    } else if (use == WAIT || use == TEST) {
        MPI_Win_post(target, MPI_MODE_NOCHECK, window);
        for (int is_done = use == WAIT; !is_done && !error;)
            error = MPI_Win_test(window, &is_done);
        error = use == WAIT ? MPI_Win_wait(window) : error;
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window);
        do /* a long run of puts comes to wait for room */
            error = use == GET ? MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window)
                               : MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        while (use == LONG_PUT && !error);
        error = error ? error : MPI_Win_unlock(0, window);
    }
    MPI_Group_free(&world);
    MPI_Group_free(&target);
    return error;
}

static void a_target_has_freed_its_window(void)
{
    MPI_Win windows[USES];
    for (int use = 0; use < USES; use++)
        windows[use] = make_window(1);
    if (world_rank == 2)
        raise(SIGKILL);
    if (world_rank == 1) {
        wait_for_mark("freed");
        for (int use = 0; use < USES; use++)
            CHECK_ERROR(use_window(use, windows[use]), MPIX_ERR_PROC_FAILED, "rank 0 has freed the window");
        wait_for_end_of(2);
    }
    for (int use = 0; use < USES; use++)
        CHECK_CLASS(MPI_Win_free(&windows[use]), MPI_SUCCESS);
    leave_mark(world_rank == 0 ? "freed" : "answered");
    wait_for_mark("answered");
    puts("done");
}

/* Rank 1 waits for a post, and rank 3 for a lock that rank 1 holds, when rank 0 frees the window. */
static void a_target_frees_its_window_under_waiters(void)
{
    MPI_Win locked = make_window(1), started = make_window(1);
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, locked);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank == 2)
        raise(SIGKILL);
    if (world_rank == 1) {
        CHECK_CLASS(use_window(START, started), MPIX_ERR_PROC_FAILED);
        hear(3);
    } else if (world_rank == 3) {
        CHECK_CLASS(use_window(LOCK, locked), MPIX_ERR_PROC_FAILED);
        tell(1);
    }
    wait_for_end_of(2);
    CHECK_CLASS(MPI_Win_free(&started), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_free(&locked), MPI_SUCCESS);
    puts("done");
}

static MPI_File open_data(MPI_Comm comm, int *error)
{
    MPI_File file = MPI_FILE_NULL;
    *error = MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    return file;
}

/* The shared pointer may go with rank 0's handle. The file itself stays usable. */
static void rank_0_has_closed_its_file(void)
{
    int error;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_File file = open_data(MPI_COMM_WORLD, &error);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    if (world_rank == 2)
        raise(SIGKILL);
    if (world_rank == 1) {
        wait_for_mark("closed");
        error = MPI_File_write_shared(file, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE);
        CHECK(error == MPI_SUCCESS || class_of(error) == MPIX_ERR_PROC_FAILED);
        CHECK_CLASS(MPI_File_write_at(file, 0, "b", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
    leave_mark(world_rank == 0 ? "closed" : "answered");
    wait_for_mark("answered");
    puts("done");
}

struct revocation {
    MPI_Comm comm;
    unsigned delay;
};

static void *revoke_soon(void *argument)
{
    const struct revocation *revocation = argument;
    usleep(revocation->delay);
    MPIX_Comm_revoke(revocation->comm);
    return NULL;
}

/* Whoever gets the object goes on to collective calls on it, which must return. */
static int construct_and_use(int kind, MPI_Comm comm)
{
    static long cell;
    MPI_Win window;
    void *base;
    int error;
    if (kind == 0) {
        MPI_File file = open_data(comm, &error);
        if (!error) {
            MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
            CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
        }
        return error;
    }
    error = kind == 1 ? MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, comm, &window)
                      : MPI_Win_allocate_shared(sizeof cell, 1, MPI_INFO_NULL, comm, &base, &window);
    if (!error) {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        MPI_Win_fence(0, window);
        CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
    }
    return error;
}

static void constructors_meet_revocations(void)
{
    uint64_t seed = 11;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < 60; round++) {
        pthread_t thread;
        struct revocation revocation = {.delay = (unsigned)random_below(&seed, 2000)};
        bool revokes = world_rank == round % world_size;
        MPI_Comm_dup(MPI_COMM_WORLD, &revocation.comm);
        MPI_Barrier(MPI_COMM_WORLD);
        if (revokes)
            CHECK(pthread_create(&thread, NULL, revoke_soon, &revocation) == 0);
        int error = MPI_SUCCESS;
        while (!error)
            error = construct_and_use(round % 3, revocation.comm);
        CHECK_CLASS(error, MPIX_ERR_REVOKED);
        if (revokes)
            pthread_join(thread, NULL);
        MPI_Comm_free(&revocation.comm);
    }
    puts("done");
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(requests_outlive_their_window),
                                      CASE(a_target_has_freed_its_window),
                                      CASE(a_target_frees_its_window_under_waiters),
                                      CASE(rank_0_has_closed_its_file), CASE(constructors_meet_revocations)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
