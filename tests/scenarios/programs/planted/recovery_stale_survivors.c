/* Dead ranks are replaced, and all go back to the last checkpoint. Before the first one there is none, and
 * then a replacement starts from the beginning, but the survivors keep the value that they had reached. The
 * mend sets the initial state whenever no checkpoint is found. */
#include "planted.h"

#include <mpix_checkpoint.h>

enum { STEPS = 3, SAVED_STEP = 2 };

static int step;
static long value = 1;

static int solve(MPI_Comm comm, long *sum)
{
    int found, error = MPIX_Checkpoint_restore(comm, &found);
    if (!error && !found) {
        step = 0;
        if (is_mended)
            value = 1;
    }
    for (; !error && step < STEPS; step++) {
        if (step == SAVED_STEP)
            error = MPIX_Checkpoint_save(comm);
        if (!error)
            error = MPI_Allreduce(&value, sum, 1, MPI_LONG, MPI_SUM, comm);
        if (!error)
            value += *sum;
    }
    return error;
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_get_repaired(&comm);
    if (comm == MPI_COMM_NULL)
        comm = MPI_COMM_WORLD;
    MPIX_Checkpoint_protect("step", &step, 1, MPI_INT);
    MPIX_Checkpoint_protect("value", &value, 1, MPI_LONG);
    long sum = 0;
    for (;;) {
        int error = solve(comm, &sum);
        if (error)
            MPIX_Comm_revoke(comm);
        if (all_agree(comm, !error))
            break;
        MPI_Comm broken = comm;
        MPIX_Comm_replace(broken, &comm);
        if (broken != MPI_COMM_WORLD)
            MPI_Comm_free(&broken);
    }
    printf("the sum is %ld\n", sum);
    MPI_Finalize();
}
