/* Spawns one world that stays connected and one that disconnects. In the first attempt the parent then fails.
 */
#include "check.h"

#include <signal.h>

static MPI_Comm spawn(const char *program, const char *role)
{
    MPI_Comm child;
    MPI_Comm_spawn(program, (char *[]){(char *)role, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
                   MPI_ERRCODES_IGNORE);
    MPI_Barrier(child);
    return child;
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    const char *attempt = getenv("EXEUNT_RESTART_COUNT");
    CHECK(attempt);
    if (parent == MPI_COMM_NULL) {
        spawn(argv[0], "connected");
        MPI_Comm other = spawn(argv[0], "disconnected");
        MPI_Comm_disconnect(&other);
        if (strcmp(attempt, "0") == 0)
            raise(SIGKILL);
    } else {
        printf("%s %s\n", argv[1], attempt);
        MPI_Barrier(parent);
        if (strcmp(argv[1], "disconnected") == 0)
            MPI_Comm_disconnect(&parent);
        while (strcmp(attempt, "0") == 0)
            pause();
    }
    MPI_Finalize();
}
