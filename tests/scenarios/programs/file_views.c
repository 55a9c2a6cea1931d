/* Where a view puts data in the file. A long has 8 bytes in memory and 4 in external32. */
#include "check.h"

static MPI_File open_data(void)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_SELF, "data",
                              MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                              &file),
                MPI_SUCCESS);
    return file;
}

/* The filetype has two longs. Checks where they lie, by asking and by writing, for two copies of it. */
#define CHECK_PLACES(type, first, second, extent) check_places(type, first, second, extent, __LINE__)
static void check_places(MPI_Datatype type, MPI_Offset first, MPI_Offset second, MPI_Aint extent, int line)
{
    const MPI_Offset places[] = {first, second, extent + first, extent + second};
    unsigned char bytes[256] = {0}, expected[256] = {0};
    MPI_Aint found_extent;
    MPI_File file = open_data();
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_LONG, type, "external32", MPI_INFO_NULL);
    MPI_File_get_type_extent(file, type, &found_extent);
    check_equal(found_extent, extent, __FILE__, line, "the extent");
    MPI_Type_free(&type);
    for (int i = 0; i < 4; i++) {
        MPI_Offset place;
        MPI_File_get_byte_offset(file, i, &place);
        check_equal(place, places[i], __FILE__, line, "a place");
        expected[places[i] + 3] = (unsigned char)(i + 1);
    }
    MPI_File_write_all(file, (long[]){1, 2, 3, 4}, 4, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read(file, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    check_equal(memcmp(bytes, expected, sizeof bytes), 0, __FILE__, line, "the file");
    MPI_File_close(&file);
}

static void distances_in_elements_shrink(void)
{
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_LONG, &type);
    CHECK_PLACES(type, 0, 4, 8);
    MPI_Type_vector(2, 1, 3, MPI_LONG, &type);
    CHECK_PLACES(type, 0, 12, 16);
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 4}, MPI_LONG, &type);
    CHECK_PLACES(type, 4, 16, 16);
    MPI_Type_create_indexed_block_c(2, 1, (MPI_Count[]){0, 2}, MPI_LONG, &type);
    CHECK_PLACES(type, 0, 8, 12);
    MPI_Type_create_subarray(2, (int[]){2, 3}, (int[]){2, 1}, (int[]){0, 1}, MPI_ORDER_C, MPI_LONG, &type);
    CHECK_PLACES(type, 4, 16, 24);
    MPI_Type_create_subarray_c(1, (MPI_Count[]){5}, (MPI_Count[]){2}, (MPI_Count[]){2}, MPI_ORDER_C, MPI_LONG,
                               &type);
    CHECK_PLACES(type, 8, 12, 20);
    MPI_Type_create_darray(3, 1, 1, (int[]){6}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){1}, (int[]){3},
                           MPI_ORDER_C, MPI_LONG, &type);
    CHECK_PLACES(type, 4, 16, 24);
}

static void distances_in_bytes_stay(void)
{
    MPI_Datatype type, inner, padded;
    MPI_Type_create_hvector(2, 1, 16, MPI_LONG, &type);
    CHECK_PLACES(type, 0, 16, 20);
    MPI_Type_create_hvector_c(2, 1, 8, MPI_LONG, &type); /* which has no holes in memory */
    CHECK_PLACES(type, 0, 8, 12);
    MPI_Type_create_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){3, 21}, MPI_LONG, &type);
    CHECK_PLACES(type, 3, 21, 22);
    MPI_Type_create_hindexed_block(1, 2, (MPI_Aint[]){10}, MPI_LONG, &inner);
    MPI_Type_dup(inner, &type);
    MPI_Type_free(&inner);
    CHECK_PLACES(type, 10, 14, 8);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 9}, (MPI_Datatype[]){MPI_LONG, MPI_LONG}, &type);
    CHECK_PLACES(type, 0, 9, 13);
    MPI_Type_create_resized(MPI_LONG, 0, 10, &padded);
    MPI_Type_vector(2, 1, 2, padded, &type);
    MPI_Type_free(&padded);
    CHECK_PLACES(type, 0, 20, 30);
}

static void offsets_do_not_wrap(void)
{
    MPI_Datatype far;
    MPI_Offset place, wraps_to_zero = (MPI_Offset)1 << 61;
    long value = 1;
    MPI_File file = open_data();
    MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "native", MPI_INFO_NULL);
    CHECK_CLASS(MPI_File_write_at(file, wraps_to_zero, &value, 1, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at_all(file, wraps_to_zero, &value, 1, MPI_LONG, MPI_STATUS_IGNORE),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_c(file, &value, wraps_to_zero + 1, MPI_LONG, MPI_STATUS_IGNORE),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_get_byte_offset(file, wraps_to_zero, &place), MPI_ERR_ARG);
    MPI_File_seek(file, 1, MPI_SEEK_SET);
    CHECK_CLASS(MPI_File_seek(file, INT64_MAX, MPI_SEEK_CUR), MPI_ERR_ARG);
    MPI_Type_create_resized(MPI_LONG, 0, (MPI_Aint)1 << 62, &far);
    MPI_Type_commit(&far);
    MPI_File_set_view(file, 0, MPI_LONG, far, "native", MPI_INFO_NULL);
    MPI_Type_free(&far);
    CHECK_CLASS(MPI_File_write_at(file, 4, &value, 1, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    MPI_File_get_size(file, &place);
    CHECK_EQUAL(place, 0);
    MPI_File_set_size(file, 1000);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &place);
    CHECK_EQUAL(place, 1);
    MPI_File_close(&file);
}

/* Each byte of the file is its offset modulo 251. The view has pieces of 5 bytes, `stride` bytes apart. */
static void check_read(MPI_File file, int size, int stride)
{
    enum { PIECE = 5, SKIPPED = 2, DISPLACEMENT = 3 };
    int room = (size / stride + 2) * PIECE, count = 0, expected = 0;
    unsigned char *bytes = calloc((size_t)room, 1);
    MPI_Datatype piece, spaced;
    MPI_Status status;
    MPI_Type_contiguous(PIECE, MPI_BYTE, &piece);
    MPI_Type_create_resized(piece, 0, stride, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_size(file, size);
    MPI_File_set_view(file, DISPLACEMENT, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
    CHECK_CLASS(MPI_File_read_at(file, SKIPPED, bytes, room, MPI_BYTE, &status), MPI_SUCCESS);
    for (int place = DISPLACEMENT + SKIPPED; place < size; place++)
        if ((place - DISPLACEMENT) % stride < PIECE)
            CHECK_EQUAL(bytes[expected++], place % 251);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, expected);
    CHECK_EQUAL(bytes[count], 0);
    MPI_Type_free(&spaced);
    MPI_Type_free(&piece);
    free(bytes);
}

static void a_read_of_pieces_stops_at_the_end_of_the_file(void)
{
    static unsigned char bytes[2500000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(i % 251);
    MPI_File file = open_data();
    MPI_File_write(file, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    check_read(file, sizeof bytes, 9);
    check_read(file, sizeof bytes, 20000);
    for (int size = 30; size >= 0; size--)
        check_read(file, size, 9);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(distances_in_elements_shrink), CASE(distances_in_bytes_stay),
                                      CASE(offsets_do_not_wrap),
                                      CASE(a_read_of_pieces_stops_at_the_end_of_the_file)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
