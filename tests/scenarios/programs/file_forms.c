/* Every function that reads or writes a file, and those that ask about one, on 3 ranks. */
#include "check.h"

#include <stdbool.h>

enum { BLOCK = 1000, RANKS = 3, HEADER_BYTES = 12 };
enum form {
    AT,
    AT_ALL,
    SPLIT_AT,
    STARTED_AT,
    STARTED_AT_ALL,
    OWN,
    OWN_ALL,
    SPLIT_OWN,
    STARTED_OWN,
    STARTED_OWN_ALL,
    ORDERED,
    SPLIT_ORDERED,
    SHARED,
    STARTED_SHARED,
    FORMS
};

/* The read and the write of each form differ only in their names. */
#define ACCESS(verb)                                                                                      \
    static void verb##_block(enum form form, MPI_File file, MPI_Offset at, int *data, MPI_Status *status, \
                             MPI_Request *request)                                                        \
    {                                                                                                     \
        switch (form) {                                                                                   \
        case AT:                                                                                          \
            MPI_File_##verb##_at(file, at, data, BLOCK, MPI_INT, status);                                 \
            break;                                                                                        \
        case AT_ALL:                                                                                      \
            MPI_File_##verb##_at_all(file, at, data, BLOCK, MPI_INT, status);                             \
            break;                                                                                        \
        case SPLIT_AT:                                                                                    \
            MPI_File_##verb##_at_all_begin(file, at, data, BLOCK, MPI_INT);                               \
            MPI_File_##verb##_at_all_end(file, data, status);                                             \
            break;                                                                                        \
        case STARTED_AT:                                                                                  \
            MPI_File_i##verb##_at(file, at, data, BLOCK, MPI_INT, request);                               \
            break;                                                                                        \
        case STARTED_AT_ALL:                                                                              \
            MPI_File_i##verb##_at_all(file, at, data, BLOCK, MPI_INT, request);                           \
            break;                                                                                        \
        case OWN:                                                                                         \
            MPI_File_##verb(file, data, BLOCK, MPI_INT, status);                                          \
            break;                                                                                        \
        case OWN_ALL:                                                                                     \
            MPI_File_##verb##_all(file, data, BLOCK, MPI_INT, status);                                    \
            break;                                                                                        \
        case SPLIT_OWN:                                                                                   \
            MPI_File_##verb##_all_begin(file, data, BLOCK, MPI_INT);                                      \
            MPI_File_##verb##_all_end(file, data, status);                                                \
            break;                                                                                        \
        case STARTED_OWN:                                                                                 \
            MPI_File_i##verb(file, data, BLOCK, MPI_INT, request);                                        \
            break;                                                                                        \
        case STARTED_OWN_ALL:                                                                             \
            MPI_File_i##verb##_all(file, data, BLOCK, MPI_INT, request);                                  \
            break;                                                                                        \
        case ORDERED:                                                                                     \
            MPI_File_##verb##_ordered(file, data, BLOCK, MPI_INT, status);                                \
            break;                                                                                        \
        case SPLIT_ORDERED:                                                                               \
            MPI_File_##verb##_ordered_begin(file, data, BLOCK, MPI_INT);                                  \
            MPI_File_##verb##_ordered_end(file, data, status);                                            \
            break;                                                                                        \
        case SHARED:                                                                                      \
            MPI_File_##verb##_shared(file, data, BLOCK, MPI_INT, status);                                 \
            break;                                                                                        \
        default:                                                                                          \
            MPI_File_i##verb##_shared(file, data, BLOCK, MPI_INT, request);                               \
        }                                                                                                 \
    }
ACCESS(read)
ACCESS(write)

/* Each rank moves the block with its number. At the shared pointer, they take turns. */
static void move_block(bool writes, enum form form, MPI_File file, int *data)
{
    MPI_Offset at = (MPI_Offset)world_rank * BLOCK, position;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int count = 0;
    MPI_File_seek(file, form >= OWN && form < ORDERED ? at : 0, MPI_SEEK_SET);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int turn = 0; form >= SHARED && turn < world_rank; turn++)
        MPI_Barrier(MPI_COMM_WORLD);
    (writes ? write_block : read_block)(form, file, at, data, &status, &request);
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, &status);
    for (int turn = world_rank; form >= SHARED && turn < RANKS; turn++)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK_EQUAL(count, BLOCK);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, form >= OWN && form < ORDERED ? at + BLOCK : 0);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, form >= ORDERED ? RANKS * BLOCK : 0);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
}

