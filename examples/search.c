/* A parallel search that ends, successfully, the moment one rank finds the answer.
 *
 *     mpiexec -n 4 search RESULT_FILE
 *
 * It looks for a number whose hash starts with 26 zero bits. No rank ever asks whether another is done. */
#include <inttypes.h>
#include <mpix_quit.h>
#include <stdio.h>

enum { ZERO_BITS = 26 };

static uint64_t hash(uint64_t value)
{
    for (int round = 0; round < 4; round++)
        value = (value ^ value >> 29 ^ 0x5851f42d4c957f2d) * 0xd1342543de82ef95;
    return value;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2) {
        fprintf(stderr, "usage: search RESULT_FILE\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    uint64_t candidate = (uint64_t)rank;
    while (hash(candidate) >> (64 - ZERO_BITS))
        candidate += (uint64_t)size;

    /* Several ranks may find an answer at once. Only one gets past this call, so only one writes the file. */
    MPIX_Quit_claim(MPI_COMM_WORLD);
    FILE *result = fopen(argv[1], "w");
    if (!result) {
        perror(argv[1]);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    /* This stays in the stream's buffer. MPI_Abort would lose it; MPIX_Quit does not. */
    fprintf(result, "hash(%" PRIu64 ") = %016" PRIx64 "\n", candidate, hash(candidate));
    printf("rank %d of %d found the answer\n", rank, size);
    MPIX_Quit(MPI_COMM_WORLD, 0);
}
