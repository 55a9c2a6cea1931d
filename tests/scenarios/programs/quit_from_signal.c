/* quit_from_signal CASE: rank 0 calls MPIX_Quit_from_signal in a signal handler. */
#include "check.h"

#include <mpix_quit.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

enum { QUIT_STATUS = 7, LONGEST_COUNT = 50000 };

static MPI_Comm scope = MPI_COMM_WORLD;
static volatile sig_atomic_t signals_handled, quit_error;
static pthread_mutex_t result_mutex = PTHREAD_MUTEX_INITIALIZER;

static void on_signal(int number)
{
    (void)number;
    /* Only the first call's status may count. */
    quit_error =
        MPIX_Quit_from_signal(scope, QUIT_STATUS + signals_handled); // NOLINT(*signal-handler,cert-*)
    signals_handled++;
}

/* It needs a lock, the heap, a stream and MPI, in any of which the signal may have interrupted the program.
 */
static void save_result(void)
{
    pthread_mutex_lock(&result_mutex);
    char *text = strdup("saved");
    int rank = -1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d %s\n", rank, text);
    free(text);
    pthread_mutex_unlock(&result_mutex);
}

static void prepare(void)
{
    atexit(save_result);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static _Noreturn void communicate(void)
{
    static long values[LONGEST_COUNT];
    for (int count = 1;; count = count * 37 % LONGEST_COUNT) {
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_LONG, MPI_BOR, MPI_COMM_WORLD);
        free(strdup("keeps the heap busy"));
    }
}

static void at_any_moment(void)
{
    struct timeval delay = {.tv_usec = strtol(variable_or("DELAY_MICROSECONDS", "1000"), NULL, 10)};
    if (world_rank == 0) {
        prepare();
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = delay}, NULL);
    }
    communicate();
}

static void twice_while_holding_a_lock(void)
{
    if (world_rank == 0) {
        prepare();
        pthread_mutex_lock(&result_mutex);
        raise(SIGALRM);
        raise(SIGALRM);
        pthread_mutex_unlock(&result_mutex);
    }
    communicate();
}

/* A reduction function runs inside MPI. */
static void raise_in_reduction(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    raise(SIGALRM);
}

static void inside_mpi(void)
{
    if (world_rank == 0) {
        prepare();
        MPI_Op op;
        MPI_Op_create(raise_in_reduction, 1, &op);
        MPI_Reduce_local(&(int){1}, &(int){2}, 1, MPI_INT, op);
    }
    communicate();
}

static void and_the_program_finishes(void)
{
    if (world_rank == 0) {
        prepare();
        raise(SIGALRM);
    }
}

static void of_self(void)
{
    scope = MPI_COMM_SELF;
    and_the_program_finishes();
    if (world_rank == 0)
        return;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    printf("%d went on\n", world_rank);
}

static void with_an_invalid_communicator(void)
{
    scope = MPI_COMM_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    signal(SIGALRM, on_signal);
    raise(SIGALRM);
    CHECK_CLASS(quit_error, MPI_ERR_COMM);
}

static void after_finalize(void)
{
    MPI_Finalize();
    printf("buffered");
    signal(SIGALRM, on_signal);
    raise(SIGALRM);
    exit(1);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(at_any_moment), CASE(twice_while_holding_a_lock),
                                             CASE(inside_mpi),    CASE(and_the_program_finishes),
                                             CASE(of_self),       CASE(with_an_invalid_communicator),
                                             CASE(after_finalize)};
    if (argc > 1 && strcmp(argv[1], "before_init") == 0) {
        prepare();
        raise(SIGALRM);
        return 1;
    }
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
