/* MPIX_Comm_replace. The cases are run by replacements too, since those get the same arguments. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <mpix_checkpoint.h>
#include <mpix_quit.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

static MPI_Comm comm;
static int rank, size;
static bool is_replacement;

static int number_from(const char *variable, const char *otherwise)
{
    return (int)strtol(variable_or(variable, otherwise), NULL, 10);
}

static void adopt(MPI_Comm next)
{
    comm = next;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
}

static void join(void)
{
    MPI_Comm repaired;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPIX_Comm_get_repaired(&repaired), MPI_SUCCESS);
    is_replacement = repaired != MPI_COMM_NULL;
    adopt(is_replacement ? repaired : MPI_COMM_WORLD);
}

static void repair(void)
{
    MPI_Comm repaired;
    int old_rank = rank, old_size = size;
    CHECK_CLASS(MPIX_Comm_replace(comm, &repaired), MPI_SUCCESS);
    if (comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
    adopt(repaired);
    CHECK_EQUAL(rank, old_rank);
    CHECK_EQUAL(size, old_size);
}

static bool has_succeeded_everywhere(int error)
{
    int flag = error == MPI_SUCCESS;
    if (error)
        MPIX_Comm_revoke(comm);
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* It succeeds only if all members agree on who has which rank. */
static int exchange_ranks(void)
{
    int all[64];
    int error = MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, comm);
    for (int i = 0; i < size && !error; i++)
        CHECK_EQUAL(all[i], i);
    return error;
}

/* Until one round has gone well. Then each process says what it is. */
static void report(void)
{
    join();
    while (!has_succeeded_everywhere(exchange_ranks()))
        repair();
    MPI_Comm parent;
    MPI_Errhandler handler;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(parent == MPI_COMM_NULL && handler == MPI_ERRORS_RETURN);
    char host[MPI_MAX_PROCESSOR_NAME], folder[4096];
    int length, *appnum, is_set;
    MPI_Get_processor_name(host, &length);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &is_set);
    CHECK(is_set && getcwd(folder, sizeof folder));
    printf("%d %s %s %d %s %s\n", rank, is_replacement ? "new" : "old", host, *appnum,
           strrchr(folder, '/') + 1, variable_or("COLOR", "-"));
}

static void nobody_is_missing(void)
{
    join();
    MPIX_Comm_revoke(comm);
    repair();
    int relation;
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &relation);
    CHECK_EQUAL(relation, MPI_CONGRUENT);
    CHECK_CLASS(exchange_ranks(), MPI_SUCCESS);
}

/* The ranks are the reverse of the world's, and the last of the world is no member. */
static void part_of_the_world(void)
{
    join();
    if (!is_replacement) {
        MPI_Comm part;
        bool is_member = world_rank < world_size - 1;
        CHECK_CLASS(MPI_Comm_split(comm, is_member ? 0 : MPI_UNDEFINED, -world_rank, &part), MPI_SUCCESS);
        CHECK(has_succeeded_everywhere(MPI_SUCCESS));
        if (!is_member)
            return;
        adopt(part);
        if (world_rank == 0)
            MPIX_Quit(MPI_COMM_SELF, 0);
        repair();
    }
    CHECK_CLASS(exchange_ranks(), MPI_SUCCESS);
    CHECK_EQUAL(is_replacement, rank == size - 1);
    if (!is_replacement)
        return;
    MPI_Comm_free(&comm);
    MPIX_Comm_get_repaired(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

/* The ranks die in turn, so that in the end only replacements of replacements are left. */
static void everyone_in_turn(void)
{
    join();
    int turn = 0;
    for (;;) {
        CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_INT, MPI_MAX, comm), MPI_SUCCESS);
        MPIX_Comm_agree(comm, &(int){1}); /* so that the next death cannot disturb the reduction */
        if (turn == number_from("TURNS", "6"))
            break;
        if (rank == turn++ % size)
            raise(SIGKILL);
        repair();
    }
    CHECK(is_replacement);
    if (rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    pause();
}

/* Prints the error, and goes on with the survivors. */
static void refusal(void)
{
    join();
    CHECK(!is_replacement);
    if (rank == size - 1) {
        fclose(fopen("broken", "w"));
        raise(SIGKILL);
    }
    MPI_Comm repaired = comm, survivors;
    char text[MPI_MAX_ERROR_STRING];
    int error = MPIX_Comm_replace(comm, &repaired);
    CHECK_EQUAL(class_of(error), MPI_ERR_SPAWN);
    CHECK(repaired == MPI_COMM_NULL);
    MPI_Error_string(error, text, &(int){0});
    puts(text);
    CHECK_CLASS(MPIX_Comm_shrink(comm, &survivors), MPI_SUCCESS);
    adopt(survivors);
    CHECK_CLASS(exchange_ranks(), MPI_SUCCESS);
}

static void wrong_communicators(void)
{
    join();
    MPI_Comm other, repaired;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Intercomm_create(MPI_COMM_SELF, 0, comm, 1 - rank, 0, &other), MPI_SUCCESS);
    CHECK_CLASS(MPIX_Comm_replace(other, &repaired), MPI_ERR_COMM);
    MPI_Session session;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    CHECK_CLASS(MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &other),
                MPI_SUCCESS);
    MPIX_Comm_agree(other, &(int){1});
    if (rank == 1)
        raise(SIGKILL);
    CHECK_CLASS(MPIX_Comm_replace(other, &repaired), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Group_free(&group);
    MPI_Comm_free(&other);
    MPI_Session_finalize(&session);
}

