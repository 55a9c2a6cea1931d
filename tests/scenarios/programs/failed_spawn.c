/* Spawns that cannot succeed. One rank, with a launcher or without. */
#include "check.h"

#include <sys/stat.h>

static void check_spawn_fails(const char *command)
{
    MPI_Comm children = MPI_COMM_NULL;
    int codes[2] = {MPI_SUCCESS, MPI_SUCCESS};
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_spawn(command, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, codes),
                MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL && codes[0] != MPI_SUCCESS && codes[1] != MPI_SUCCESS);
    puts("went on");
}

static void the_program_is_missing(void)
{
    check_spawn_fails("./absent");
}

static void the_children_exit_before_init(void)
{
    check_spawn_fails("false");
}

/* Ends the job: the children are to start in the parent's folder. */
static void the_folder_was_removed(void)
{
    char program[4096] = "";
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    CHECK(mkdir("removed", 0700) == 0 && chdir("removed") == 0 && rmdir("../removed") == 0);
    MPI_Comm children;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                   MPI_ERRCODES_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(the_program_is_missing), CASE(the_children_exit_before_init), CASE(the_folder_was_removed)};
    /* A child that should not have started has no argument, and must not spawn in its turn. */
    if (argc == 1)
        return run_cases(argc, argv, MPI_THREAD_SINGLE, NULL, 0);
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
