/* What serves other languages' bindings: the ABI's description of Fortran, addresses, and handles as
 * integers. */
#include "check.h"

#include <stdbool.h>

/* The named datatype that a key such as "mpi_real2_supported" is about, found by its name. */
static MPI_Datatype datatype_of(const char *key)
{
    size_t length = (size_t)(strrchr(key, '_') - key);
    for (int integer = MPI_Type_toint(MPI_DATATYPE_NULL) + 1; integer < 0x300; integer++) {
        char name[MPI_MAX_OBJECT_NAME];
        int name_length = 0;
        bool exists = MPI_Type_get_name(MPI_Type_fromint(integer), name, &name_length) == MPI_SUCCESS;
        if (exists && (size_t)name_length == length && strncasecmp(name, key, length) == 0)
            return MPI_Type_fromint(integer);
    }
    return MPI_DATATYPE_NULL;
}

static void expect_working_datatype(MPI_Datatype type, const char *key)
{
    const char *digits = strpbrk(key, "0123456789");
    int size = 0;
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, digits ? strtol(digits, NULL, 10) : 16);
    /* The sum of a value and 0 is that value, and so is the disjunction of false and false. */
    _Alignas(16) char in[32] = {0}, result[32] = {0};
    bool is_logical = strstr(key, "logical");
    memset(in, is_logical ? 0 : 0x3c, size);
    CHECK_EQUAL(MPI_Reduce_local(in, result, 1, type, is_logical ? MPI_LOR : MPI_SUM), MPI_SUCCESS);
    CHECK(memcmp(in, result, sizeof in) == 0);
}

static void the_description_of_fortran_agrees_with_the_datatypes(void)
{
    enum { KEYS_OF_THE_STANDARD = 23 };
    MPI_Info info;
    int count = 0;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Abi_get_fortran_info(&info);
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQUAL(count, KEYS_OF_THE_STANDARD);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY], value[8];
        int found, size = 0;
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get(info, key, sizeof value - 1, value, &found);
        MPI_Datatype type = datatype_of(key);
        if (strstr(key, "_size")) {
            MPI_Type_size(type, &size);
            CHECK_EQUAL(strtol(value, NULL, 10), size);
        } else {
            CHECK(strcmp(value, type == MPI_DATATYPE_NULL ? "false" : "true") == 0);
            if (type != MPI_DATATYPE_NULL)
                expect_working_datatype(type, key);
        }
    }
    MPI_Info_free(&info);

    int32_t yes = -1, no = -1;
    int is_set = false;
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(is_set && yes == 1 && no == 0);
    CHECK_CLASS(MPI_Abi_get_fortran_booleans(3, &yes, &no, &is_set), MPI_ERR_ARG);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static void addresses_can_be_computed(void)
{
    double array[4] = {0};
    MPI_Aint first, last;
    MPI_Get_address(&array[0], &first);
    MPI_Get_address(&array[3], &last);
    CHECK_EQUAL(MPI_Aint_diff(last, first), 3 * sizeof(double));
    CHECK_EQUAL(MPI_Aint_add(last, -3 * (MPI_Aint)sizeof(double)), first);
    MPI_Get_address(MPI_BOTTOM, &first);
    CHECK_EQUAL(first, 0);
    CHECK_EQUAL(MPI_Pcontrol(2, "for a profiler"), MPI_SUCCESS);
}

/* The integer of a predefined handle is its value, and that of any other lies above them all. */
#define CHECK_CONVERSION(kind, handle, null)                               \
    (CHECK(MPI_##kind##_fromint(MPI_##kind##_toint(handle)) == (handle) && \
           MPI_##kind##_toint(handle) >= 4096),                            \
     CHECK(MPI_##kind##_toint(null) == (intptr_t)(null) &&                 \
           MPI_##kind##_fromint((int)(intptr_t)(null)) == (null)))

static void never_reduce(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(!in && !inout && !count && !type);
}

static void never_handle(MPI_Comm *comm, int *code, ...)
{
    CHECK(!comm && !code);
}

static void every_handle_has_an_integer(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_File file;
    MPI_Group group;
    MPI_Info info;
    MPI_Message message;
    MPI_Op op;
    MPI_Request request;
    MPI_Session session;
    MPI_Datatype type;
    MPI_Win window;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(never_handle, &handler);
    MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    MPI_Comm_group(comm, &group);
    MPI_Info_create(&info);
    MPI_Issend(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Op_create(never_reduce, 1, &op);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);

    CHECK_CONVERSION(Comm, comm, MPI_COMM_NULL);
    CHECK_CONVERSION(Errhandler, handler, MPI_ERRHANDLER_NULL);
    CHECK_CONVERSION(File, file, MPI_FILE_NULL);
    CHECK_CONVERSION(Group, group, MPI_GROUP_NULL);
    CHECK_CONVERSION(Info, info, MPI_INFO_NULL);
    CHECK_CONVERSION(Message, message, MPI_MESSAGE_NULL);
    CHECK_CONVERSION(Op, op, MPI_OP_NULL);
    CHECK_CONVERSION(Request, request, MPI_REQUEST_NULL);
    CHECK_CONVERSION(Session, session, MPI_SESSION_NULL);
    CHECK_CONVERSION(Type, type, MPI_DATATYPE_NULL);
    CHECK_CONVERSION(Win, window, MPI_WIN_NULL);

    int stale = MPI_Info_toint(info);
    MPI_Info_free(&info);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    const int invalid[] = {stale, -1, INT32_MAX};
    for (int i = 0; i < 3; i++)
        CHECK_CLASS(MPI_Info_set(MPI_Info_fromint(invalid[i]), "key", "value"), MPI_ERR_INFO);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);

    MPI_Win_free(&window);
    MPI_Type_free(&type);
    MPI_Session_finalize(&session);
    MPI_Op_free(&op);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Group_free(&group);
    MPI_File_close(&file);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(the_description_of_fortran_agrees_with_the_datatypes),
                                      CASE(addresses_can_be_computed), CASE(every_handle_has_an_integer)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
