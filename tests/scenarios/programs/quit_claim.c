/* Callers of MPIX_Quit_claim. Each winner prints its rank, and writes answer.txt. Ranks wait for each other
 * through files, so that they need not be in MPI. */
#include "check.h"

#include <fcntl.h>
#include <mpix_quit.h>
#include <pthread.h>
#include <signal.h>

enum { ANSWER_LINES = 2000, THREADS = 4 };

static void touch(const char *name)
{
    close(creat(name, 0600));
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static _Noreturn void stay_outside_mpi(void)
{
    for (;;)
        pause();
}

static void claim(MPI_Comm comm)
{
    CHECK_EQUAL(MPIX_Quit_claim(comm), MPI_SUCCESS);
    dprintf(STDOUT_FILENO, "%d won\n", world_rank);
}

/* The last lines stay in the stream's buffer. */
static void write_answer(void)
{
    FILE *answer = fopen("answer.txt", "w");
    CHECK(answer);
    for (int line = 0; line < ANSWER_LINES; line++)
        fprintf(answer, "%d %d\n", world_rank, line);
}

static void find_answer(MPI_Comm comm)
{
    claim(comm);
    write_answer();
    MPIX_Quit(comm, 0);
}

static void *find_answer_in_thread(void *unused)
{
    find_answer(MPI_COMM_WORLD);
    return unused;
}

/* Returns once the process has been spared by a termination. */
static void await_termination(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Recv(NULL, 0, MPI_INT, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void all_at_once(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    find_answer(MPI_COMM_WORLD);
}

/* At MPI_THREAD_SINGLE, beside a main thread that is blocked in MPI. */
static void threads(void)
{
    pthread_t thread;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&thread, NULL, find_answer_in_thread, NULL) == 0);
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(!"a message");
}

static void others_are_busy(void)
{
    if (world_rank == 0)
        stay_outside_mpi();
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (world_rank == 3)
        find_answer(MPI_COMM_WORLD);
}

static void revoked(void)
{
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    find_answer(MPI_COMM_WORLD);
}

static void intercommunicator(void)
{
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &both);
    find_answer(both);
}

static void spawned(void)
{
    MPI_Comm other_world;
    char path[4096] = "";
    MPI_Comm_get_parent(&other_world);
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    if (other_world == MPI_COMM_NULL)
        MPI_Comm_spawn(path, (char *[]){"spawned", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_world,
                       MPI_ERRCODES_IGNORE);
    MPI_Barrier(other_world);
    find_answer(other_world);
}

static void first_rank_has_left(void)
{
    if (world_rank == 0)
        MPIX_Quit(MPI_COMM_SELF, 0);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    find_answer(MPI_COMM_WORLD);
}

static void winner_quits_alone(void)
{
    claim(MPI_COMM_WORLD);
    write_answer();
    MPIX_Quit(MPI_COMM_SELF, 0);
}

/* Rank 0, which is also the arbiter, wins first. It and each later winner but the last then terminate. */
static void lose_winners(void (*terminate)(void))
{
    char name[32];
    if (world_rank != 0)
        await_file("lost-1");
    claim(MPI_COMM_WORLD);
    for (int lost = 1; lost < world_size; lost++) {
        snprintf(name, sizeof name, "lost-%d", lost);
        if (access(name, F_OK) == 0)
            continue;
        touch(name);
        terminate();
    }
    write_answer();
    MPIX_Quit(MPI_COMM_WORLD, 0);
}

static void crash(void)
{
    raise(SIGKILL);
}

static void abort_alone(void)
{
    MPI_Abort(MPI_COMM_SELF, 3);
}

static void freeze(void)
{
    raise(SIGSTOP);
}

static void winners_crash(void)
{
    lose_winners(crash);
}

static void winners_abort(void)
{
    lose_winners(abort_alone);
}

static void winners_freeze(void)
{
    lose_winners(freeze);
}

static void quit_world(void)
{
    MPIX_Quit(MPI_COMM_WORLD, 0);
}

static void abort_world(void)
{
    MPI_Abort(MPI_COMM_WORLD, 3);
}

/* Rank 1 wins, rank 2 terminates the job, and rank 0 loses. */
static void disturb_winner(void (*terminate)(void))
{
    if (world_rank == 1) {
        claim(MPI_COMM_WORLD);
        touch("won");
        await_termination();
        await_file("go");
        write_answer();
        MPIX_Quit(MPI_COMM_WORLD, 0);
    }
    await_file("won");
    if (world_rank == 2)
        terminate();
    find_answer(MPI_COMM_WORLD);
}

static void another_quits(void)
{
    disturb_winner(quit_world);
}

static void another_aborts(void)
{
    disturb_winner(abort_world);
}

static void another_crashes(void)
{
    disturb_winner(crash);
}

/* The quit of rank 0 has the winner in its scope, and not the claimant. */
static void another_quits_with_the_winner(void)
{
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 0) {
        await_file("won");
        await_file("split");
        MPIX_Quit(pair, 0);
    } else if (world_rank == 1) {
        claim(MPI_COMM_WORLD);
        touch("won");
        await_file("go");
        write_answer();
        MPIX_Quit(MPI_COMM_SELF, 0);
    }
    touch("split");
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    touch("claiming");
    find_answer(MPI_COMM_WORLD);
}

