/* Waves on a square membrane, whose rows are shared among the ranks.
 *
 *     mpiexec -n 6 --virtual-hosts 3 --on-failure restart --checkpoint-every 20ms \
 *             --inject 'kill rank=2 at=MPI_Sendrecv:500' wave
 *
 * The lines that end in "resilience" are all that it needs to survive the loss of ranks and hosts, and to
 * give the same answer to the bit. Without them it is an ordinary MPI program. */
#include <math.h>
#include <mpi.h>
#include <mpix_checkpoint.h> /* resilience */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 192, STEPS = 400 };
#define COURANT_SQUARED 0.25

static int rank, size;
/* This rank has the rows 1 to `rows`. Rows 0 and rows + 1 are its neighbours', or the membrane's fixed edge.
 */
static int first_row, rows;
static double (*height)[SIDE], (*velocity)[SIDE];

static void set_up(void)
{
    first_row = rank * SIDE / size;
    rows = (rank + 1) * SIDE / size - first_row;
    height = calloc(rows + 2, sizeof *height);
    velocity = calloc(rows + 2, sizeof *velocity);
    if (rows == 0 || !height || !velocity) {
        fprintf(stderr, "wave: it needs memory, and at most %d ranks\n", SIDE);
        MPI_Abort(MPI_COMM_WORLD, 2);
        exit(2);
    }
    for (int row = 1; row <= rows; row++) {
        for (int column = 1; column < SIDE - 1; column++) {
            double distance = hypot(first_row + row - 0.3 * SIDE, column - 0.4 * SIDE);
            height[row][column] = exp(-distance * distance / 50);
        }
    }
}

static void advance(void)
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(height[1], SIDE, MPI_DOUBLE, above, 0, height[rows + 1], SIDE, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(height[rows], SIDE, MPI_DOUBLE, below, 0, height[0], SIDE, MPI_DOUBLE, above, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int row = 1; row <= rows; row++) {
        for (int column = 1; column < SIDE - 1; column++) {
            double around = height[row - 1][column] + height[row + 1][column] + height[row][column - 1] +
                            height[row][column + 1];
            velocity[row][column] += COURANT_SQUARED * (around - 4 * height[row][column]);
        }
    }
    for (int row = 1; row <= rows; row++)
        for (int column = 1; column < SIDE - 1; column++)
            height[row][column] += velocity[row][column];
}

/* Each row is summed by one rank, and the rows in order. A reduction of the ranks' sums would round
 * differently once the ranks are on other hosts. */
static void print_result(void)
{
    double of_row[SIDE] = {0}, of_all_rows[SIDE];
    for (int row = 1; row <= rows; row++)
        for (int column = 0; column < SIDE; column++)
            of_row[first_row + row - 1] += height[row][column] * height[row][column];
    MPI_Reduce(of_row, of_all_rows, SIDE, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank != 0)
        return;
    double sum = 0;
    for (int row = 0; row < SIDE; row++)
        sum += of_all_rows[row];
    printf("sum of squares after %d steps: %.17g\n", STEPS, sum);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    set_up();
    int step = 0;
    int found, due;                                                            /* resilience */
    MPIX_Checkpoint_protect("step", &step, 1, MPI_INT);                        /* resilience */
    MPIX_Checkpoint_protect("height", height[1], rows * SIDE, MPI_DOUBLE);     /* resilience */
    MPIX_Checkpoint_protect("velocity", velocity[1], rows * SIDE, MPI_DOUBLE); /* resilience */
    MPIX_Checkpoint_restore(MPI_COMM_WORLD, &found);                           /* resilience */
    if (rank == 0)
        printf("starting at step %d\n", step);
    for (; step < STEPS; step++) {
        MPIX_Checkpoint_due(MPI_COMM_WORLD, &due); /* resilience */
        if (due)                                   /* resilience */
            MPIX_Checkpoint_save(MPI_COMM_WORLD);  /* resilience */
        advance();
    }
    print_result();
    free(height);
    free(velocity);
    MPI_Finalize();
}
