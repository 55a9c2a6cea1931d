/* quit_all duplicate|session|uninitialized: rank 1 calls MPIX_Quit_all from code that has no MPI_COMM_WORLD.
 * Every other process, a spawned one included, computes until it is terminated, and then says so. */
#include "check.h"

#include <mpix_quit.h>

enum { QUIT_STATUS = 7 };

static void say_terminated(int cause, int origin, int status, void *who)
{
    (void)origin;
    CHECK_EQUAL(cause, MPIX_CAUSE_QUIT);
    dprintf(STDOUT_FILENO, "%s terminated with %d\n", (char *)who, status);
}

static void say_exiting(void)
{
    puts("exit handler");
}

static _Noreturn void compute(void)
{
    for (;;)
        pause();
}

static MPI_Comm comm_of_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "quit_all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static MPI_Comm duplicate_of_world(void)
{
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    return comm;
}

static _Noreturn void work_for_parent(void)
{
    MPI_Comm parent;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parent);
    MPIX_Termination_set_handler(say_terminated, "worker");
    MPI_Barrier(parent);
    compute();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    atexit(say_exiting);
    if (strcmp(argv[1], "worker") == 0)
        work_for_parent();
    if (strcmp(argv[1], "uninitialized") == 0)
        MPIX_Quit_all(QUIT_STATUS);
    MPI_Comm comm = strcmp(argv[1], "session") == 0 ? comm_of_session() : duplicate_of_world();
    MPI_Comm workers;
    MPI_Comm_rank(comm, &world_rank);
    MPIX_Termination_set_handler(say_terminated, "rank");
    MPI_Comm_spawn(argv[0], (char *[]){"worker", NULL}, 1, MPI_INFO_NULL, 0, comm, &workers,
                   MPI_ERRCODES_IGNORE);
    MPI_Barrier(workers);
    if (world_rank == 1)
        MPIX_Quit_all(QUIT_STATUS);
    compute();
}
