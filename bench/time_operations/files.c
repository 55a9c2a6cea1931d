/* Reads and writes of BYTES by each rank. Each has a contiguous part of the file, unless an option makes the
 * ranks' pieces alternate: `blocks` of 256 bytes, or single `doubles`. */
#include "operation.h"

enum { BLOCK_BYTES = 256 };

static MPI_File file;
static MPI_Offset offset;

static void open_only(void)
{
    if (MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                      &file))
        MPI_Abort(comm, 1);
}

static void write_all(void)
{
    MPI_File_write_at_all(file, offset, sent, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void open_file(void)
{
    int piece = has_option("blocks") ? BLOCK_BYTES : has_option("doubles") ? (int)sizeof(double) : 0;
    open_only();
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    offset = piece ? 0 : (MPI_Offset)rank * bytes;
    if (piece) {
        MPI_Datatype spaced;
        MPI_Type_vector(bytes / piece, piece, piece * size, MPI_BYTE, &spaced);
        MPI_Type_commit(&spaced);
        MPI_File_set_view(file, (MPI_Offset)rank * piece, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
        MPI_Type_free(&spaced);
    }
    write_all();
}

static void close_file(void)
{
    MPI_File_close(&file);
}

static void open_and_close(void)
{
    open_only();
    close_file();
}

static void write_at(void)
{
    MPI_File_write_at(file, offset, sent, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void read_at(void)
{
    MPI_File_read_at(file, offset, received, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void read_all(void)
{
    MPI_File_read_at_all(file, offset, received, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void iwrite_at(void)
{
    MPI_Request request;
    MPI_File_iwrite_at(file, offset, sent, bytes, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void iwrite_all(void)
{
    MPI_Request request;
    MPI_File_iwrite_at_all(file, offset, sent, bytes, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void write_shared(void)
{
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_write_shared(file, sent, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void write_ordered(void)
{
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_write_ordered(file, sent, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

const struct operation file_operations[] = {
    {"write_at", write_at, 1, open_file, close_file},
    {"read_at", read_at, 1, open_file, close_file},
    {"write_all", write_all, 1, open_file, close_file},
    {"read_all", read_all, 1, open_file, close_file},
    {"iwrite_at", iwrite_at, 1, open_file, close_file},
    {"iwrite_all", iwrite_all, 1, open_file, close_file},
    {"write_shared", write_shared, 1, open_file, close_file},
    {"write_ordered", write_ordered, 1, open_file, close_file},
    {"file_open", open_and_close, 1, NULL, NULL},
    {0},
};
