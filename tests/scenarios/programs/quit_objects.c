/* quit_objects CASE: rank 0 of two quits while a window, a file, a tool or a session is in use. */
#include "check.h"

#include <mpix_quit.h>

static MPI_Win window;
static MPI_File file;
static MPI_Session session;
static int *window_memory;

static _Noreturn void quit_with_handler(void (*handler)(void))
{
    MPI_Barrier(MPI_COMM_WORLD);
    while (world_rank != 0)
        pause();
    atexit(handler);
    MPIX_Quit(MPI_COMM_WORLD, 0);
    abort();
}

static void free_window(void)
{
    printf("window holds %d\n", *window_memory);
    CHECK_CLASS(MPI_Win_free(&window), MPI_SUCCESS);
}

static void with_an_open_epoch(void)
{
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&window_memory,
                     &window);
    MPI_Win_lock_all(0, window);
    static const int value = 42;
    if (world_rank == 1) {
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
    }
    quit_with_handler(free_window);
}

static void write_and_close_file(void)
{
    CHECK_CLASS(MPI_File_write_at(file, 2, "c", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
}

static void open_and_write_file(void)
{
    MPI_File_open(MPI_COMM_WORLD, "result", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, world_rank, &"ab"[world_rank], 1, MPI_CHAR, MPI_STATUS_IGNORE);
}

static void with_an_open_file(void)
{
    open_and_write_file();
    quit_with_handler(write_and_close_file);
}

/* A profiling library, which defines the function in place of ours. */
int MPIX_Quit(MPI_Comm comm, int status)
{
    puts("profiled");
    return PMPIX_Quit(comm, status);
}

static void finalize_tool(void)
{
    int count = 0;
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_SUCCESS);
    CHECK(count > 0);
    CHECK_EQUAL(MPI_T_finalize(), MPI_SUCCESS);
    puts("tool finalized");
}

static void with_a_tool(void)
{
    int provided = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    quit_with_handler(finalize_tool);
}

static void finalize_session(void)
{
    CHECK_CLASS(MPI_Session_finalize(&session), MPI_SUCCESS);
    puts("session finalized");
}

/* It has no world model. */
static int with_only_a_session(void)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "quit_objects", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &world_rank);
    MPI_Barrier(comm);
    while (world_rank != 0)
        pause();
    atexit(finalize_session);
    return MPIX_Quit(comm, 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(with_an_open_epoch), CASE(with_an_open_file),
                                             CASE(with_a_tool)};
    if (argc > 1 && strcmp(argv[1], "with_only_a_session") == 0)
        return with_only_a_session();
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
