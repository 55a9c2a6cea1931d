/* MPI's consistency rules, between ranks that each see the working folder through a cache of their own. On 2
 * ranks. */
#include "check.h"

#include <stdbool.h>
#include <sys/stat.h>

enum { PAGE_BYTES = 4096 };

static MPI_File open_file(MPI_Comm comm, const char *name, int mode)
{
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file);
    return file;
}

static void write_text(MPI_File file, MPI_Offset offset, const char *text)
{
    MPI_File_write_at(file, offset, text, (int)strlen(text), MPI_CHAR, MPI_STATUS_IGNORE);
}

static bool has_text(MPI_File file, MPI_Offset offset, const char *text)
{
    char found[PAGE_BYTES] = "";
    MPI_File_read_at(file, offset, found, (int)strlen(text), MPI_CHAR, MPI_STATUS_IGNORE);
    return strcmp(found, text) == 0;
}

static void sync_barrier_sync(MPI_File file)
{
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
}

/* Rank 0 makes a file that starts with the text and is a page long. */
static void create_file(const char *name, const char *text)
{
    if (world_rank == 0) {
        char page[PAGE_BYTES + 1] = "";
        memset(page, '.', PAGE_BYTES);
        MPI_File file = open_file(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY);
        write_text(file, 0, page);
        write_text(file, 0, text);
        MPI_File_close(&file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Both ranks have read its first page. */
static MPI_File open_cached(MPI_Comm comm, const char *name, int mode)
{
    create_file(name, "");
    MPI_File file = open_file(comm, name, mode);
    CHECK(has_text(file, 0, "........"));
    MPI_Barrier(MPI_COMM_WORLD);
    return file;
}

static void writes_to_one_page_are_both_kept(void)
{
    MPI_File file = open_cached(MPI_COMM_WORLD, "page", MPI_MODE_RDWR);
    write_text(file, 4L * world_rank, world_rank ? "BBBB" : "AAAA");
    sync_barrier_sync(file);
    CHECK(has_text(file, 0, "AAAABBBB."));
    MPI_File_close(&file);
}

/* Rank 0 writes them for both. */
static void a_rank_reads_its_own_collective_write(void)
{
    MPI_File file = open_cached(MPI_COMM_WORLD, "interleaved", MPI_MODE_RDWR);
    MPI_Datatype every_other;
    MPI_Type_create_resized(MPI_CHAR, 0, 2, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_set_view(file, world_rank, MPI_CHAR, every_other, "native", MPI_INFO_NULL);
    const char *text = world_rank ? "bbbb" : "aaaa";
    MPI_File_write_at_all(file, 0, text, 4, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(has_text(file, 0, text));
    MPI_File_close(&file);
    MPI_Type_free(&every_other);
}

static void a_reader_sees_another_opening_after_a_sync(void)
{
    MPI_File file = open_cached(MPI_COMM_SELF, "two-openings", world_rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR);
    if (world_rank == 0) {
        write_text(file, 0, "new");
        write_text(file, PAGE_BYTES, "end");
    }
    sync_barrier_sync(file);
    CHECK(has_text(file, 0, "new.") && has_text(file, PAGE_BYTES, "end"));
    MPI_File_close(&file);
}

static void atomic_mode_needs_no_sync(void)
{
    MPI_File file = open_cached(MPI_COMM_WORLD, "atomic", MPI_MODE_RDWR);
    MPI_File_set_atomicity(file, true);
    write_text(file, world_rank, world_rank ? "b" : "a");
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(has_text(file, 0, "ab."));
    MPI_File_close(&file);
}

static void every_rank_sees_a_new_size(void)
{
    MPI_File file = open_cached(MPI_COMM_WORLD, "sized", MPI_MODE_RDWR);
    MPI_Offset size;
    MPI_File_get_size(file, &size);
    MPI_File_set_size(file, 5);
    MPI_File_get_size(file, &size);
    CHECK_EQUAL(size, 5);
    MPI_File_preallocate(file, 10000);
    MPI_File_get_size(file, &size);
    CHECK_EQUAL(size, 10000);
    MPI_File_close(&file);
}

static void look_for_in_vain(const char *name)
{
    CHECK(access(name, F_OK) != 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_name_that_was_missing_is_found(void)
{
    look_for_in_vain("late");
    MPI_File file = open_file(MPI_COMM_WORLD, "late", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR);
    MPI_File_close(&file);

    look_for_in_vain("folder/late");
    CHECK(world_rank || mkdir("folder", 0700) == 0);
    file = open_file(MPI_COMM_WORLD, "folder/late", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_File_close(&file);

    look_for_in_vain("unwanted");
    create_file("unwanted", "");
    if (world_rank == 1)
        MPI_File_delete("unwanted", MPI_INFO_NULL);
}

static void a_replaced_file_is_not_opened(void)
{
    MPI_File file = open_cached(MPI_COMM_WORLD, "checkpoint", MPI_MODE_RDONLY);
    MPI_File_close(&file);
    CHECK(world_rank || rename("checkpoint", "checkpoint.old") == 0);
    create_file("checkpoint", "second");
    file = open_file(MPI_COMM_WORLD, "checkpoint", MPI_MODE_RDONLY);
    CHECK(has_text(file, 0, "second"));
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(writes_to_one_page_are_both_kept),
                                      CASE(a_rank_reads_its_own_collective_write),
                                      CASE(a_reader_sees_another_opening_after_a_sync),
                                      CASE(atomic_mode_needs_no_sync),
                                      CASE(every_rank_sees_a_new_size),
                                      CASE(a_name_that_was_missing_is_found),
                                      CASE(a_replaced_file_is_not_opened)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
