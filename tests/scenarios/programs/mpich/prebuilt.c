/* Stands for a binary that was built with MPICH. It declares what it needs of that ABI by itself, so that it
 * checks the translation's table of values and does not share it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(99)))

enum { WORLD = 0x44000000, SELF = 0x44000001, COMM_NULL = 0x04000000, REQUEST_NULL = 0x2c000000 };
enum {
    INT = 0x4c000405,
    BYTE = 0x4c00010d,
    SUM = 0x58000003,
    ERRORS_RETURN = 0x54000001,
    INFO_NULL = 0x1c000000
};
enum { PROC_NULL = -1, ANY_SOURCE = -2, ANY_TAG = -1, BSEND_OVERHEAD = 96, MAX_PORT_NAME = 256 };
enum { ERR_TAG = 4, ERR_RANK = 6, ERR_TRUNCATE = 14, ERR_UNSUPPORTED_OPERATION = 44, ERR_PROC_FAILED = 101 };
enum { ERR_LASTCODE = 0x3fffffff, HOST = 0x64400003, LASTUSEDCODE = 0x6440000b };
enum { ORDER_C = 56, DISTRIBUTE_CYCLIC = 122, DFLT_DARG = -49767 };
#define IN_PLACE ((void *)-1)
#define STATUS_IGNORE ((struct status *)1)

struct status {
    int hidden[2];
    int source, tag, error;
};

extern int *const MPI_UNWEIGHTED;
/* Without prototypes, since every argument is an int or a pointer. */
int MPI_Init(), MPI_Finalize(), MPI_Comm_rank(), MPI_Comm_size(), MPI_Comm_set_errhandler(), MPI_Allreduce(),
    MPI_Isend(), MPI_Recv(), MPI_Wait(), MPI_Get_count(), MPI_Send(), MPI_Bsend(), MPI_Buffer_attach(),
    MPI_Buffer_detach(), MPI_Comm_get_attr(), MPI_Comm_set_attr(), MPI_Comm_create_keyval(), MPI_Comm_dup(),
    MPI_Comm_free(), MPIR_Dup_fn(), MPI_Add_error_class(), MPI_Open_port(), MPI_Close_port(),
    MPI_Type_create_darray(), MPI_Type_size(), MPI_Type_get_contents(), MPI_Dist_graph_create_adjacent(),
    MPI_Dist_graph_neighbors(), MPI_Barrier(), MPIX_Comm_revoke(), MPIX_Comm_shrink(), MPIX_Comm_ishrink(),
    MPIX_Isend_enqueue(), MPI_Abi_get_version(), MPI_Get_address();

static int rank, size;

static void check_messages(void)
{
    int sent[3] = {1, 2, 3}, received[3], request, count;
    struct status status = {.error = 77};
    MPI_Isend(sent, 2, INT, 0, 5, SELF, &request);
    MPI_Recv(received, 3, INT, ANY_SOURCE, ANY_TAG, SELF, &status);
    MPI_Wait(&request, STATUS_IGNORE);
    MPI_Get_count(&status, INT, &count);
    CHECK(request == REQUEST_NULL && count == 2 && status.source == 0 && status.tag == 5 &&
          status.error == 77);
    MPI_Recv(received, 3, INT, PROC_NULL, 0, SELF, &status);
    CHECK(status.source == PROC_NULL && status.tag == ANY_TAG);
    /* These are MPI_PROC_NULL and MPI_ANY_TAG in the standard ABI, and mistakes in this one. */
    CHECK(MPI_Send(sent, 1, INT, -3, 0, SELF) == ERR_RANK);
    CHECK(MPI_Recv(received, 1, INT, PROC_NULL, -2, SELF, STATUS_IGNORE) == ERR_TAG);
    MPI_Isend(sent, 3, INT, 0, 5, SELF, &request);
    CHECK(MPI_Recv(received, 1, INT, 0, 5, SELF, STATUS_IGNORE) == ERR_TRUNCATE);
    MPI_Wait(&request, STATUS_IGNORE);
}

