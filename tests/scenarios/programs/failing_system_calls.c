/* One rank lacks something during a collective operation. All ranks must return, none may succeed with wrong
 * data, and the next collective must match. Run it on an even number of ranks, under --on-failure continue:
 *
 *     sweep FAULT VICTIM PART OPERATION NUMBER
 *
 * FAULT is allocation, system-call, non-socket-call, or exhaustion, in which the victim has no memory left.
 *
 * The parts collectives and objects fail each call of each operation in turn, from this operation and the
 * call with this number on. The victim prints "attempt OPERATION NUMBER NAME" before each attempt.
 *
 * The other parts fail that one call: init in MPI_Init, first-contact in the collective that opens the
 * connections, and wake-up in a later one, in which the others have gone to sleep.
 *
 * Each rank prints its errors, and at its end "finished" or "lost a member". */
#include "exhaust_memory.h"
#include "failing_system_calls_objects.h"
#include "interpose_libc.h"

static enum call_family family; /* NO_CALL for exhaustion */
static int victim;

static void print_error(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(error, text, &length);
    printf("error in rank %d: %s\n", world_rank, text);
}

/* After the loss of a member the communicators have no further use. Revoking them releases ranks that wait
 * for this one. */
static void leave_if_member_lost(int error)
{
    if (class_of(error) != MPIX_ERR_PROC_FAILED && class_of(error) != MPIX_ERR_REVOKED)
        return;
    puts("lost a member");
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    if (ring) {
        MPIX_Comm_revoke(ring);
        MPIX_Comm_revoke(intercomm);
    }
    MPI_Finalize();
    exit(0);
}

/* The collective that must still match. Returns whether any rank says yes. */
static bool in_any_rank(bool yes, MPI_Comm comm)
{
    unsigned sums[2] = {yes, salt};
    int error = MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UNSIGNED, MPI_SUM, comm);
    leave_if_member_lost(error);
    CHECK_EQUAL(error, MPI_SUCCESS);
    CHECK_EQUAL(sums[1], salt * (unsigned)world_size);
    return sums[0];
}

static int run_with_fault(int (*run)(void), int number, bool *has_failed_call)
{
    *has_failed_call = false;
    if (world_rank != victim)
        return run();
    if (family == NO_CALL) {
        rlim_t limit = exhaust_memory();
        int error = run();
        restore_memory(limit);
        return error;
    }
    fail_call(family, number);
    int error = run();
    *has_failed_call = stop_failing();
    return error;
}

/* Returns whether the operation made that many calls. */
static bool attempt(const struct operation *operation, int index, int number)
{
    salt++;
    if (world_rank == victim)
        printf("attempt %d %d %s\n", index, number, operation->name);
    if (operation->prepare)
        operation->prepare();
    in_any_rank(false, ring);
    bool has_failed_call;
    int error = run_with_fault(operation->run, number, &has_failed_call);
    if (error)
        print_error(error);
    /* A rank that has heard of a loss must not wait for one that is still in the operation. */
    if (class_of(error) == MPIX_ERR_PROC_FAILED)
        leave_if_member_lost(error);
    has_failed_call = in_any_rank(has_failed_call, MPI_COMM_WORLD);
    bool any_error = in_any_rank(error, ring);
    CHECK(!any_error || has_failed_call || family == NO_CALL);
    operation->finish(!error, !any_error);
    return has_failed_call;
}

static const struct {
    int count, stride;
} shapes[] = {{3, 1}, {20000, 1}, {9000, 2}};
enum { SHAPES = sizeof shapes / sizeof *shapes, COLLECTIVES = (KINDS + INTERCOMM_KINDS) * SHAPES * FORMS };

static struct collective *collective;
static enum form form;
static MPI_Request scratch_holder;

static void prepare_collective(void)
{
    collective_fill(collective, salt);
    /* The library keeps one block of scratch memory for the next collective, which then would allocate none.
     */
    static int unused[2][200];
    MPI_Scan_init(unused[0], unused[1], 200, MPI_INT, MPI_SUM, MPI_COMM_SELF, MPI_INFO_NULL, &scratch_holder);
}

static int run_collective(void)
{
    int error = collective_call(collective, form);
    if (!error && form == PERSISTENT)
        error = MPI_Start(&collective->request);
    return error || form == BLOCKING ? error : MPI_Wait(&collective->request, MPI_STATUS_IGNORE);
}