/* A process that has no launcher spawns two, which have an mpiexec of their own. */
static void without_mpiexec(void)
{
    join();
    MPI_Comm intercomm, merged, repaired;
    MPI_Comm_get_parent(&intercomm);
    bool is_child = intercomm != MPI_COMM_NULL;
    if (!is_child)
        CHECK_CLASS(MPI_Comm_spawn(program_invocation_name, (char *[]){"without_mpiexec", NULL}, 2,
                                   MPI_INFO_NULL, 0, comm, &intercomm, MPI_ERRCODES_IGNORE),
                    MPI_SUCCESS);
    MPI_Comm_set_errhandler(intercomm, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Intercomm_merge(intercomm, is_child, &merged), MPI_SUCCESS);
    adopt(merged);
    MPIX_Comm_agree(comm, &(int){1});
    if (rank == 2)
        raise(SIGKILL);
    CHECK_CLASS(MPIX_Comm_replace(comm, &repaired), MPI_ERR_UNSUPPORTED_OPERATION);
    puts("refused");
    fflush(stdout);
}

/* A repair keeps no communicator that would connect the worlds for good. */
static void disconnect(void)
{
    join();
    if (!is_replacement && rank == 1)
        raise(SIGKILL);
    if (!is_replacement)
        repair();
    CHECK_CLASS(MPI_Comm_disconnect(&comm), MPI_SUCCESS);
    if (is_replacement) {
        MPI_Finalize();
        fclose(fopen("finalized", "w"));
        exit(EXIT_SUCCESS);
    }
    while (access("finalized", F_OK) != 0)
        usleep(1000);
}

