/* restart_random_failures STEPS: a solver that saves in every step. Each cell depends on all earlier steps of
 * all ranks, so a wrong or mixed restore changes the answer.
 *
 * After its steps it goes on saving until the file `finish` exists, so that the test can deal all its faults.
 */
#include "check.h"

#include <mpix_checkpoint.h>

enum { CELLS = 1 << 15 };

static uint32_t cells[CELLS];

static uint32_t mix_of_all_cells(void)
{
    uint32_t own = 0, all = 0;
    for (int i = 0; i < CELLS; i++)
        own = own * 31 + cells[i];
    MPI_Allreduce(&own, &all, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

static void advance(void)
{
    uint32_t mix = mix_of_all_cells();
    for (int i = 0; i < CELLS; i++)
        cells[i] = (cells[i] ^ cells[i] >> 13) * 2654435761U + mix + (uint32_t)(i + world_rank * CELLS);
}

static int may_finish(void)
{
    int exists = access("finish", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &exists, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    return exists;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    int steps = (int)strtol(argv[1], NULL, 10), step = 0, found = 0;
    MPIX_Checkpoint_protect("step", &step, 1, MPI_INT);
    MPIX_Checkpoint_protect("cells", cells, CELLS, MPI_UINT32_T);
    MPIX_Checkpoint_restore(MPI_COMM_WORLD, &found);
    printf("%d begins %d\n", world_rank, step);
    while (step < steps || !may_finish()) {
        if (step < steps) {
            advance();
            step++;
        }
        MPIX_Checkpoint_save(MPI_COMM_WORLD);
        printf("%d saved %d\n", world_rank, step);
    }
    printf("%d answer %u\n", world_rank, mix_of_all_cells());
    return MPI_Finalize();
}
