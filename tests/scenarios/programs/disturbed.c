/* Shows what injected faults do to messages and to files. The tests judge what it prints. */
#include "check.h"

#include <mpix_fault.h>

enum { MESSAGE_COUNT = 4 };

static size_t message_bytes(void)
{
    return strtoul(variable_or("BYTES", "8"), NULL, 10);
}

static void print_set_bits(int message, const unsigned char *bytes, size_t count)
{
    for (size_t bit = 0; bit < 8 * count; bit++)
        if (bytes[bit / 8] >> bit % 8 & 1)
            printf("%d message %d bit %zu\n", world_rank, message, bit);
}

/* Rank 0 sends zeros to rank 1, after calls in which the library sends data of its own. */
static void zeros(void)
{
    MPI_Comm comm;
    int rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, world_rank, &comm);
    MPI_Comm_rank(comm, &rank);
    CHECK_EQUAL(rank, world_rank);
    unsigned char *bytes = calloc(message_bytes(), 1);
    for (int message = 1; message <= MESSAGE_COUNT; message++) {
        if (rank == 0)
            MPI_Send(bytes, (int)message_bytes(), MPI_BYTE, 1, 0, comm);
        else
            MPI_Recv(bytes, (int)message_bytes(), MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        print_set_bits(message, bytes, message_bytes());
    }
    free(bytes);
    MPI_Comm_free(&comm);
}

static void sum_of_zeros(void)
{
    int sum = 0;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d sum %d\n", world_rank, sum);
}

/* Rank 0 passes the point, sends numbered messages to the last rank, and stays out of MPI until they have
 * arrived. */
static void latency(void)
{
    int count = (int)(message_bytes() / sizeof(double)), last = world_size - 1;
    double *numbers = calloc((size_t)count + 1, sizeof *numbers);
    MPI_Barrier(MPI_COMM_WORLD);
    numbers[0] = MPI_Wtime();
    MPIX_Fault_point("send");
    for (int message = 0; message < MESSAGE_COUNT; message++) {
        for (int i = 1; i <= count && world_rank == 0; i++)
            numbers[i] = i + message;
        if (world_rank == 0)
            MPI_Send(numbers, count + 1, MPI_DOUBLE, last, 0, MPI_COMM_WORLD);
        else if (world_rank == last)
            MPI_Recv(numbers, count + 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= count && world_rank == last; i++)
            CHECK(numbers[i] == i + message);
        if (world_rank == last && message == 0)
            printf("%f\n", MPI_Wtime() - numbers[0]);
    }
    if (world_rank == last)
        fclose(fopen("arrived", "w"));
    while (access("arrived", F_OK) != 0)
        usleep(1000);
    free(numbers);
}

/* Rank 0 sends to rank 2, and then to rank 1, which passes that on. */
static void detour(void)
{
    MPI_Status status;
    int has_direct_message = 0;
    if (world_rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (world_rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &has_direct_message, MPI_STATUS_IGNORE);
        printf("first from %d, another %d\n", status.MPI_SOURCE, has_direct_message);
    }
}

static int report(const char *call, int error)
{
    int class = class_of(error);
    if (error)
        printf("%d %s %s\n", world_rank, call,
               class == MPI_ERR_NO_SPACE ? "full"
               : class == MPI_ERR_IO     ? "io"
                                         : "other");
    return error;
}

static void file_calls(void)
{
    MPI_File file;
    MPI_Offset size;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR, value = world_rank;
    MPI_Offset offset = world_rank * (MPI_Offset)sizeof value;
    if (report("open", MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file)))
        return;
    report("resize", MPI_File_set_size(file, 64));
    report("write", MPI_File_write_at(file, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    report("write_all", MPI_File_write_at_all(file, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    report("sync", MPI_File_sync(file));
    report("read", MPI_File_read_at(file, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    report("size", MPI_File_get_size(file, &size));
    if (report("close", MPI_File_close(&file)))
        CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
    if (world_rank == 0)
        report("delete", MPI_File_delete("data", MPI_INFO_NULL));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(zeros), CASE(sum_of_zeros), CASE(latency), CASE(detour),
                                             CASE(file_calls)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
