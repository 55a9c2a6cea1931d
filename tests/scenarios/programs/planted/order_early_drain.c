/* Each rank sends particles to ranks that do not know how many will come. After a barrier each takes what
 * MPI_Iprobe shows, but a barrier does not mean that earlier messages have arrived. The mend counts them. */
#include "planted.h"

enum { MAX_RANKS = 64 };

static int take_particle(void)
{
    int mass;
    MPI_Recv(&mass, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return mass;
}

static bool has_particle(void)
{
    int flag;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    return flag;
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    int destination = size - 1 - rank, sent[MAX_RANKS] = {0}, own_mass = rank + 1, mass = 0, total;
    MPI_Request request;
    MPI_Isend(&own_mass, 1, MPI_INT, destination, 0, MPI_COMM_WORLD, &request);
    sent[destination]++;
    if (is_mended) {
        int count;
        MPI_Reduce_scatter_block(sent, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        while (count-- > 0)
            mass += take_particle();
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        compute_for(5);
        while (has_particle())
            mass += take_particle();
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Reduce(&mass, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("the total mass is %d\n", total);
    MPI_Finalize();
}