static MPI_File open_data(const char *representation)
{
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_view(file, HEADER_BYTES, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
    return file;
}

/* Read without MPI. */
static void expect_on_disk(const void *bytes, size_t length)
{
    char found[BLOCK * sizeof(int)];
    FILE *stream = fopen("data", "r");
    CHECK(stream && fseek(stream, HEADER_BYTES + world_rank * (long)length, SEEK_SET) == 0);
    CHECK(fread(found, length, 1, stream) == 1 && memcmp(found, bytes, length) == 0);
    fclose(stream);
}

static void every_form_moves_its_block(void)
{
    MPI_File file = open_data("native");
    for (enum form form = AT; form < FORMS; form++) {
        int data[BLOCK], back[BLOCK] = {0};
        for (int i = 0; i < BLOCK; i++)
            data[i] = ((int)form * RANKS + world_rank) * BLOCK + i;
        move_block(true, form, file, data);
        expect_on_disk(data, sizeof data);
        move_block(false, form, file, back);
        CHECK(memcmp(data, back, sizeof data) == 0);
    }
    MPI_File_close(&file);
}

static void expect_size(MPI_File file, MPI_Offset expected)
{
    MPI_Offset size;
    MPI_File_get_size(file, &size);
    CHECK_EQUAL(size, expected);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_file_describes_itself(void)
{
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_File file = open_data("external32");
    MPI_Datatype element, pattern;
    MPI_Offset offset;
    MPI_Aint extent;
    MPI_Group group;
    int mode, is_atomic, size;
    MPI_File_get_view(file, &offset, &element, &pattern, representation);
    CHECK(offset == HEADER_BYTES && element == MPI_INT && strcmp(representation, "external32") == 0);
    MPI_File_get_byte_offset(file, 5, &offset);
    MPI_File_get_type_extent(file, MPI_LONG, &extent);
    CHECK(offset == HEADER_BYTES + 20 && extent == 4);
    MPI_File_get_amode(file, &mode);
    MPI_File_get_atomicity(file, &is_atomic);
    MPI_File_get_group(file, &group);
    MPI_Group_size(group, &size);
    CHECK((mode & MPI_MODE_DELETE_ON_CLOSE) && !is_atomic && size == RANKS);
    MPI_Group_free(&group);
    MPI_File_preallocate(file, 5000);
    MPI_File_preallocate(file, 10);
    expect_size(file, 5000);
    MPI_File_set_size(file, 7);
    expect_size(file, 7);
    MPI_File_close(&file);
}

/* A representation in which an integer takes one byte. */
static int widen(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
    for (int i = 0; i < count; i++)
        ((int *)memory)[position + i] = ((unsigned char *)file)[i];
    return type == MPI_INT && !state ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int narrow(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
    for (int i = 0; i < count; i++)
        ((unsigned char *)file)[i] = (unsigned char)((int *)memory)[position + i];
    return type == MPI_INT && !state ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = 1;
    return type == MPI_INT && !state ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void a_program_has_its_own_representation(void)
{
    int data[BLOCK], back[BLOCK] = {0};
    unsigned char bytes[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        data[i] = bytes[i] = (unsigned char)(i + world_rank);
    MPI_Register_datarep("narrow", widen, narrow, one_byte, NULL);
    MPI_File file = open_data("narrow");
    move_block(true, AT_ALL, file, data);
    expect_on_disk(bytes, sizeof bytes);
    move_block(false, OWN, file, back);
    CHECK(memcmp(data, back, sizeof data) == 0);
    MPI_File_close(&file);
}

static void a_revoked_file_can_be_closed(void)
{
    MPI_File file = open_data("native");
    int is_revoked = 0;
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        MPIX_File_revoke(file);
    CHECK_CLASS(MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    while (!is_revoked)
        MPIX_File_is_revoked(file, &is_revoked);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_form_moves_its_block), CASE(a_file_describes_itself),
                                      CASE(a_program_has_its_own_representation),
                                      CASE(a_revoked_file_can_be_closed)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