static void check_buffered_send(void)
{
    static char data[1000], buffer[sizeof data + BSEND_OVERHEAD];
    void *address;
    int bytes;
    MPI_Buffer_attach(buffer, (int)sizeof buffer);
    CHECK(MPI_Bsend(data, (int)sizeof data, BYTE, 0, 0, SELF) == 0);
    MPI_Recv(data, (int)sizeof data, BYTE, 0, 0, SELF, STATUS_IGNORE);
    MPI_Buffer_detach(&address, &bytes);
}

static void check_attributes(void)
{
    int *value, found, key, copy, added;
    MPI_Comm_get_attr(WORLD, HOST, &value, &found);
    CHECK(found && *value == PROC_NULL);
    MPI_Comm_get_attr(WORLD, LASTUSEDCODE, &value, &found);
    CHECK(*value == ERR_LASTCODE);
    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(WORLD, LASTUSEDCODE, &value, &found);
    CHECK(added > ERR_LASTCODE && *value == added);
    MPI_Comm_create_keyval(MPIR_Dup_fn, NULL, &key, NULL);
    MPI_Comm_set_attr(SELF, key, &key);
    MPI_Comm_dup(SELF, &copy);
    MPI_Comm_get_attr(copy, key, &value, &found);
    MPI_Comm_free(&copy);
    CHECK(found && value == &key && copy == COMM_NULL);
}

/* 19 is MPI_DISTRIBUTE_DFLT_DARG in the standard ABI. */
static void check_distributed_array(int argument, int expected_elements)
{
    int type, bytes, integers[8], old;
    MPI_Type_create_darray(2, 0, 1, (int[]){30}, (int[]){DISTRIBUTE_CYCLIC}, &argument, (int[]){2}, ORDER_C,
                           BYTE, &type);
    MPI_Type_size(type, &bytes);
    CHECK(bytes == expected_elements);
    MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old);
    CHECK(integers[4] == DISTRIBUTE_CYCLIC && integers[5] == argument && integers[7] == ORDER_C &&
          old == BYTE);
}

static void check_other_values(void)
{
    struct {
        char name[MAX_PORT_NAME], guard;
    } port = {.guard = 'x'};
    CHECK(MPI_Open_port(INFO_NULL, port.name) == 0 && port.guard == 'x' && MPI_Close_port(port.name) == 0);
    int graph, sources[2] = {9, 9}, destination = 9;
    MPI_Dist_graph_create_adjacent(SELF, 1, (int[]){PROC_NULL}, MPI_UNWEIGHTED, 1, (int[]){0}, MPI_UNWEIGHTED,
                                   INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors(graph, 2, sources, MPI_UNWEIGHTED, 1, &destination, MPI_UNWEIGHTED);
    CHECK(sources[0] == PROC_NULL && sources[1] == 9 && destination == 0);
    int shrunk = 0, request, members = 0, major, minor;
    MPIX_Comm_ishrink(WORLD, &shrunk, &request);
    MPI_Wait(&request, STATUS_IGNORE);
    CHECK(MPI_Comm_size(shrunk, &members) == 0 && members == size);
    CHECK(MPIX_Isend_enqueue() == ERR_UNSUPPORTED_OPERATION);
    CHECK(MPI_Abi_get_version(&major, &minor) == 0 && major == -1);
    long address = 0;
    CHECK(MPI_Get_address(IN_PLACE, &address) == 0 && address == (long)IN_PLACE);
}

/* A rank is killed in the barrier. */
static int recover(void)
{
    int comm;
    int code = MPI_Barrier(WORLD);
    CHECK(code == ERR_PROC_FAILED);
    MPIX_Comm_shrink(WORLD, &comm);
    return comm;
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (action[0]) {
        MPI_Comm_set_errhandler(WORLD, ERRORS_RETURN);
        MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    }
    if (strcmp(action, "values") == 0) {
        check_messages();
        check_buffered_send();
        check_attributes();
        check_distributed_array(19, 19);
        check_distributed_array(DFLT_DARG, 15);
        check_other_values();
    }
    if (strcmp(action, "deadlock") == 0)
        MPI_Recv(&size, 1, INT, 1 - rank, 0, WORLD, STATUS_IGNORE);
    int count = 1;
    MPI_Allreduce(IN_PLACE, &count, 1, INT, SUM, strcmp(action, "recover") == 0 ? recover() : WORLD);
    printf("%d ranks\n", count);
    return MPI_Finalize();
}
