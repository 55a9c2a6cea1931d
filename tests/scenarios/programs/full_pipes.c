/* Ranks that exit with their output still in their pipes. Each line has the attempt, the rank and a count. */
#include "check.h"

#include <fcntl.h>
#include <signal.h>

enum { PIPE_BYTES = 1 << 20, LINE_BYTES = 1024, LINES = 900, CHILDREN = 12 };

static int number_from(const char *variable)
{
    return (int)strtol(variable_or(variable, "0"), NULL, 10);
}

static void write_lines(int count)
{
    CHECK(fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES) >= PIPE_BYTES);
    for (int number = 0; number < count; number++) {
        char line[LINE_BYTES + 1];
        snprintf(line, sizeof line, "%d %3d %-*d\n", number_from("EXEUNT_RESTART_COUNT"),
                 number_from("EXEUNT_RANK"), LINE_BYTES - 7, number);
        CHECK(write(STDOUT_FILENO, line, LINE_BYTES) == LINE_BYTES);
    }
}

/* Rank 0 writes much in the first attempt, and rank 1 one line in the second. */
static void fill_and_fail(void)
{
    int attempt = number_from("EXEUNT_RESTART_COUNT"), rank = number_from("EXEUNT_RANK");
    if (attempt == 0 && rank == 0) {
        write_lines(LINES);
        raise(SIGKILL);
    }
    if (attempt == 1 && rank == 1)
        write_lines(1);
}

static void fill_in_children(char **argv)
{
    MPI_Comm other_world;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&other_world);
    if (other_world == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], argv + 1, CHILDREN, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_world,
                       MPI_ERRCODES_IGNORE);
    else
        write_lines(LINES);
    MPI_Comm_disconnect(&other_world);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "fill_and_fail") == 0)
        fill_and_fail();
    else if (strcmp(argv[1], "fill_in_children") == 0)
        fill_in_children(argv);
    else
        write_lines(LINES);
}
