/* wait_for_quit.c with a profiling wrapper. The linker then stores the name MPIX_Quit only as the end of
 * PMPIX_Quit. */
#include "wait_for_quit.c" // NOLINT(bugprone-suspicious-include)

int MPIX_Quit(MPI_Comm comm, int status)
{
    return PMPIX_Quit(comm, status);
}
