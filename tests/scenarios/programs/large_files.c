/* The large-count forms of file access, and the hints, handlers and deletion of files. On 1 rank. */
#include "check.h"

#include <stdbool.h>

enum { COUNT = 3, EXPLICIT = 40, INDIVIDUAL = 20, SHARED = 10 }; /* the three places, in elements */

static MPI_File file;
static MPI_Request request;
static MPI_Status status;
static int data[COUNT], generation;

#define DATA data, COUNT, MPI_INT

static void open_file(const char *representation)
{
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
}

static void close_and_delete_file(void)
{
    MPI_File_close(&file);
    CHECK(access("data", F_OK) == 0);
    MPI_File_delete("data", MPI_INFO_NULL);
    CHECK(access("data", F_OK) != 0);
}

static void read_without_mpi(long offset, void *bytes, size_t length)
{
    FILE *stream = fopen("data", "r");
    MPI_File_sync(file);
    CHECK(stream && fseek(stream, offset, SEEK_SET) == 0 && fread(bytes, length, 1, stream) == 1);
    fclose(stream);
}

static void prepare(bool writes)
{
    generation += writes;
    for (int i = 0; i < COUNT; i++)
        data[i] = writes ? 10 * generation + i : 0;
    MPI_File_seek(file, INDIVIDUAL, MPI_SEEK_SET);
    MPI_File_seek_shared(file, SHARED, MPI_SEEK_SET);
    request = MPI_REQUEST_NULL;
    MPI_Status_set_elements(&status, MPI_INT, 0);
}

/* The data is in memory and at that place of the file, and only the pointer of that place has moved. */
static void expect_access(int place)
{
    int count = 0, stored[COUNT];
    MPI_Offset individual, shared;
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK_EQUAL(count, COUNT);
    read_without_mpi(place * (long)sizeof(int), stored, sizeof stored);
    for (int i = 0; i < COUNT; i++)
        CHECK(data[i] == 10 * generation + i && stored[i] == data[i]);
    MPI_File_get_position(file, &individual);
    MPI_File_get_position_shared(file, &shared);
    CHECK_EQUAL(individual, INDIVIDUAL + (place == INDIVIDUAL ? COUNT : 0));
    CHECK_EQUAL(shared, SHARED + (place == SHARED ? COUNT : 0));
}

#define WRITE_AND_READ(place, write, read) \
    (prepare(true), (write), expect_access(place), prepare(false), (read), expect_access(place))
#define BOTH(place, prefix, suffix, ...) \
    WRITE_AND_READ(place, prefix##write##suffix(file, __VA_ARGS__), prefix##read##suffix(file, __VA_ARGS__))
#define SPLIT(name, ...) (name##_begin_c(file, __VA_ARGS__), name##_end(file, data, &status))

static void every_form_moves_its_data(void)
{
    open_file("native");
    BOTH(EXPLICIT, MPI_File_, _at_c, EXPLICIT, DATA, &status);
    BOTH(EXPLICIT, MPI_File_, _at_all_c, EXPLICIT, DATA, &status);
    BOTH(EXPLICIT, MPI_File_i, _at_c, EXPLICIT, DATA, &request);
    BOTH(EXPLICIT, MPI_File_i, _at_all_c, EXPLICIT, DATA, &request);
    BOTH(INDIVIDUAL, MPI_File_, _c, DATA, &status);
    BOTH(INDIVIDUAL, MPI_File_, _all_c, DATA, &status);
    BOTH(INDIVIDUAL, MPI_File_i, _c, DATA, &request);
    BOTH(INDIVIDUAL, MPI_File_i, _all_c, DATA, &request);
    BOTH(SHARED, MPI_File_, _shared_c, DATA, &status);
    BOTH(SHARED, MPI_File_, _ordered_c, DATA, &status);
    BOTH(SHARED, MPI_File_i, _shared_c, DATA, &request);
    WRITE_AND_READ(EXPLICIT, SPLIT(MPI_File_write_at_all, EXPLICIT, DATA),
                   SPLIT(MPI_File_read_at_all, EXPLICIT, DATA));
    WRITE_AND_READ(INDIVIDUAL, SPLIT(MPI_File_write_all, DATA), SPLIT(MPI_File_read_all, DATA));
    WRITE_AND_READ(SHARED, SPLIT(MPI_File_write_ordered, DATA), SPLIT(MPI_File_read_ordered, DATA));
    close_and_delete_file();
}

/* A representation in which an integer is one decimal digit. */
static int read_digits(void *memory, MPI_Datatype type, MPI_Count count, void *digits, MPI_Offset position,
                       void *state)
{
    for (MPI_Count i = 0; i < count; i++)
        ((int *)memory)[position + i] = ((char *)digits)[i] - '0';
    return type == MPI_INT && state == &file ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_digits(void *memory, MPI_Datatype type, MPI_Count count, void *digits, MPI_Offset position,
                        void *state)
{
    for (MPI_Count i = 0; i < count; i++)
        ((char *)digits)[i] = (char)('0' + ((int *)memory)[position + i]);
    return type == MPI_INT && state == &file ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int extent_of_digit(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = 1;
    return type == MPI_INT && state == &file ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void a_representation_takes_large_counts(void)
{
    char stored[COUNT];
    MPI_Count extent = 0;
    MPI_Register_datarep_c("digits", read_digits, write_digits, extent_of_digit, &file);
    open_file("digits");
    MPI_File_get_type_extent_c(file, MPI_INT, &extent);
    MPI_File_write_at_c(file, 0, (int[]){4, 0, 7}, COUNT, MPI_INT, &status);
    read_without_mpi(0, stored, COUNT);
    MPI_File_read_at_c(file, 0, DATA, &status);
    CHECK(extent == 1 && memcmp(stored, "407", COUNT) == 0 && data[0] == 4 && data[1] == 0 && data[2] == 7);
    close_and_delete_file();
}

static int handled;

static void note_error(MPI_File *failed, int *code, ...)
{
    CHECK(*failed == file);
    handled = *code;
}

static void a_file_has_hints_and_a_handler(void)
{
    char value[8];
    int found = false;
    MPI_Info info;
    open_file("native");
    MPI_Info_create(&info);
    MPI_Info_set(info, "collective_buffering", "false");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    MPI_File_get_info(file, &info);
    MPI_Info_get(info, "collective_buffering", sizeof value - 1, value, &found);
    CHECK(found && strcmp(value, "false") == 0);
    MPI_Info_free(&info);

    MPI_Errhandler handler;
    MPI_File_create_errhandler(note_error, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_call_errhandler(file, MPI_ERR_QUOTA);
    CHECK_EQUAL(handled, MPI_ERR_QUOTA);
    close_and_delete_file();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_delete("data", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_form_moves_its_data),
                                      CASE(a_representation_takes_large_counts),
                                      CASE(a_file_has_hints_and_a_handler)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
