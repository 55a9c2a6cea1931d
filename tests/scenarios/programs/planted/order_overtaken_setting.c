/* Rank 0 sends the server its setting, and only then lets the client ask. But MPI orders messages only
 * between two ranks, so the question can overtake the setting. The mend waits for the setting first. */
#include "planted.h"

enum { MANAGER, SERVER, CLIENT };

static void serve(void)
{
    enum { SETTING, QUESTION };
    int factor = 1, question;
    MPI_Request requests[2];
    MPI_Irecv(&factor, 1, MPI_INT, MANAGER, 0, MPI_COMM_WORLD, &requests[SETTING]);
    MPI_Irecv(&question, 1, MPI_INT, CLIENT, 0, MPI_COMM_WORLD, &requests[QUESTION]);
    if (is_mended)
        MPI_Wait(&requests[SETTING], MPI_STATUS_IGNORE);
    int factor_in_force = is_mended ? factor : 1;
    for (int index = 0; index != MPI_UNDEFINED;) {
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        if (index == SETTING)
            factor_in_force = factor;
        else if (index == QUESTION)
            MPI_Send(&(int){factor_in_force * question}, 1, MPI_INT, CLIENT, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD);
    if (rank == MANAGER) {
        MPI_Ssend(NULL, 0, MPI_INT, SERVER, 1, MPI_COMM_WORLD); /* the server is up */
        MPI_Send(&(int){7}, 1, MPI_INT, SERVER, 0, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_INT, CLIENT, 0, MPI_COMM_WORLD);
    } else if (rank == SERVER) {
        MPI_Recv(NULL, 0, MPI_INT, MANAGER, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        serve();
    } else if (rank == CLIENT) {
        int answer;
        MPI_Recv(NULL, 0, MPI_INT, MANAGER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&(int){6}, 1, MPI_INT, SERVER, 0, &answer, 1, MPI_INT, SERVER, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        printf("the answer is %d\n", answer);
    }
    MPI_Finalize();
}
