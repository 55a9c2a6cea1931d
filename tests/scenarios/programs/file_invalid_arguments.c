/* One rank gives a collective call on a file an invalid argument. The others must not be left waiting. */
#include "check.h"

#include <stdbool.h>

enum { FAULTY_RANK = 1 };

static MPI_File open_data(void)
{
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file), 0);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), 0);
    return file;
}

/* The faulty rank passes `count` and `datatype`, and the others one int. */
static void access_with(int count, MPI_Datatype datatype, int error)
{
    if (world_rank != FAULTY_RANK) {
        count = 1;
        datatype = MPI_INT;
        error = MPI_SUCCESS;
    }
    MPI_File file = open_data();
    int value = 100 + world_rank;
    int found = -1;
    MPI_Offset position;
    CHECK_CLASS(MPI_File_write_ordered(file, &value, count, datatype, MPI_STATUS_IGNORE), error);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, world_size - 1);
    CHECK_CLASS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), 0);
    CHECK_CLASS(MPI_File_read_ordered(file, &found, count, datatype, MPI_STATUS_IGNORE), error);
    CHECK_EQUAL(found, error ? -1 : value);

    MPI_Offset offset = world_size + world_rank;
    found = -1;
    CHECK_CLASS(MPI_File_write_at_all(file, offset, &value, count, datatype, MPI_STATUS_IGNORE), error);
    CHECK_CLASS(MPI_File_read_at_all(file, offset, &found, count, datatype, MPI_STATUS_IGNORE), error);
    CHECK_EQUAL(found, error ? -1 : value);
    CHECK_CLASS(MPI_File_write_all_begin(file, &value, count, datatype), error);
    if (!error)
        CHECK_CLASS(MPI_File_write_all_end(file, &value, MPI_STATUS_IGNORE), 0);
    CHECK_CLASS(MPI_File_close(&file), 0);
}

static void part_of_an_etype(void)
{
    access_with(1, MPI_CHAR, MPI_ERR_TYPE);
}

static void negative_count(void)
{
    access_with(-1, MPI_INT, MPI_ERR_COUNT);
}

static void null_datatype(void)
{
    access_with(1, MPI_DATATYPE_NULL, MPI_ERR_TYPE);
    MPI_File file = open_data();
    MPI_Datatype etype = world_rank == FAULTY_RANK ? MPI_DATATYPE_NULL : MPI_INT;
    CHECK_CLASS(MPI_File_set_view(file, 0, etype, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_close(&file), 0);
}

static void negative_offset_and_size(void)
{
    MPI_File file = open_data();
    bool is_faulty = world_rank == FAULTY_RANK;
    CHECK_CLASS(
        MPI_File_write_at_all(file, is_faulty ? -1 : world_rank, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE),
        is_faulty ? MPI_ERR_ARG : 0);
    CHECK_CLASS(MPI_File_set_size(file, is_faulty ? -1 : 0), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_close(&file), 0);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(part_of_an_etype), CASE(negative_count), CASE(null_datatype),
                                      CASE(negative_offset_and_size)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