static void provisional_names(void)
{
    join();
    if (rank == 1)
        raise(SIGKILL);
    MPI_Group failed;
    int count = 0, is_revoked = 0;
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Comm_get_failed(comm, &failed), MPI_SUCCESS);
    MPI_Group_size(failed, &count);
    CHECK_EQUAL(count, 1);
    MPI_Group_free(&failed);
    CHECK_CLASS(MPI_Comm_ack_failed(comm, 0, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, 0);
    CHECK_CLASS(MPI_Comm_ack_failed(comm, size, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, 1);
    CHECK_CLASS(MPIX_Comm_agree(comm, &(int){1}), MPI_SUCCESS);
    CHECK_CLASS(MPI_Comm_revoke(comm), MPI_SUCCESS);
    MPIX_Comm_is_revoked(comm, &is_revoked);
    CHECK(is_revoked);
}

/* A solver in the form that the manual page gives. Its state depends on every step of every rank. */

static struct {
    int step;
    uint64_t value;
} solver;

static int solve(bool has_checkpoint)
{
    if (!has_checkpoint) {
        solver.step = 0;
        solver.value = (uint64_t)rank;
    }
    if (rank == 0)
        printf("from step %d\n", solver.step);
    for (; solver.step < 40; solver.step++) {
        uint64_t sum;
        int error = solver.step % 5 == 0 ? MPIX_Checkpoint_save(comm) : MPI_SUCCESS;
        if (!error)
            error = MPI_Allreduce(&solver.value, &sum, 1, MPI_UINT64_T, MPI_SUM, comm);
        if (error)
            return error;
        solver.value += random_below(&sum, UINT64_MAX) * (uint64_t)(rank + 1);
    }
    return MPI_SUCCESS;
}

static void solve_whatever_fails(void)
{
    MPIX_Checkpoint_protect("step", &solver.step, 1, MPI_INT);
    MPIX_Checkpoint_protect("value", &solver.value, 1, MPI_UINT64_T);
    for (;;) {
        int found;
        int error = MPIX_Checkpoint_restore(comm, &found);
        if (!error)
            error = solve(found);
        CHECK(!error || class_of(error) == MPIX_ERR_PROC_FAILED || class_of(error) == MPIX_ERR_REVOKED);
        if (has_succeeded_everywhere(error))
            break;
        repair();
    }
}

static void checkpoints(void)
{
    join();
    solve_whatever_fails();
    printf("rank %d has %llx\n", rank, (unsigned long long)solver.value);
}

/* Deaths at random moments. SEED decides all draws. */

/* Counts the processes that call it, from 0. */
static int take_ticket(const char *kind)
{
    for (int ticket = 0;; ticket++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%d", kind, ticket);
        int descriptor = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600);
        if (descriptor >= 0 && close(descriptor) == 0)
            return ticket;
        CHECK(errno == EEXIST);
    }
}

static void kill_agent(int signal)
{
    (void)signal;
    kill(getppid(), SIGKILL);
    raise(SIGKILL);
}

/* The first DEATHS callers die, freeze or lose their agent, within `microseconds`. It may come in
 * MPI_Finalize, or never. */
static void maybe_die_soon(int microseconds)
{
    int ticket = take_ticket("death");
    if (ticket >= number_from("DEATHS", "0"))
        return;
    uint64_t state = (uint64_t)number_from("SEED", "1") * 1000 + (uint64_t)ticket;
    const char *how = variable_or("HOW", "kill");
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    int is_initialized;
    MPI_Initialized(&is_initialized);
    /* Nobody watches a process before it has initialized, and one host must be left. */
    if (strcmp(how, "freeze") == 0 && is_initialized)
        event.sigev_signo = SIGSTOP;
    if (strcmp(how, "host") == 0 && is_initialized && take_ticket("host") == 0) {
        signal(SIGUSR2, kill_agent);
        event.sigev_signo = SIGUSR2;
    }
    timer_t timer;
    /* As many early as late ones, whatever the speed of the machine. */
    long delay =
        1000 + (long)random_below(&state, (1000 * (uint64_t)microseconds) >> random_below(&state, 6));
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {delay / 1000000000, delay % 1000000000}}, NULL);
}

/* The rank STEADY never dies, so that there is always a survivor. */
static void random_deaths(void)
{
    join();
    int steady = number_from("STEADY", "0");
    if (!is_replacement) {
        MPIX_Comm_agree(comm, &(int){1});
        if (rank == (steady + 1) % size)
            raise(SIGKILL);
        if (rank == number_from("DOOMED", "-1"))
            maybe_die_soon(number_from("WINDOW", "0"));
    }
    solve_whatever_fails();
    if (rank == steady)
        printf("rank %d has %llx\n", rank, (unsigned long long)solver.value);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(report),           CASE(nobody_is_missing), CASE(part_of_the_world),
        CASE(everyone_in_turn), CASE(refusal),           CASE(wrong_communicators),
        CASE(without_mpiexec),  CASE(disconnect),        CASE(provisional_names),
        CASE(checkpoints),      CASE(random_deaths)};
    if (access("broken", F_OK) == 0 && getenv("EXEUNT_REPLACEMENT"))
        return 3;
    if (getenv("EXEUNT_REPLACEMENT") && getenv("DEATHS"))
        maybe_die_soon(number_from("WINDOW", "0"));
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
