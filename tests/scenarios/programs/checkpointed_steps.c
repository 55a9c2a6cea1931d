/* checkpointed_steps STEPS [CELLS]: the loop of a solver that saves whenever that is due. Its cells are a
 * function of the rank and the step, so it can check what a restore gives. Each rank has a different number
 * of them.
 *
 * CRASH_AT=STEP has rank 0 die in that step of every attempt. WAIT_AT=STEP has the first attempt wait there
 * for the file `go`, and WAIT_AFTER_RESTART has the second wait once it has restored. */
#include "check.h"

#include <mpix_checkpoint.h>
#include <signal.h>

static uint64_t cell_value(int step, int index)
{
    uint64_t state = (uint64_t)world_rank << 48 | (uint64_t)step << 28 | (uint64_t)index;
    return random_below(&state, UINT64_MAX);
}

static int number_in(const char *variable)
{
    return (int)strtol(variable_or(variable, "-1"), NULL, 10);
}

static void fill(uint64_t *cells, int count, int step)
{
    for (int i = 0; i < count; i++)
        cells[i] = cell_value(step, i);
}

static void check_state(const uint64_t *cells, int count, int step)
{
    int highest_step;
    MPI_Allreduce(&step, &highest_step, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CHECK_EQUAL(step, highest_step);
    for (int i = 0; i < count; i++)
        CHECK(cells[i] == cell_value(step, i));
}

static void wait_for_go(void)
{
    printf("%d waits as %d below %d\n", world_rank, getpid(), getppid());
    while (access("go", F_OK) != 0)
        usleep(2000);
}

static void disturb(int step)
{
    if (world_rank == 0 && step == number_in("CRASH_AT"))
        raise(SIGKILL);
    if (step == number_in("WAIT_AT") && number_in("EXEUNT_RESTART_COUNT") <= 0)
        wait_for_go();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    setvbuf(stdout, NULL, _IOLBF, 0);
    int steps = (int)strtol(argv[1], NULL, 10);
    int count = (argc > 2 ? (int)strtol(argv[2], NULL, 10) : 20000) + world_rank;
    uint64_t *cells = calloc((size_t)count, sizeof *cells);
    int step = 0, found = 0, due = 0;
    fill(cells, count, step);

    MPIX_Checkpoint_protect("step", &step, 1, MPI_INT);
    MPIX_Checkpoint_protect("cells", cells, count, MPI_UINT64_T);
    MPIX_Checkpoint_restore(MPI_COMM_WORLD, &found);
    check_state(cells, count, step);
    printf(found ? "%d restored %d\n" : "%d begins at %d\n", world_rank, step);
    if (found && getenv("WAIT_AFTER_RESTART") && number_in("EXEUNT_RESTART_COUNT") == 1)
        wait_for_go();
    for (; step < steps; step++) {
        MPIX_Checkpoint_due(MPI_COMM_WORLD, &due);
        if (due) {
            MPIX_Checkpoint_save(MPI_COMM_WORLD);
            printf("%d saved %d\n", world_rank, step);
        }
        disturb(step);
        fill(cells, count, step + 1);
    }
    check_state(cells, count, step);
    printf("%d ends at %d\n", world_rank, step);
    free(cells);
    return MPI_Finalize();
}
