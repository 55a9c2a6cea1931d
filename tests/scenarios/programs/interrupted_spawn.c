/* An ending meets a spawn: interrupted_spawn MOMENT ENDING. Rank 0 spawns two children. Rank 1, or a thread
 * of rank 0 in a world of one, ends at the moment given.
 *
 * MOMENT is "before_init", while a child has not called MPI_Init; "before_meeting", while rank 0 is stopped
 * and the children call on it; or a number of microseconds into an endless series of spawns.
 * ENDING is "quit" or "abort" on MPI_COMM_WORLD, "quit_members" on a duplicate of it, or "kill" of rank 0. */
#include "check.h"

#include <fcntl.h>
#include <mpix_quit.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

enum { ABORT_STATUS = 42 };

static const char *moment, *ending;
static MPI_Comm members;
static int spawner_pid;

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static int act_as_child(void)
{
    close(creat("started", 0600));
    if (is(moment, "before_init"))
        await_file("never");
    if (is(moment, "before_meeting"))
        await_file("stopped");
    MPI_Comm parent;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    MPI_Comm_disconnect(&parent);
    return MPI_Finalize();
}

static void *end_at_the_moment(void *unused)
{
    if (is(moment, "before_init") || is(moment, "before_meeting"))
        await_file("started");
    else
        usleep((useconds_t)atoi(moment));
    if (is(moment, "before_meeting")) {
        kill(spawner_pid, SIGSTOP);
        close(creat("stopped", 0600));
        await_file("go");
    }
    if (is(ending, "kill"))
        kill(spawner_pid, SIGKILL);
    else if (is(ending, "abort"))
        MPI_Abort(MPI_COMM_WORLD, ABORT_STATUS);
    else
        MPIX_Quit(is(ending, "quit") ? MPI_COMM_WORLD : members, 0);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    moment = argv[1];
    ending = argv[2];
    if (argc > 3)
        return act_as_child();
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Comm_dup(MPI_COMM_WORLD, &members);
    spawner_pid = getpid();
    MPI_Bcast(&spawner_pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (world_rank == 1) {
        end_at_the_moment(NULL);
        return MPI_Finalize();
    }
    pthread_t thread;
    if (world_size == 1)
        pthread_create(&thread, NULL, end_at_the_moment, NULL);
    for (;;) {
        MPI_Comm children;
        MPI_Comm_spawn(argv[0], (char *[]){argv[1], argv[2], "child", NULL}, 2, MPI_INFO_NULL, 0,
                       MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&children);
    }
}
