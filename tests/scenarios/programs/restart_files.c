/* A solver that knows nothing of restarts, but goes on from its own restart file if there is one. */
#include "check.h"

enum { STEPS = 20, STEPS_PER_FILE = 5, MAX_RANKS = 16 };

static struct {
    int step;
    unsigned values[MAX_RANKS];
} state;

static void read_file(void)
{
    FILE *file = fopen("state", "rb");
    if (!file)
        return;
    CHECK(fread(&state, sizeof state, 1, file) == 1);
    fclose(file);
}

static void write_file(void)
{
    FILE *file = fopen("state.new", "wb");
    CHECK(file && fwrite(&state, sizeof state, 1, file) == 1 && fclose(file) == 0);
    CHECK(rename("state.new", "state") == 0);
}

int main(int argc, char **argv)
{
    int size, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    CHECK(size <= MAX_RANKS);
    read_file();
    printf("%d attempt %s on %s from step %d\n", world_rank, getenv("EXEUNT_RESTART_COUNT"), host,
           state.step);
    while (state.step < STEPS) {
        unsigned own = state.values[world_rank] * 31 + state.values[(world_rank + 1) % size] + world_rank + 1;
        MPI_Allgather(&own, 1, MPI_UNSIGNED, state.values, 1, MPI_UNSIGNED, MPI_COMM_WORLD);
        if (++state.step % STEPS_PER_FILE == 0 && world_rank == 0)
            write_file();
    }
    printf("%d answer %u\n", world_rank, state.values[world_rank]);
    MPI_Finalize();
}
