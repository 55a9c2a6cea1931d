/* Heat flow along a rod, computed by ranks that may die.
 *
 *     mpiexec -n 6 --on-failure continue --inject 'kill rank=2 at=MPI_Sendrecv:500' heat
 *
 * Every so often each rank saves its cells, and a copy of its left neighbour's. After a failure the survivors
 * shrink, share out the rod anew from those checkpoints, and reach the same answer, to the bit. It gives up
 * only if a rank and the keeper of its copy die between two checkpoints.
 *
 *     mpiexec -n 4 heat rod.dat
 *
 * With a file's name it also keeps a checkpoint there, from which a later job of any size goes on. */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CELLS = 4096, STEPS = 2000, CHECKPOINT_STEPS = 100, FILE_STEPS = 500 };

struct piece {
    int first, count;
    double cells[CELLS];
};

struct checkpoint {
    int step;
    struct piece own, neighbours;
};

static MPI_Comm comm;
static int rank, size;
static struct piece piece;
static struct checkpoint saved, draft;

static int advance(void)
{
    double left = 1.0, right = 0.0; /* the ends of the rod are held at these */
    int below = rank > 0 ? rank - 1 : MPI_PROC_NULL, above = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    int error = MPI_Sendrecv(&piece.cells[0], 1, MPI_DOUBLE, below, 0, &right, 1, MPI_DOUBLE, above, 0, comm,
                             MPI_STATUS_IGNORE);
    if (!error)
        error = MPI_Sendrecv(&piece.cells[piece.count - 1], 1, MPI_DOUBLE, above, 0, &left, 1, MPI_DOUBLE,
                             below, 0, comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < piece.count; i++) {
        double old = piece.cells[i], next = i + 1 < piece.count ? piece.cells[i + 1] : right;
        piece.cells[i] += 0.25 * (left - 2 * old + next);
        left = old;
    }
    return error;
}

/* Whether it went well everywhere. All ranks get the same answer, whoever dies meanwhile. */
static bool succeeded(int error)
{
    int flag = error == MPI_SUCCESS;
    if (error)
        MPIX_Comm_revoke(comm); /* releases those who wait for this rank */
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* The old checkpoint stands until all have the new one. */
static bool save(int step, int error)
{
    draft.step = step;
    draft.own = piece;
    if (!error)
        error = MPI_Sendrecv(&piece, sizeof piece, MPI_BYTE, (rank + 1) % size, 1, &draft.neighbours,
                             sizeof piece, MPI_BYTE, (rank + size - 1) % size, 1, comm, MPI_STATUS_IGNORE);
    if (!succeeded(error))
        return false;
    saved = draft;
    return true;
}

static void take_share(const double *rod)
{
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    piece.first = rank * CELLS / size;
    piece.count = (rank + 1) * CELLS / size - piece.first;
    memcpy(piece.cells, rod + piece.first, piece.count * sizeof *rod);
}

/* Puts the rod together from everyone's checkpoints. A cell that nobody has stays negative. */
static int assemble(double *rod)
{
    for (int i = 0; i < CELLS; i++)
        rod[i] = -1;
    memcpy(rod + saved.own.first, saved.own.cells, saved.own.count * sizeof *rod);
    memcpy(rod + saved.neighbours.first, saved.neighbours.cells, saved.neighbours.count * sizeof *rod);
    return MPI_Allreduce(MPI_IN_PLACE, rod, CELLS, MPI_DOUBLE, MPI_MAX, comm);
}

static void recover(double *rod)
{
    for (bool recovered = false; !recovered;) {
        MPI_Comm survivors;
        MPIX_Comm_shrink(comm, &survivors);
        MPI_Comm_free(&comm);
        comm = survivors;
        int error = assemble(rod);
        for (int i = 0; i < CELLS && !error; i++) {
            if (rod[i] < 0) {
                fprintf(stderr, "heat: cell %d is lost with both its copies\n", i);
                MPI_Abort(MPI_COMM_WORLD, 3);
            }
        }
        take_share(rod);
        recovered = save(saved.step, error);
    }
}

/* The file holds the step, as a double, and then the cells. It gets its name only when it is whole. */
static bool write_file(const char *name)
{
    char unfinished[4096];
    snprintf(unfinished, sizeof unfinished, "%s.new", name);
    MPI_File file = MPI_FILE_NULL;
    double step = saved.step;
    int error = MPI_File_open(comm, unfinished, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    bool is_whole = succeeded(error);
    if (is_whole) {
        error = MPI_File_write_at_all(file, (MPI_Offset)sizeof step * (1 + piece.first), piece.cells,
                                      piece.count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        if (!error && rank == 0)
            error = MPI_File_write_at(file, 0, &step, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
        is_whole = succeeded(error);
    }
    if (file != MPI_FILE_NULL) {
        if (!is_whole)
            MPIX_File_revoke(file); /* some may never have opened it */
        MPI_File_close(&file);
    }
    if (rank == 0 && (!is_whole || rename(unfinished, name) != 0))
        fprintf(stderr, "heat: step %d is not saved in %s\n", saved.step, name);
    return is_whole;
}

/* Returns the step. */
static int read_file(const char *name, double *rod)
{
    static double contents[1 + CELLS];
    MPI_File file;
    MPI_Status status;
    int count = 0;
    if (MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS) {
        if (MPI_File_read_at(file, 0, contents, 1 + CELLS, MPI_DOUBLE, &status) == MPI_SUCCESS)
            MPI_Get_count(&status, MPI_DOUBLE, &count);
        MPI_File_close(&file);
    }
    if (count != 1 + CELLS || !(contents[0] >= 0 && contents[0] <= STEPS)) {
        fprintf(stderr, "heat: %s is no checkpoint\n", name);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    memcpy(rod, contents + 1, CELLS * sizeof *rod);
    return (int)contents[0];
}

int main(int argc, char **argv)
{
    static double rod[CELLS];
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < CELLS; i++)
        rod[i] = fabs(sin(i / 50.0));
    const char *name = argc > 1 ? argv[1] : NULL;
    if (name && access(name, F_OK) == 0)
        saved.step = read_file(name, rod);
    take_share(rod);
    if (saved.step && rank == 0)
        printf("going on from step %d\n", saved.step);
    saved.own.count = CELLS; /* everyone knows how it starts */
    memcpy(saved.own.cells, rod, sizeof rod);

    while (saved.step < STEPS || !succeeded(assemble(rod))) {
        int error = saved.step < STEPS ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED;
        for (int step = 0; step < CHECKPOINT_STEPS && !error; step++)
            error = advance();
        if (!save(saved.step + CHECKPOINT_STEPS, error) ||
            (name && saved.step % FILE_STEPS == 0 && !write_file(name)))
            recover(rod);
    }

    double heat = 0;
    for (int i = 0; i < CELLS; i++)
        heat += rod[i] * (i + 1);
    if (rank == 0)
        printf("moment of the heat after %d steps: %.17g\n", STEPS, heat);
    MPI_Comm_free(&comm);
    MPI_Finalize();
}
