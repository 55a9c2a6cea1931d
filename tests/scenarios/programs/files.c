/* MPI-IO, on 3 ranks. */
#include "check.h"

enum { WORDS = 1 << 16 };
#define TEMPORARY (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

static MPI_File open_data(int mode)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Each rank sees one word of every four, and nobody the last. */
static void interleave(MPI_File file)
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 4 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);
    MPI_Type_free(&spaced);
}

static void interleaved(void)
{
    enum { COUNT = 5 * WORDS };
    static int words[4 * COUNT];
    MPI_Status status;
    int count = 0;
    MPI_File file = open_data(TEMPORARY);
    interleave(file);
    for (int i = 0; i < COUNT; i++)
        words[i] = 4 * i + world_rank;
    MPI_File_write_all(file, words, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 5, words, COUNT, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == COUNT - 5 && words[0] == 20 + world_rank);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read(file, words, 4 * COUNT - 1, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4 * COUNT - 1; i++)
        CHECK_EQUAL(words[i], i % 4 == 3 ? 0 : i);
    MPI_File_close(&file);
}

static void pointers(void)
{
    char text[8] = "";
    MPI_Offset position = 0;
    MPI_File file = open_data(TEMPORARY);
    MPI_File_set_atomicity(file, 1);
    MPI_File_write_ordered(file, &"abbccc"[world_rank * (world_rank + 1) / 2], world_rank + 1, MPI_CHAR,
                           MPI_STATUS_IGNORE);
    for (int i = 0; i < 50; i++)
        MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, 156);
    MPI_File_read_all_begin(file, text, 7, MPI_CHAR);
    MPI_File_read_all_end(file, text, MPI_STATUS_IGNORE);
    MPI_File_seek(file, -1, MPI_SEEK_END);
    MPI_File_get_position(file, &position);
    CHECK(strcmp(text, "abbcccx") == 0 && position == 155);
    MPI_File_close(&file);
}

static void external32(void)
{
    unsigned char bytes[4];
    long value = 0x01020300 + world_rank, back = 0;
    MPI_File file = open_data(TEMPORARY);
    MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL);
    MPI_File_write_at_all(file, world_rank, &value, 1, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 2, &back, 1, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 4, bytes, 4, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(back == 0x01020302 && memcmp(bytes, "\1\2\3\1", 4) == 0);
    MPI_File_close(&file);
}

static void mistakes(void)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
                MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "x", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file),
                MPI_ERR_AMODE);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_File_write_all(file, "x", world_rank == 1, MPI_CHAR, MPI_STATUS_IGNORE),
                MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_read(file, &(char){0}, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    MPI_File_close(&file);
}

/* The file is left open, so that the writes are the last collectives. */
static void write_letters(const char *firsts)
{
    static char letters[WORDS * sizeof(int)];
    MPI_File file = open_data(MPI_MODE_CREATE | MPI_MODE_WRONLY);
    interleave(file);
    for (; *firsts; firsts++)
        MPI_File_write_all(file, memset(letters, *firsts + world_rank, sizeof letters), WORDS, MPI_INT,
                           MPI_STATUS_IGNORE);
}

static void once(void)
{
    write_letters("a");
}

static void twice(void)
{
    write_letters("aA");
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(interleaved), CASE(pointers), CASE(external32),
                                      CASE(mistakes),    CASE(once),     CASE(twice)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
