/* spawn_on_hosts KEY HOSTS...: for each list of hosts, spawns two processes with it as the value of the key,
 * and prints their hosts or the error. */
#include "check.h"

enum { CHILDREN = 2 };

static void spawn(const char *program, const char *key, const char *hosts)
{
    MPI_Info info;
    MPI_Comm children;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, hosts);
    int error = MPI_Comm_spawn(program, MPI_ARGV_NULL, CHILDREN, info, 0, MPI_COMM_SELF, &children,
                               MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    if (error) {
        char text[MPI_MAX_ERROR_STRING];
        CHECK_EQUAL(class_of(error), MPI_ERR_SPAWN);
        MPI_Error_string(error, text, &(int){0});
        puts(text);
        return;
    }
    char names[CHILDREN][MPI_MAX_PROCESSOR_NAME];
    CHECK_CLASS(MPI_Gather(NULL, 0, MPI_CHAR, names, sizeof names[0], MPI_CHAR, MPI_ROOT, children),
                MPI_SUCCESS);
    printf("%s %s\n", names[0], names[1]);
    MPI_Comm_disconnect(&children);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_get_parent(&parent);
    for (int i = 2; i < argc; i++)
        spawn(argv[0], argv[1], argv[i]);
    if (parent != MPI_COMM_NULL) {
        char name[MPI_MAX_PROCESSOR_NAME] = "";
        MPI_Get_processor_name(name, &(int){0});
        MPI_Gather(name, sizeof name, MPI_CHAR, NULL, 0, MPI_CHAR, 0, parent);
        MPI_Comm_disconnect(&parent);
    }
    return MPI_Finalize();
}
