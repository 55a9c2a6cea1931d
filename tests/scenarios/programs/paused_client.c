/* Rank 1 is stopped inside MPI_Comm_connect, as by a batch system, until its timeout has passed. Rank 0
 * accepts meanwhile. The answer came in time, so the connect succeeds. */
#include "check.h"
#include "thread_state.h"

#include <pthread.h>
#include <signal.h>

enum { TIMEOUT_SECONDS = 2 };

static int client_pid;

static void await_state(long id, char state)
{
    while (thread_state(id) != state)
        usleep(1000);
}

static void *resume_client(void *unused)
{
    sleep(TIMEOUT_SECONDS);
    await_state(getpid(), 'S'); /* the accept has answered, and waits for the client's decision */
    kill(client_pid, SIGCONT);
    return unused;
}

static void accept_while_client_is_stopped(const char *port, MPI_Comm *inter)
{
    pthread_t thread;
    MPI_Recv(&client_pid, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    await_state(client_pid, 'S');
    kill(client_pid, SIGSTOP);
    await_state(client_pid, 'T');
    CHECK(pthread_create(&thread, NULL, resume_client, NULL) == 0);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter);
    pthread_join(thread, NULL);
}

static void connect_with_timeout(const char *port, MPI_Comm *inter)
{
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", TIMEOUT_SECONDS);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Comm_connect(port, info, 0, MPI_COMM_SELF, inter);
    MPI_Info_free(&info);
}

static void an_answer_that_came_in_time_counts(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;
    if (world_rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (world_rank == 0)
        accept_while_client_is_stopped(port, &inter);
    else
        connect_with_timeout(port, &inter);
    MPI_Barrier(inter);
    MPI_Comm_disconnect(&inter);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(an_answer_that_came_in_time_counts)};
    return RUN_CASES(argc, argv, MPI_THREAD_FUNNELED, cases);
}
