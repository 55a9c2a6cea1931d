/* Spawned and connected processes. The first argument names the case, and the second a child's generation.
 */
#include "check.h"

#include <malloc.h>
#include <mpix_quit.h>
#include <signal.h>
#include <sys/socket.h>

static char **arguments;
static MPI_Comm parent;
static int generation;

static int spawn(MPI_Comm comm, int count, MPI_Comm *children)
{
    char next[16];
    snprintf(next, sizeof next, "%d", generation + 1);
    return MPI_Comm_spawn(arguments[0], (char *[]){arguments[1], next, NULL}, count, MPI_INFO_NULL, 0, comm,
                          children, MPI_ERRCODES_IGNORE);
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static void three_generations(void)
{
    MPI_Comm children;
    if (generation < 2)
        spawn(MPI_COMM_WORLD, 2, &children);
    if (generation < 2)
        MPI_Comm_free(&children);
    if (generation == 2 && world_rank == 0) {
        usleep(200000);
        fclose(fopen("last", "w"));
    }
    MPI_Finalize();
    CHECK(access("last", F_OK) == 0);
    exit(0);
}

static void grandchild_quits(void)
{
    MPI_Comm children;
    if (generation == 2)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    spawn(MPI_COMM_WORLD, 1, &children);
    pause();
}

/* The child ends in the way that ENDING says, once it has disconnected. */
static void child_leaves(void)
{
    if (generation == 0)
        spawn(MPI_COMM_WORLD, 2, &parent);
    MPI_Comm_disconnect(&parent);
    if (generation == 1 && strcmp(variable_or("ENDING", ""), "quit") == 0)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    if (generation == 1)
        exit(1);
    await_file("go");
    puts("the parent finishes");
}

static void child_lingers(void)
{
    if (generation == 0)
        spawn(MPI_COMM_WORLD, 1, &parent);
    else
        await_file("go");
    MPI_Finalize();
    printf("finalized %d\n", generation);
    exit(0);
}

static void child_dies(void)
{
    if (generation == 0)
        spawn(MPI_COMM_WORLD, 1, &parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    if (generation == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, 0, parent);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

static void missing_program(void)
{
    int code = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_spawn("absent", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &parent, &code),
                MPI_ERR_SPAWN);
    CHECK_EQUAL(code, MPI_ERR_SPAWN);
}

static void farm(void)
{
    int workers = atoi(variable_or("WORKERS", "1")), value = 0;
    long bytes = 0;
    for (int task = 0; task < (generation ? 1 : workers); task++) {
        if (generation == 0)
            spawn(MPI_COMM_SELF, 1, &parent);
        MPI_Sendrecv(&generation, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, 1 - generation);
        MPI_Comm_disconnect(&parent);
        bytes = task == workers / 2 ? (long)mallinfo2().uordblks : bytes;
    }
    CHECK(generation || (long)mallinfo2().uordblks - bytes < 16384 + 300L * workers);
}

/* The last rank dies, and is replaced, again and again. */
static void replacement(void)
{
    enum { TIMES = 50 };
    MPI_Comm comm = MPI_COMM_WORLD, survivors;
    int rank, size;
    for (int round = generation ? -1 : 0;; round++) {
        if (parent != MPI_COMM_NULL) {
            MPI_Intercomm_merge(parent, round < 0, &comm);
            MPI_Comm_free(&parent);
            MPI_Allreduce(MPI_IN_PLACE, &round, 1, MPI_INT, MPI_MAX, comm);
        }
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        CHECK_EQUAL(size, 3);
        if (round == TIMES)
            break;
        MPIX_Comm_agree(comm, &(int){0});
        if (rank == 1 + round % 2)
            raise(SIGKILL);
        MPIX_Comm_shrink(comm, &survivors);
        MPI_Comm_set_errhandler(survivors, MPI_ERRORS_ARE_FATAL);
        spawn(survivors, 1, &parent);
        MPI_Comm_free(&survivors);
    }
    puts("whole");
}

static void names_and_ports(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (world_rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("service", MPI_INFO_NULL, port);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Lookup_name("other", MPI_INFO_NULL, port), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Lookup_name("service", MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_CLASS(
        (world_rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter),
        MPI_SUCCESS);
    MPI_Comm_disconnect(&inter);
    CHECK_CLASS(world_rank ? MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter)
                           : MPI_Close_port(port),
                world_rank ? MPI_ERR_PORT : MPI_SUCCESS);
}

static void share_a_port(char *port)
{
    if (world_rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
}

/* The owner accepts only once the client has given up, and must then meet its second call. */
static void nobody_accepts(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter = MPI_COMM_WORLD;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    share_a_port(port);
    if (getenv("HINT"))
        MPI_Info_set(info, "timeout", getenv("HINT"));
    if (world_rank == 1) {
        CHECK_CLASS(MPI_Comm_connect(port, info, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
        CHECK(inter == MPI_COMM_NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Info_set(info, "timeout", "99999999999999");
    CHECK_CLASS((world_rank ? MPI_Comm_connect : MPI_Comm_accept)(port, info, 0, MPI_COMM_SELF, &inter),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Barrier(inter), MPI_SUCCESS);
    MPI_Comm_disconnect(&inter);
    MPI_Info_free(&info);
}

/* The client's first call gives up about when the server's reply leaves. Both must see the same outcome. */
static void giving_up_races_with_accepting(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Info patient;
    MPI_Info_create(&patient);
    MPI_Info_set(patient, "timeout", "1000");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    share_a_port(port);
    for (int round = 0, other = -1; round < 200; round++) {
        if (world_rank == 0)
            CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_SUCCESS);
        else if (MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter) != MPI_SUCCESS)
            CHECK_CLASS(MPI_Comm_connect(port, patient, 0, MPI_COMM_SELF, &inter), MPI_SUCCESS);
        MPI_Sendrecv(&round, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        CHECK(other == round);
        MPI_Comm_free(&inter);
    }
    MPI_Info_free(&patient);
}

/* Rank 1 is killed while its request waits at the port. The accept is for rank 2, which calls later. */
static void a_client_dies_waiting(void)
{
    char port[MPI_MAX_PORT_NAME];
    int other = -1;
    MPI_Comm inter;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    share_a_port(port);
    if (world_rank == 1)
        alarm(1);
    else
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPIX_ERR_PROC_FAILED);
    (world_rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    MPI_Sendrecv(&world_rank, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    CHECK(other == 2 - world_rank);
    puts("met");
}

/* Two jobs meet through the file "port". The client then quits. */
static void two_jobs(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;
    if (generation == 0 && world_rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        fflush(stdout);
    }
    (generation ? MPI_Comm_connect : MPI_Comm_accept)(generation ? getenv("PORT") : port, MPI_INFO_NULL, 0,
                                                      MPI_COMM_WORLD, &inter);
    MPI_Barrier(inter);
    if (generation && world_rank == 1)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    pause();
}

static void join(int descriptor)
{
    int other = -1, own = getpid();
    MPI_Init(NULL, NULL);
    MPI_Comm_join(descriptor, &parent);
    MPI_Sendrecv(&own, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
    CHECK(other > 0 && other != own);
    exit(MPI_Finalize());
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(three_generations),
                                      CASE(grandchild_quits),
                                      CASE(child_leaves),
                                      CASE(child_lingers),
                                      CASE(child_dies),
                                      CASE(missing_program),
                                      CASE(farm),
                                      CASE(replacement),
                                      CASE(names_and_ports),
                                      CASE(nobody_accepts),
                                      CASE(giving_up_races_with_accepting),
                                      CASE(a_client_dies_waiting),
                                      CASE(two_jobs)};
    int ends[2];
    if (strcmp(argv[1], "join") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
        join(ends[fork() == 0]);
    arguments = argv;
    generation = argc > 2 ? atoi(argv[2]) : 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_get_parent(&parent);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, argv[1]) == 0)
            cases[i].run();
    return MPI_Finalize();
}
