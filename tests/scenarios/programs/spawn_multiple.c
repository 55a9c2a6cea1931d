/* One parent starts two commands at once, and they find a name only while it is published. */
#include "check.h"

enum { CHILDREN = 3 };

struct report {
    int rank, size, command;
    char argument, port[MPI_MAX_PORT_NAME];
};

static void be_parent(char *program)
{
    struct report reports[CHILDREN];
    char port[MPI_MAX_PORT_NAME];
    int codes[CHILDREN] = {-1, -1, -1};
    MPI_Comm children;
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("service", MPI_INFO_NULL, port);
    MPI_Comm_spawn_multiple(2, (char *[]){program, program},
                            (char **[]){(char *[]){"a", NULL}, (char *[]){"b", NULL}}, (int[]){1, 2},
                            (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_SELF, &children, codes);
    MPI_Gather(NULL, 0, MPI_BYTE, reports, sizeof *reports, MPI_BYTE, MPI_ROOT, children);
    for (int i = 0; i < CHILDREN; i++) {
        CHECK(codes[i] == MPI_SUCCESS && reports[i].rank == i && reports[i].size == CHILDREN);
        CHECK(reports[i].command == (i > 0) && reports[i].argument == "abb"[i] &&
              strcmp(reports[i].port, port) == 0);
    }
    MPI_Unpublish_name("service", MPI_INFO_NULL, port);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Unpublish_name("service", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    MPI_Barrier(children);
    MPI_Close_port(port);
    MPI_Comm_disconnect(&children);
}

static void be_child(MPI_Comm parent, const char *argument)
{
    struct report report = {.argument = argument[0]};
    int *command, found;
    MPI_Comm_rank(MPI_COMM_WORLD, &report.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &report.size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &command, &found);
    report.command = found ? *command : -1;
    MPI_Lookup_name("service", MPI_INFO_NULL, report.port);
    MPI_Gather(&report, sizeof report, MPI_BYTE, NULL, 0, MPI_BYTE, 0, parent);
    MPI_Barrier(parent);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Lookup_name("service", MPI_INFO_NULL, report.port), MPI_ERR_NAME);
    MPI_Comm_disconnect(&parent);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL)
        be_parent(argv[0]);
    else
        be_child(parent, argv[1]);
    return MPI_Finalize();
}
