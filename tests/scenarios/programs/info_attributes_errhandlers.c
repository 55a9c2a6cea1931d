/* What objects carry, and what the library tells of itself: info, attributes, names and error handlers. */
#include "check.h"

#include <stdbool.h>

static bool has_value(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, flag = 0;
    MPI_Info_get_string(info, key, &length, value, &flag);
    return flag && strcmp(value, expected) == 0 && length == (int)strlen(expected) + 1;
}

static void info_keeps_its_order(void)
{
    char text[MPI_MAX_INFO_KEY];
    MPI_Info info, copy;
    int count, flag, length = 4;
    MPI_Info_create(&info);
    MPI_Info_set(info, "zebra", "first");
    MPI_Info_set(info, "gone", "");
    MPI_Info_set(info, "apple", "two words");
    MPI_Info_set(info, "zebra", "second");
    MPI_Info_delete(info, "gone");
    MPI_Info_dup(info, &copy);
    MPI_Info_free(&info);
    MPI_Info_get_nkeys(copy, &count);
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(count == 2 && strcmp(text, "apple") == 0 && has_value(copy, "zebra", "second"));
    MPI_Info_get_string(copy, "apple", &length, text, &flag);
    CHECK(flag && length == 10 && strcmp(text, "two") == 0);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Info_delete(copy, "gone"), MPI_ERR_INFO_NOKEY);
    MPI_Info_free(&copy);
}

static void hints_are_kept(void)
{
    MPI_Comm comm;
    MPI_Info info;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    CHECK(has_value(info, "mpi_assert_no_any_tag", "true") && has_value(MPI_INFO_ENV, "maxprocs", "2"));
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
}

/* Each value is a letter, and deleting it appends that to this. */
static char deleted[8];

static int note_deletion(void *value)
{
    deleted[strlen(deleted)] = *(char *)value;
    return MPI_SUCCESS;
}

static int delete_of_comm(MPI_Comm comm, int key, void *value, void *state)
{
    return comm != MPI_COMM_NULL && key && !state ? note_deletion(value) : MPI_ERR_OTHER;
}

static int delete_of_type(MPI_Datatype type, int key, void *value, void *state)
{
    return type != MPI_DATATYPE_NULL && key && !state ? note_deletion(value) : MPI_ERR_OTHER;
}

static int delete_of_window(MPI_Win window, int key, void *value, void *state)
{
    return window != MPI_WIN_NULL && key && !state ? note_deletion(value) : MPI_ERR_OTHER;
}

static void expect_deleted(const char *letters)
{
    CHECK(strcmp(deleted, letters) == 0);
    memset(deleted, 0, sizeof deleted);
}

static void attributes_of_communicators(void)
{
    MPI_Comm comm, copy;
    int copied, kept, flag;
    char *value;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_of_comm, &copied, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_of_comm, &kept, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_attr(comm, copied, "a");
    MPI_Comm_set_attr(comm, copied, "b");
    MPI_Comm_set_attr(comm, kept, "c");
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_attr(copy, kept, &value, &flag);
    CHECK(!flag);
    MPI_Comm_get_attr(copy, copied, &value, &flag);
    CHECK(flag && *value == 'b');
    MPI_Comm_delete_attr(copy, copied);
    MPI_Comm_free_keyval(&copied);
    MPI_Comm_free_keyval(&kept);
    MPI_Comm_free(&copy);
    expect_deleted("ab");
    MPI_Comm_free(&comm);
    expect_deleted("cb");
}

static void attributes_of_datatypes_and_windows(void)
{
    MPI_Datatype type, copy;
    MPI_Win window;
    MPI_Aint *size;
    int key, flag;
    char *value;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_of_type, &key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, key, "t");
    MPI_Type_dup(type, &copy);
    MPI_Type_delete_attr(type, key);
    MPI_Type_get_attr(copy, key, &value, &flag);
    CHECK(flag && *value == 't');
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    MPI_Type_free_keyval(&key);
    MPI_Win_allocate(24, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &value, &window);
    MPI_Win_get_attr(window, MPI_WIN_SIZE, &size, &flag);
    CHECK(flag && *size == 24);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_of_window, &key, NULL);
    MPI_Win_set_attr(window, key, "v");
    MPI_Win_delete_attr(window, key);
    MPI_Win_set_attr(window, key, "w");
    MPI_Win_free_keyval(&key);
    MPI_Win_free(&window);
    expect_deleted("ttvw");
}

static void names(void)
{
    char name[MPI_MAX_OBJECT_NAME], lengthy[2 * MPI_MAX_OBJECT_NAME] = "";
    MPI_Comm comm;
    int length;
    MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
    CHECK(strcmp(name, "MPI_COMM_WORLD") == 0 && length == 14);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_get_name(comm, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Comm_set_name(comm, memset(lengthy, 'x', sizeof lengthy - 1));
    MPI_Comm_get_name(comm, name, &length);
    CHECK(length == MPI_MAX_OBJECT_NAME - 1 && strspn(name, "x") == strlen(name));
    MPI_Comm_free(&comm);
}

static int handled;

static void handle_for_window(MPI_Win *window, int *code, ...)
{
    handled = *window == MPI_WIN_NULL ? -1 : *code;
}

static void handle_for_file(MPI_File *file, int *code, ...)
{
    handled = *file == MPI_FILE_NULL ? *code : -1;
}

static void each_kind_has_its_error_handlers(void)
{
    MPI_Errhandler handler;
    MPI_File file;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_create_errhandler(handle_for_window, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_unlock(0, window);
    CHECK_EQUAL(class_of(handled), MPI_ERR_RMA_SYNC);
    MPI_Win_call_errhandler(window, MPI_ERR_OTHER);
    CHECK_EQUAL(handled, MPI_ERR_OTHER);
    MPI_Win_free(&window);
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(handle_for_file, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_open(MPI_COMM_SELF, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_EQUAL(class_of(handled), MPI_ERR_NO_SUCH_FILE);
}

static void the_library_describes_itself(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING], bytes[8];
    int major, minor, length;
    MPI_Info info;
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK(strstr(text, "Exeunt") && length == (int)strlen(text));
    MPI_Abi_get_info(&info);
    snprintf(bytes, sizeof bytes, "%zu", sizeof(MPI_Aint));
    CHECK(has_value(info, "mpi_aint_size", bytes));
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(info_keeps_its_order),
                                      CASE(hints_are_kept),
                                      CASE(attributes_of_communicators),
                                      CASE(attributes_of_datatypes_and_windows),
                                      CASE(names),
                                      CASE(each_kind_has_its_error_handlers),
                                      CASE(the_library_describes_itself)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
