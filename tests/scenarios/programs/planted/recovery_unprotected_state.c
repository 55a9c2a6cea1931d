/* A solver that is restarted from checkpoints, and writes its result to a file. It protects its position and
 * not its velocity, so a restart changes the result. The mend protects both. */
#include "planted.h"

#include <mpix_checkpoint.h>

enum { STEPS = 4, SAVED_STEP = 2 };

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), step = 0, found;
    long position = rank, velocity = 0, force = 0;
    MPIX_Checkpoint_protect("step", &step, 1, MPI_INT);
    MPIX_Checkpoint_protect("position", &position, 1, MPI_LONG);
    if (is_mended)
        MPIX_Checkpoint_protect("velocity", &velocity, 1, MPI_LONG);
    MPIX_Checkpoint_restore(MPI_COMM_WORLD, &found);
    for (; step < STEPS; step++) {
        if (step == SAVED_STEP)
            MPIX_Checkpoint_save(MPI_COMM_WORLD);
        MPI_Allreduce(&position, &force, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        velocity += force;
        position += velocity;
    }
    FILE *file = rank == 0 ? fopen("position.txt", "w") : NULL;
    if (file) {
        fprintf(file, "%ld\n", position);
        fclose(file);
    }
    MPI_Finalize();
}
