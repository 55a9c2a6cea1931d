/* A rank replaces a child that dies, again and again, freeing their communicators as a program that recovers
 * must. Prints how many bytes of heap each generation leaves behind, and how many descriptors they all do. */
#include "check.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>

enum { WARM_UP = 20, MEASURED = 60 };

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void live_one_generation(char *program)
{
    MPI_Comm children, merged;
    CHECK_CLASS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                               MPI_ERRCODES_IGNORE),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Intercomm_merge(children, 0, &merged), MPI_SUCCESS);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, merged);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, merged, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPI_Comm_free(&children);
    MPI_Comm_free(&merged);
}

/* The library remembers a bounded number of freed communicators. From here on that number is reached. */
static void free_many_communicators(void)
{
    for (int i = 0; i < 2000; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_free(&copy);
    }
}

int main(int argc, char **argv)
{
    MPI_Comm parent, merged;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Intercomm_merge(parent, 1, &merged);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, merged, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    free_many_communicators();
    for (int generation = 0; generation < WARM_UP; generation++)
        live_one_generation(argv[0]);
    long heap = (long)mallinfo2().uordblks;
    int descriptors = count_descriptors();
    for (int generation = 0; generation < MEASURED; generation++)
        live_one_generation(argv[0]);
    heap = (long)mallinfo2().uordblks - heap;
    printf("%ld %d\n", heap / MEASURED, count_descriptors() - descriptors);
    return MPI_Finalize();
}