static void finish_collective(bool here, bool everywhere)
{
    if (here)
        collective_check(collective);
    if (!everywhere) {
        /* The same communicator, and the same pairs of ranks as the operation that went wrong. */
        struct collective *again =
            collective_create(collective->kind, collective->comm, collective->count, 1);
        collective_fill(again, ~salt);
        CHECK_EQUAL(collective_call(again, BLOCKING), MPI_SUCCESS);
        collective_check(again);
        collective_free(again);
    }
    if (form == PERSISTENT && !everywhere) {
        collective_fill(collective, ~salt);
        MPI_Start(&collective->request);
        if (MPI_Wait(&collective->request, MPI_STATUS_IGNORE) == MPI_SUCCESS)
            collective_check(collective);
    }
    if (form == PERSISTENT)
        MPI_Request_free(&collective->request);
    MPI_Request_free(&scratch_holder);
}

static void sweep_collective(int index, int number)
{
    int kind = index / (SHAPES * FORMS), shape = index / FORMS % SHAPES;
    form = index % FORMS;
    collective = collective_create(kind % KINDS, kind < KINDS ? ring : intercomm, shapes[shape].count,
                                   shapes[shape].stride);
    char name[100];
    snprintf(name, sizeof name, "kind %d, form %d, shape %d%s", kind % KINDS, form, shape,
             kind < KINDS ? "" : ", intercommunicator");
    while (attempt(&(struct operation){name, prepare_collective, run_collective, finish_collective}, index,
                   number))
        number++;
    collective_free(collective);
}

static void sweep_object(int index, int number)
{
    while (attempt(&object_operations[index], index, number))
        number++;
}

static int exchange_ranks(void)
{
    int out[MAX_PEERS], in[MAX_PEERS];
    for (int rank = 0; rank < world_size; rank++)
        out[rank] = world_rank;
    int error = MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    for (int rank = 0; !error && rank < world_size; rank++)
        CHECK_EQUAL(in[rank], rank);
    return error;
}

static void sweep(void (*sweep_one)(int index, int number), int count, int first, int number)
{
    CHECK_EQUAL(exchange_ranks(), MPI_SUCCESS);
    ring = make_ring();
    intercomm = make_intercomm();
    MPI_Comm_group(MPI_COMM_WORLD, &world_group);
    for (int index = first; index < count; index++)
        sweep_one(index, index == first ? number : 1);
}

static void exchange_with_fault(int number)
{
    bool has_failed_call;
    int error = run_with_fault(exchange_ranks, number, &has_failed_call);
    if (error)
        print_error(error);
    leave_if_member_lost(error);
    in_any_rank(error, MPI_COMM_WORLD);
}

static void wake_the_others(int number)
{
    CHECK_EQUAL(exchange_ranks(), MPI_SUCCESS);
    /* If they are not asleep by then, the case is merely an easier one. */
    if (world_rank == victim)
        usleep(200 * 1000);
    exchange_with_fault(number);
}

static enum call_family family_named(const char *fault)
{
    if (strcmp(fault, "allocation") == 0)
        return ALLOCATION;
    if (strcmp(fault, "system-call") == 0)
        return SOCKET_CALL | OTHER_SYSTEM_CALL;
    if (strcmp(fault, "non-socket-call") == 0)
        return OTHER_SYSTEM_CALL;
    CHECK(strcmp(fault, "exhaustion") == 0);
    return NO_CALL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 6);
    family = family_named(argv[1]);
    victim = (int)strtol(argv[2], NULL, 10);
    const char *part = argv[3];
    int first = (int)strtol(argv[4], NULL, 10), number = (int)strtol(argv[5], NULL, 10);
    static char line[BUFSIZ];
    setvbuf(stdout, line, _IOLBF, sizeof line);

    if (strcmp(part, "init") == 0 && strcmp(variable_or("EXEUNT_RANK", ""), argv[2]) == 0)
        fail_call(family, number);
    MPI_Init(&argc, &argv);
    stop_failing();
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (strcmp(part, "collectives") == 0)
        sweep(sweep_collective, COLLECTIVES, first, number);
    else if (strcmp(part, "objects") == 0)
        sweep(sweep_object, sizeof object_operations / sizeof *object_operations, first, number);
    else if (strcmp(part, "first-contact") == 0)
        exchange_with_fault(number);
    else if (strcmp(part, "wake-up") == 0)
        wake_the_others(number);
    else
        in_any_rank(false, MPI_COMM_WORLD);
    puts("finished");
    return MPI_Finalize();
}
