/* matrix death|quit|revocation before|during single|multiple [TEXT]: runs the rows, or those whose names have
 * the text. `matrix list` prints the names.
 *
 * "During" means that the caller has gone to sleep in the call. At MPI_THREAD_MULTIPLE each cell has a thread
 * and one event meets them all. At MPI_THREAD_SINGLE they take turns, so a death or quit meets only the
 * first. */
#include "matrix.h"
#include "processes.h"

#include <mpix_quit.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const struct expectation waits_and_fails = {LOSS_CLASSES};
const struct expectation fails_if_it_is_late = {LOSS_CLASSES, .may_not_wait = true};
const struct expectation fails_unless_the_quitter_answers = {LOSS_CLASSES, .quitter_may_answer = true};
const struct expectation succeeds_or_fails = {LOSS_CLASSES, .may_not_wait = true, .may_succeed = true};
const struct expectation waits_and_succeeds = {SUCCESS_CLASSES};
const struct expectation succeeds = {SUCCESS_CLASSES, .may_not_wait = true};
const struct setup alone = {0}, together = {.is_collective = true};

int rank;
enum event event;
int source_data[2 * LARGE];
MPI_Datatype strided;

enum {
    MAX_CELLS = 2000,
    SPINNING_THREADS = 16,
    NAME_BYTES = 400,
    THREAD_STACK_BYTES = 512 << 10,
    NAP_MICROSECONDS = 500
};
enum state { NOT_CALLED, CALLING, RETURNED };
enum moment { AFTER_THE_EVENT, AFTER_THE_CALLS };

static struct run {
    struct cell cell;
    char name[NAME_BYTES];
    _Atomic enum state state;
    pthread_t thread;
    pid_t thread_id;
} runs[MAX_CELLS];
static int run_count;

static struct row *rows, **rows_end = &rows;
static bool is_during, has_threads;
static pid_t pids[RANKS];
static MPI_Comm survivors, revoked_last;
static _Atomic int mistakes;
/* Held for writing until the event, so that hundreds of polling threads do not keep the processors busy. */
static pthread_rwlock_t polling = PTHREAD_RWLOCK_INITIALIZER;

#define FOR_EACH_RUN(run) for (struct run *run = runs; run < runs + run_count; run++)

void register_row(struct row *row)
{
    *rows_end = row;
    rows_end = &row->next;
}

