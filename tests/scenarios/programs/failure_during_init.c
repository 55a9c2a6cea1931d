/* Starts MPI with the function that the argument names, and expects rank 0 to have failed meanwhile. */
#include "check.h"

int main(int argc, char **argv)
{
    MPI_Session session = MPI_SESSION_NULL;
    CHECK(argc == 2);
    if (strcmp(argv[1], "MPI_Session_init") == 0) {
        CHECK_EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
        return MPI_Session_finalize(&session);
    }
    if (strcmp(argv[1], "MPI_Init") == 0)
        CHECK_EQUAL(MPI_Init(NULL, NULL), MPI_SUCCESS);
    else
        CHECK_EQUAL(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0}), MPI_SUCCESS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Barrier(MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED);
    return MPI_Finalize();
}
