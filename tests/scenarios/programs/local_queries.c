/* What a process can ask about itself, its sessions and its handlers; memory; and MPI-1's attributes. On 2
 * ranks. */
#include "check.h"

#include <pthread.h>
#include <stdbool.h>

static bool has_value(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int found = false, length = -1;
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    MPI_Info_get_valuelen(info, key, &length, &found);
    return found && strcmp(value, expected) == 0 && length == (int)strlen(expected);
}

static void *ask_if_main(void *flag)
{
    MPI_Is_thread_main(flag);
    return NULL;
}

static void a_process_knows_itself(void)
{
    int flag = false, level = -1, length = -1;
    MPI_Initialized(&flag);
    MPI_Query_thread(&level);
    CHECK(flag && level == MPI_THREAD_SERIALIZED);
    pthread_t thread;
    pthread_create(&thread, NULL, ask_if_main, &flag);
    pthread_join(thread, NULL);
    CHECK(!flag);
    ask_if_main(&flag);
    CHECK(flag);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);

    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0 && length == (int)strlen(name) && has_value(MPI_INFO_ENV, "host", name));

    MPI_Info info;
    MPI_Get_hw_resource_info(&info);
    CHECK(has_value(info, "hwloc://Machine", "true"));
    MPI_Info_free(&info);
    MPI_Info_create_env(3, (char *[]){"solver", "-n", "7", NULL}, &info);
    CHECK(has_value(info, "command", "solver") && has_value(info, "argv", "-n 7"));
    MPI_Info_get(info, "command", 3, name, &flag);
    CHECK(strcmp(name, "sol") == 0);
    MPI_Info_free(&info);
}

static void memory_is_aligned_as_asked(void)
{
    enum { BYTES = 100000, ALIGNMENT = 65536 };
    char *plain = NULL, *aligned = NULL;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &plain);
    MPI_Alloc_mem(BYTES, info, &aligned);
    CHECK(plain && aligned && (uintptr_t)plain % _Alignof(max_align_t) == 0 &&
          (uintptr_t)aligned % ALIGNMENT == 0);
    memset(plain, 'x', BYTES);
    MPI_Sendrecv(plain, BYTES, MPI_CHAR, 0, 0, aligned, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    CHECK(memcmp(plain, aligned, BYTES) == 0);
    MPI_Free_mem(plain);
    MPI_Free_mem(aligned);
    MPI_Info_free(&info);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &plain), MPI_ERR_SIZE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static int handled;

static void note_error(MPI_Session *session, int *code, ...)
{
    CHECK(*session != MPI_SESSION_NULL);
    handled = *code;
}

static void a_session_has_hints_and_a_handler(void)
{
    MPI_Session session;
    MPI_Errhandler given, found;
    MPI_Info info;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_get_info(session, &info);
    CHECK(has_value(info, "thread_level", "MPI_THREAD_MULTIPLE"));
    MPI_Info_free(&info);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    CHECK(has_value(info, "mpi_size", "2"));
    MPI_Info_free(&info);

    MPI_Session_create_errhandler(note_error, &given);
    MPI_Session_set_errhandler(session, given);
    MPI_Session_get_errhandler(session, &found);
    CHECK(found == given);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&given);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    CHECK_EQUAL(handled, MPI_ERR_OTHER);
    CHECK_CLASS(MPI_Session_get_pset_info(session, "mpi://ABSENT", &info), MPI_ERR_ARG);
    CHECK_CLASS(handled, MPI_ERR_ARG);
    MPI_Session_finalize(&session);
}

static void errors_are_removed_from_the_inside_out(void)
{
    MPI_Errhandler handler;
    int error_class, code, ignored;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_get_errhandler(MPI_COMM_SELF, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "ours");
    CHECK_CLASS(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Remove_error_class(error_class), MPI_SUCCESS);
    CHECK_CLASS(MPI_Error_class(code, &ignored), MPI_ERR_ARG);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static int count_deletion(MPI_Comm comm, int key, void *value, void *deletions)
{
    CHECK(comm != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID && value == &handled);
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

static void the_deprecated_attribute_functions_work(void)
{
    MPI_Comm copy;
    void *value = NULL;
    int key, deletions = 0, found = false;
    MPI_Keyval_create(MPI_DUP_FN, count_deletion, &key, &deletions);
    MPI_Attr_put(MPI_COMM_SELF, key, &handled);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Attr_delete(MPI_COMM_SELF, key);
    MPI_Attr_get(MPI_COMM_SELF, key, &value, &found);
    CHECK(!found && deletions == 1);
    MPI_Attr_get(copy, key, &value, &found);
    CHECK(found && value == &handled);
    MPI_Keyval_free(&key);
    MPI_Comm_free(&copy);
    CHECK(key == MPI_KEYVAL_INVALID && deletions == 2);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(a_process_knows_itself), CASE(memory_is_aligned_as_asked),
                                      CASE(a_session_has_hints_and_a_handler),
                                      CASE(errors_are_removed_from_the_inside_out),
                                      CASE(the_deprecated_attribute_functions_work)};
    return RUN_CASES(argc, argv, MPI_THREAD_SERIALIZED, cases);
}