void give_up(const char *file, int line, const char *text)
{
    fprintf(stderr, "rank %d: %s:%d: check failed: %s\n", rank, file, line, text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

void pause_polling(void)
{
    pthread_rwlock_rdlock(&polling);
    pthread_rwlock_unlock(&polling);
    usleep(NAP_MICROSECONDS);
}

int *map_integers(size_t count)
{
    void *memory = mmap(NULL, count * sizeof(int), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, count * sizeof(int), MADV_NOHUGEPAGE);
    return memory;
}

static void complain(const struct run *run, const char *complaint)
{
    dprintf(STDERR_FILENO, "rank %d: check failed: %s: %s\n", rank, run->name, complaint);
    mistakes++;
}

/* Called when mpiexec ends a job that has run out of time. */
static void name_hanging_calls(__attribute__((unused)) int cause, __attribute__((unused)) int origin,
                               __attribute__((unused)) int status, __attribute__((unused)) void *state)
{
    FOR_EACH_RUN(run)
    if (run->state == CALLING)
        complain(run, "has not returned");
}

static void add_runs(const struct row *row, const char *filter)
{
    int variants = row->variants * (row->setup->variants ? row->setup->variants : 1);
    for (int variant = 0; variant < variants; variant++) {
        REQUIRE(run_count < MAX_CELLS);
        struct run *run = &runs[run_count];
        snprintf(run->name, sizeof run->name, "%s/%d: %s%s%s", row->setup_name, variant / row->variants,
                 row->text, row->variants == WAYS ? "; " : "",
                 row->variants == WAYS ? way_names[variant % WAYS] : "");
        if (!strstr(run->name, filter))
            continue;
        run->cell = (struct cell){.row = row,
                                  .number = run_count++,
                                  .variant = variant,
                                  .second_comm = MPI_COMM_NULL,
                                  .new_comm = MPI_COMM_NULL,
                                  .win = MPI_WIN_NULL,
                                  .file = MPI_FILE_NULL,
                                  .request = MPI_REQUEST_NULL,
                                  .second_request = MPI_REQUEST_NULL,
                                  .session = MPI_SESSION_NULL,
                                  .group = MPI_GROUP_NULL};
    }
}

static void select_runs(const char *filter)
{
    for (const struct row *row = rows; row; row = row->next) {
        bool applies = row->expectation->classes[event] != NOT_APPLICABLE;
        bool fits =
            (has_threads || !row->setup->needs_threads) && (*filter || !row->setup->needs_job_of_its_own);
        if (applies && fits)
            add_runs(row, filter);
    }
    REQUIRE(run_count > 0);
    if (is_during && !has_threads && event != REVOCATION)
        run_count = 1;
}

static bool waits_for_victim_to_call(const struct run *run)
{
    return event == REVOCATION && run->cell.row->expectation->outlasts_revocation;
}

static bool is_caller(const struct run *run)
{
    if (rank == VICTIM)
        return waits_for_victim_to_call(run);
    return rank == OBSERVER || run->cell.row->setup->is_collective;
}

static bool may_not_wait(const struct run *run)
{
    return run->cell.may_not_wait || run->cell.row->expectation->may_not_wait;
}

static void judge(const struct run *run, int code)
{
    const struct expectation *expectation = run->cell.row->expectation;
    int expected = expectation->classes[event], actual;
    MPI_Error_class(code, &actual);
    /* The bystander's part of a collective may not need the victim. */
    bool may_succeed = expectation->may_succeed || rank == BYSTANDER || (is_during && may_not_wait(run)) ||
                       (event == QUIT && expectation->quitter_may_answer);
    if (actual == expected || (actual == MPI_SUCCESS && may_succeed))
        return;
    char complaint[MPI_MAX_ERROR_STRING + 64], text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    /* spec/recovery.md allows it of a constructor, at a rank that has not yet heard of the event. */
    if (is_during && actual == MPIX_ERR_REVOKED && strstr(text, "the call has failed at another member"))
        return;
    snprintf(complaint, sizeof complaint, "expected class %d, but got %d (%s)", expected, actual, text);
    complain(run, complaint);
}

static void *call(void *argument)
{
    struct run *run = argument;
    run->thread_id = gettid();
    run->state = CALLING;
    judge(run, run->cell.row->call(&run->cell));
    run->state = RETURNED;
    return NULL;
}

/* The victim stops only when the others need nothing more of it. */
static void stop_victim(void)
{
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == VICTIM) {
        MUST(MPI_Recv(NULL, 0, MPI_INT, BYSTANDER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        MUST(MPI_Recv(NULL, 0, MPI_INT, OBSERVER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        FOR_EACH_RUN(run)
        if (run->cell.row->setup->last_act)
            run->cell.row->setup->last_act(&run->cell);
        raise(SIGSTOP);
        return;
    }
    MUST(MPI_Send(NULL, 0, MPI_INT, VICTIM, 0, MPI_COMM_WORLD));
    while (!process_is_stopped(pids[VICTIM])) {
        MUST(MPI_Iprobe(VICTIM, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE));
        usleep(NAP_MICROSECONDS);
    }
}

/* A thread that is released may free what it waited on, so the handles are read first. */
static void revoke_cell(struct cell cell)
{
    if (cell.win != MPI_WIN_NULL) {
        MUST(MPIX_Win_revoke(cell.win));
    } else if (cell.file != MPI_FILE_NULL) {
        MUST(MPIX_File_revoke(cell.file));
    } else {
        if (cell.second_comm != MPI_COMM_NULL)
            MUST(MPIX_Comm_revoke(cell.second_comm));
        MUST(MPIX_Comm_revoke(cell.comm));
    }
}

static bool is_revoked(const struct cell *cell)
{
    int flag;
    if (cell->win != MPI_WIN_NULL)
        MUST(MPIX_Win_is_revoked(cell->win, &flag));
    else if (cell->file != MPI_FILE_NULL)
        MUST(MPIX_File_is_revoked(cell->file, &flag));
    else
        MUST(MPIX_Comm_is_revoked(cell->comm, &flag));
    return flag;
}

/* At the bystander. */
static void cause_event(const struct cell *cells, int count)
{
    if (event != REVOCATION)
        REQUIRE(kill(pids[VICTIM], event == DEATH ? SIGKILL : SIGCONT) == 0);
    for (int i = 0; event == REVOCATION && i < count; i++)
        revoke_cell(cells[i]);
}

/* Copies, which the cells' threads do not write to. The caller frees them. */
static struct cell *copy_cells(void)
{
    struct cell *cells = calloc(MAX_CELLS, sizeof *cells);
    REQUIRE(cells);
    for (int i = 0; i < run_count; i++)
        cells[i] = runs[i].cell;
    return cells;
}

static void await_event(void)
{
    if (event != REVOCATION) {
        REQUIRE(MPI_Recv(NULL, 0, MPI_INT, VICTIM, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
        return;
    }
    FOR_EACH_RUN(run)
    while (!is_revoked(&run->cell))
        usleep(NAP_MICROSECONDS);
}

/* Over shared memory a revocation must release every call while the victim stays stopped. Over libfabric a
 * buffer that the network is copying is safe only when the copy ends, for which the victim has to run. */
static void resume_victim(enum moment moment)
{
    const char *transport = getenv("EXEUNT_TRANSPORT");
    bool is_needed_early = transport && strcmp(transport, "ofi") == 0 && (!is_during || has_threads);
    if (event != REVOCATION || moment != (is_needed_early ? AFTER_THE_EVENT : AFTER_THE_CALLS))
        return;
    /* Revocations arrive in order, so the victim is too late to answer anything. */
    if (rank == BYSTANDER)
        MUST(MPIX_Comm_revoke(revoked_last));
    while (!is_revoked(&(struct cell){.comm = revoked_last, .win = MPI_WIN_NULL, .file = MPI_FILE_NULL}))
        usleep(NAP_MICROSECONDS);
    MUST(MPI_Barrier(survivors));
    if (rank == BYSTANDER)
        REQUIRE(kill(pids[VICTIM], SIGCONT) == 0);
}

static void call_with_victim(void)
{
    FOR_EACH_RUN(run)
    if (is_caller(run) && waits_for_victim_to_call(run))
        call(run);
}

static void call_after_event(void)
{
    struct cell *cells = copy_cells();
    MUST(MPI_Barrier(survivors));
    if (rank == BYSTANDER)
        cause_event(cells, run_count);
    free(cells);
    await_event();
    resume_victim(AFTER_THE_EVENT);
    FOR_EACH_RUN(run)
    if (is_caller(run) && !waits_for_victim_to_call(run))
        call(run);
    resume_victim(AFTER_THE_CALLS);
    call_with_victim();
}

static void call_in_turn(void)
{
    int other = rank == OBSERVER ? 0 : 1; /* in `survivors` */
    FOR_EACH_RUN(run)
    {
        if (rank == OBSERVER) {
            MUST(MPI_Send(NULL, 0, MPI_INT, other, 0, survivors));
        } else {
            MUST(MPI_Recv(NULL, 0, MPI_INT, other, 0, survivors, MPI_STATUS_IGNORE));
            while (!thread_is_asleep(pids[OBSERVER], pids[OBSERVER]))
                usleep(NAP_MICROSECONDS);
            cause_event(&run->cell, 1);
        }
        if (is_caller(run) && !waits_for_victim_to_call(run))
            call(run);
    }
    resume_victim(AFTER_THE_CALLS);
    call_with_victim();
}

static void await_sleeping_threads(const struct run *first, const struct run *end)
{
    for (const struct run *run = first; run < end; run++)
        while (is_caller(run) && run->state != RETURNED &&
               !(run->state == CALLING && thread_is_asleep(getpid(), run->thread_id)))
            usleep(NAP_MICROSECONDS);
}

static void join_threads(bool those_that_wait_for_victim)
{
    FOR_EACH_RUN(run)
    if (is_caller(run) && waits_for_victim_to_call(run) == those_that_wait_for_victim)
        pthread_join(run->thread, NULL);
}

static void call_in_threads(void)
{
    struct cell *cells = copy_cells();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_rwlock_wrlock(&polling);
    /* A few at a time: each spins for a while, and hundreds at once would starve the tests next door. */
    FOR_EACH_RUN(run)
    {
        if (is_caller(run))
            REQUIRE(pthread_create(&run->thread, &attributes, call, run) == 0);
        if (run - runs >= SPINNING_THREADS)
            await_sleeping_threads(run - SPINNING_THREADS, run - SPINNING_THREADS + 1);
    }
    pthread_attr_destroy(&attributes);
    /* Twice: at first a thread may only sleep on the library's lock, or wait for the other survivor. */
    for (int pass = 0; pass < 2; pass++) {
        await_sleeping_threads(runs, runs + run_count);
        MUST(MPI_Barrier(survivors));
    }
    FOR_EACH_RUN(run)
    if (rank == OBSERVER && run->state == RETURNED && !may_not_wait(run))
        complain(run, "has returned before the event");
    MUST(MPI_Barrier(survivors));
    if (rank == BYSTANDER)
        cause_event(cells, run_count);
    free(cells);
    pthread_rwlock_unlock(&polling);
    resume_victim(AFTER_THE_EVENT);
    join_threads(false);
    resume_victim(AFTER_THE_CALLS);
    join_threads(true);
}

static void start_rows(void)
{
    FOR_EACH_RUN(run)
    if (is_caller(run) && run->cell.row->start(&run->cell) != MPI_SUCCESS)
        complain(run, "has failed to start");
}

static void prepare(void)
{
    MUST(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    MUST(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    MUST(MPI_Type_vector(LARGE / 4, 3, 4, MPI_INT, &strided));
    MUST(MPI_Type_commit(&strided));
    /* An exchange between all pairs, since a stopped process accepts no connection. */
    pid_t own[RANKS] = {getpid(), getpid(), getpid()};
    MUST(MPI_Alltoall(own, sizeof *own, MPI_BYTE, pids, sizeof *pids, MPI_BYTE, MPI_COMM_WORLD));
    MUST(MPI_Comm_split(MPI_COMM_WORLD, rank == VICTIM ? MPI_UNDEFINED : 0, rank, &survivors));
    MUST(MPI_Comm_dup(MPI_COMM_WORLD, &revoked_last));
    FOR_EACH_RUN(run)
    {
        run->cell.data = map_integers(LARGE);
        MUST(MPI_Comm_dup(MPI_COMM_WORLD, &run->cell.comm));
        if (run->cell.row->setup->prepare)
            run->cell.row->setup->prepare(&run->cell);
    }
}

/* Whatever has happened to an object, it can be freed. */
static void free_cell(struct cell *cell)
{
    if (cell->request != MPI_REQUEST_NULL)
        MUST(MPI_Request_free(&cell->request));
    if (cell->second_request != MPI_REQUEST_NULL)
        MUST(MPI_Request_free(&cell->second_request));
    if (cell->win != MPI_WIN_NULL)
        MUST(MPI_Win_free(&cell->win));
    if (cell->file != MPI_FILE_NULL)
        MUST(MPI_File_close(&cell->file));
    if (cell->group != MPI_GROUP_NULL)
        MUST(MPI_Group_free(&cell->group));
    MPI_Comm *comms[] = {&cell->comm, &cell->second_comm, &cell->new_comm};
    for (int i = 0; i < 3; i++)
        if (*comms[i] != MPI_COMM_NULL)
            MUST(MPI_Comm_free(comms[i]));
    if (cell->session != MPI_SESSION_NULL)
        MUST(MPI_Session_finalize(&cell->session));
}

static void finish(void)
{
    int is_finalized;
    MPI_Finalized(&is_finalized);
    if (is_finalized)
        return;
    FOR_EACH_RUN(run)
    {
        run->state = CALLING;
        free_cell(&run->cell);
        run->state = RETURNED;
    }
    MUST(MPI_Type_free(&strided));
    MUST(MPI_Finalize());
}

static int choose(const char *word, const char *first, const char *second, const char *third)
{
    const char *choices[] = {first, second, third};
    for (int i = 0; i < 3; i++)
        if (choices[i] && strcmp(word, choices[i]) == 0)
            return i;
    give_up(__FILE__, __LINE__, word);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        for (const struct row *row = rows; row; row = row->next)
            add_runs(row, "");
        FOR_EACH_RUN(run)
        puts(run->name);
        return EXIT_SUCCESS;
    }
    REQUIRE(argc == 4 || argc == 5);
    event = (enum event)choose(argv[1], "death", "quit", "revocation");
    is_during = choose(argv[2], "before", "during", NULL);
    has_threads = choose(argv[3], "single", "multiple", NULL);
    select_runs(argc == 5 ? argv[4] : "");
    MUST(MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0}));
    MUST(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    MUST(MPIX_Termination_set_handler(name_hanging_calls, NULL));
    prepare();
    stop_victim();
    if (rank == VICTIM && event == QUIT)
        MPIX_Quit(MPI_COMM_SELF, 0);
    start_rows();
    if (rank == VICTIM) {
        await_event();
        call_with_victim();
    } else if (!is_during) {
        call_after_event();
    } else if (has_threads) {
        call_in_threads();
    } else {
        call_in_turn();
    }
    finish();
    if (rank == OBSERVER)
        printf("%d cells\n", run_count);
    return mistakes ? EXIT_FAILURE : EXIT_SUCCESS;
}
