/* Sessions, attributes, the tool interface and error classes. Each case initializes MPI in its own way. */
#include "check.h"

static void sessions(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MANY");
    CHECK_CLASS(MPI_Session_init(info, MPI_ERRORS_RETURN, &(MPI_Session){0}), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
    for (int round = 0; round < 2; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        int count = 1;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        char name[MPI_MAX_PSET_NAME_LEN];
        int sets = 0, length = sizeof name;
        MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
        CHECK(sets >= 2 && strcmp(name, "mpi://SELF") == 0);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(count, 2);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
}

static int cancel_pending(MPI_Comm comm, int key, void *request, void *calls)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    MPI_Cancel(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    *(int *)calls += size == 2 && key != MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

/* Rules: FINAL-9 */
static void attributes(void)
{
    MPI_Comm comm;
    MPI_Request request;
    int key, calls = 0, value;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, cancel_pending, &key, &calls);
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Comm_set_attr(comm, key, &request);
    if (world_rank == 1)
        MPI_Barrier(MPI_COMM_WORLD); /* rank 0 has freed it alone by then */
    MPI_Comm_free(&comm);
    CHECK(calls == 1 && request == MPI_REQUEST_NULL);
    if (world_rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

static void tools(void)
{
    MPI_T_cvar_handle handle;
    char text[16];
    int index, count;
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
    CHECK_EQUAL(MPI_T_cvar_get_index("EXEUNT_FAILURE_TIMEOUT", &index), MPI_SUCCESS);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, text);
    CHECK(strcmp(text, "5s") == 0 && count == 3);
    CHECK_EQUAL(MPI_T_cvar_write(handle, "1s"), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_handle_free(&handle);
    MPI_T_cvar_get_num(&count);
    for (int i = 0; i < count; i++) {
        char name[64];
        int length = sizeof name, described = 0;
        MPI_T_cvar_get_info(i, name, &length, NULL, NULL, NULL, NULL, &described, NULL, NULL);
        CHECK(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS && index == i && described > 1);
    }
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(count, NULL, &handle, &index), MPI_T_ERR_INVALID_INDEX);
    MPI_T_finalize();
}

static int handled;

static void remember(MPI_Comm *comm, int *code, ...)
{
    handled = *comm == MPI_COMM_WORLD ? *code : -1;
    if (*code == MPI_ERR_TAG)
        *code = MPI_SUCCESS;
}

static void errors(void)
{
    MPI_Errhandler handler;
    char text[MPI_MAX_ERROR_STRING];
    int error_class, code, length;
    MPI_Init(NULL, NULL);
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "our own");
    MPI_Comm_create_errhandler(remember, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
    MPI_Error_string(handled, text, &length);
    CHECK(error_class > MPIX_ERR_REVOKED && class_of(handled) == error_class && strcmp(text, "our own") == 0);
    CHECK(MPI_Bcast(&code, 1, MPI_INT, 5, MPI_COMM_WORLD) == MPI_ERR_ROOT && handled == MPI_ERR_ROOT);
    CHECK(MPI_Send(NULL, 0, MPI_INT, 0, -7, MPI_COMM_WORLD) == MPI_SUCCESS && handled == MPI_ERR_TAG);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(sessions), CASE(attributes), CASE(tools), CASE(errors)};
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return CHECK_FAILED_STATUS;
}