static void *quit_in_thread(void *unused)
{
    touch("quitting");
    MPIX_Quit(MPI_COMM_WORLD, 3);
    return unused;
}

static void sibling_quits(void)
{
    pthread_t thread;
    claim(MPI_COMM_WORLD);
    CHECK(pthread_create(&thread, NULL, quit_in_thread, NULL) == 0);
    await_file("quitting");
    write_answer();
    MPIX_Quit(MPI_COMM_WORLD, 0);
}

static void winner_hangs(void)
{
    claim(MPI_COMM_WORLD);
    stay_outside_mpi();
}

static void winner_finalizes(void)
{
    claim(MPI_COMM_WORLD);
}

static void winner_exits(void)
{
    claim(MPI_COMM_WORLD);
    exit(0);
}

static void duplicates(void)
{
    MPI_Comm duplicate;
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Comm own = world_rank ? duplicate : MPI_COMM_WORLD, other = world_rank ? MPI_COMM_WORLD : duplicate;
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPIX_Quit_claim(MPI_COMM_NULL), MPI_ERR_COMM);
    claim(own);
    CHECK_EQUAL(MPIX_Quit_claim(own), MPI_SUCCESS);
    CHECK_CLASS(MPIX_Quit_claim(other), MPI_ERR_OTHER);
    touch(world_rank ? "won-1" : "won-0");
    await_file(world_rank ? "won-0" : "won-1");
    MPIX_Quit(own, 0);
}

static void claim_in_exit_handler(void)
{
    CHECK_CLASS(MPIX_Quit_claim(MPI_COMM_WORLD), MPI_ERR_OTHER);
    puts("refused");
}

static void quitter_claims(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    atexit(claim_in_exit_handler);
    MPIX_Quit(MPI_COMM_WORLD, 0);
}

/* The first member is replaced, and then the last, so the members are of three worlds. */
static void repaired(void)
{
    MPI_Comm comm;
    int rank, size;
    MPIX_Comm_get_repaired(&comm);
    if (comm == MPI_COMM_NULL) {
        if (world_rank == 0)
            crash();
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        CHECK_EQUAL(MPIX_Comm_replace(MPI_COMM_WORLD, &comm), MPI_SUCCESS);
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (access("second-repair", F_OK) != 0) {
        MPIX_Comm_agree(comm, &(int){1});
        if (rank == size - 1) {
            touch("second-repair");
            crash();
        }
        CHECK_EQUAL(MPIX_Comm_replace(comm, &comm), MPI_SUCCESS);
    }
    world_rank = rank;
    MPIX_Comm_agree(comm, &(int){1});
    find_answer(comm);
}

static void first_attempts_winner_crashes(void)
{
    claim(MPI_COMM_WORLD);
    if (strcmp(variable_or("EXEUNT_RESTART_COUNT", ""), "0") == 0)
        crash();
    write_answer();
    MPIX_Quit(MPI_COMM_WORLD, 0);
}

static MPI_Comm open_session(MPI_Session *session)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "search", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &world_rank);
    return comm;
}

static void session_after_finalize(void)
{
    MPI_Session session;
    MPI_Finalize();
    find_answer(open_session(&session));
}

static void find_answer_in_session(void)
{
    MPI_Session session;
    MPI_Comm comm = open_session(&session);
    claim(comm);
    CHECK_CLASS(MPI_Session_finalize(&session), MPI_ERR_OTHER);
    write_answer();
    MPIX_Quit(comm, 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(all_at_once),
        CASE(threads),
        CASE(others_are_busy),
        CASE(revoked),
        CASE(intercommunicator),
        CASE(spawned),
        CASE(first_rank_has_left),
        CASE(winner_quits_alone),
        CASE(winners_crash),
        CASE(winners_abort),
        CASE(winners_freeze),
        CASE(another_quits),
        CASE(another_aborts),
        CASE(another_crashes),
        CASE(another_quits_with_the_winner),
        CASE(sibling_quits),
        CASE(winner_hangs),
        CASE(winner_finalizes),
        CASE(winner_exits),
        CASE(duplicates),
        CASE(quitter_claims),
        CASE(repaired),
        CASE(first_attempts_winner_crashes),
        CASE(session_after_finalize),
    };
    if (argc == 2 && strcmp(argv[1], "session") == 0)
        find_answer_in_session();
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
