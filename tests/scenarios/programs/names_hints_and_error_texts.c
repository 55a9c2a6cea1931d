/* What MPI says about its objects and its errors: names, hints, bounds and explanations. Two ranks. */
#include "check.h"

static char **arguments;
static int argument_count;

static void check_hint(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int capacity = sizeof value, found = 0;
    MPI_Info_get_string(info, key, &capacity, value, &found);
    CHECK_EQUAL(found, expected != NULL);
    CHECK(!found || strcmp(value, expected) == 0);
}

/* The buffer starts full, so that a name which is not written, or not terminated, shows. */
#define CHECK_NAME(get_name, object, expected)                \
    do {                                                      \
        char name[MPI_MAX_OBJECT_NAME];                       \
        int length = -1;                                      \
        memset(name, '?', sizeof name);                       \
        get_name(object, name, &length);                      \
        CHECK_EQUAL(length, sizeof(expected) - 1);            \
        CHECK(memcmp(name, expected, sizeof(expected)) == 0); \
    } while (0)

static void objects_give_their_names(void)
{
    MPI_Datatype datatype;
    MPI_Type_dup(MPI_INT, &datatype);
    CHECK_NAME(MPI_Type_get_name, MPI_INT, "MPI_INT");
    CHECK_NAME(MPI_Type_get_name, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
    CHECK_NAME(MPI_Type_get_name, datatype, "");
    MPI_Type_set_name(datatype, "a datatype");
    CHECK_NAME(MPI_Type_get_name, datatype, "a datatype");
    MPI_Type_free(&datatype);

    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_WORLD, "MPI_COMM_WORLD");
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_NULL, "MPI_COMM_NULL");
    CHECK_NAME(MPI_Comm_get_name, comm, "");
    MPI_Comm_set_name(comm, "a communicator");
    CHECK_NAME(MPI_Comm_get_name, comm, "a communicator");
    MPI_Comm_free(&comm);

    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    CHECK_NAME(MPI_Win_get_name, MPI_WIN_NULL, "MPI_WIN_NULL");
    CHECK_NAME(MPI_Win_get_name, window, "");
    MPI_Win_set_name(window, "a window");
    CHECK_NAME(MPI_Win_get_name, window, "a window");
    MPI_Win_free(&window);
}

static void windows_keep_the_hints_of_their_creation(void)
{
    MPI_Info given, kept;
    MPI_Info_create(&given);
    MPI_Info_set(given, "accumulate_ordering", "none");
    MPI_Info_set(given, "same_size", "true");
    MPI_Info_set(given, "unheard_of", "true");
    int memory = 0;
    void *base = NULL;
    MPI_Win windows[4];
    MPI_Win_create(&memory, sizeof memory, 1, given, MPI_COMM_WORLD, &windows[0]);
    MPI_Win_allocate(sizeof memory, 1, given, MPI_COMM_WORLD, &base, &windows[1]);
    MPI_Win_allocate_shared(sizeof memory, 1, given, MPI_COMM_SELF, &base, &windows[2]);
    MPI_Win_create_dynamic(given, MPI_COMM_WORLD, &windows[3]);
    MPI_Info_free(&given);
    for (int i = 0; i < 4; i++) {
        MPI_Win_get_info(windows[i], &kept);
        check_hint(kept, "accumulate_ordering", "none");
        check_hint(kept, "same_size", "true");
        check_hint(kept, "no_locks", "false");
        check_hint(kept, "unheard_of", NULL);
        MPI_Info_free(&kept);
        MPI_Win_free(&windows[i]);
    }
}

/* The case's name is the program's only argument. */
static void the_environment_has_the_command_line(void)
{
    MPI_Info infos[3] = {MPI_INFO_ENV};
    MPI_Info_create_env(argument_count, arguments, &infos[1]);
    MPI_Info_create_env(0, NULL, &infos[2]);
    for (int i = 0; i < 3; i++) {
        check_hint(infos[i], "command", arguments[0]);
        check_hint(infos[i], "argv", __func__);
    }
    MPI_Info_free(&infos[1]);
    MPI_Info_free(&infos[2]);

    MPI_Info other;
    MPI_Info_create_env(3, (char *[]){"other", "first", "second", NULL}, &other);
    check_hint(other, "command", "other");
    check_hint(other, "argv", "first second");
    MPI_Info_free(&other);
}

static void true_bounds_ignore_a_resizing(void)
{
    MPI_Datatype indexed, resized;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){-12, 20}, MPI_INT32_T, &indexed);
    MPI_Type_create_resized(indexed, 8, 100, &resized);
    MPI_Aint bound = -1, extent = -1;
    MPI_Type_get_true_extent(resized, &bound, &extent);
    CHECK(bound == -12 && extent == 36);
    MPI_Type_get_extent(resized, &bound, &extent);
    CHECK(bound == 8 && extent == 100);
    MPI_Count large_bound = -1, large_extent = -1;
    MPI_Type_get_true_extent_c(resized, &large_bound, &large_extent);
    CHECK(large_bound == -12 && large_extent == 36);
    MPI_Type_get_extent_c(resized, &large_bound, &large_extent);
    CHECK(large_bound == 8 && large_extent == 100);
    MPI_Type_free(&indexed);
    MPI_Type_free(&resized);
}

/* Ends the job. Of three receives, the second is too short for its message. */
static void one_of_several_requests_fails(void)
{
    const char *call = variable_or("CALL", "");
    int numbers[3][2] = {{0}}, result = 0, indices[3];
    MPI_Request requests[3];
    for (int tag = 0; tag < 3; tag++) {
        MPI_Irecv(numbers[tag], tag == 1 ? 1 : 2, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]);
        MPI_Send((int[2]){0}, 2, MPI_INT, 0, tag, MPI_COMM_SELF);
    }
    while (requests[1] != MPI_REQUEST_NULL) {
        if (strcmp(call, "MPI_Waitall") == 0)
            MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        else if (strcmp(call, "MPI_Testall") == 0)
            MPI_Testall(3, requests, &result, MPI_STATUSES_IGNORE);
        else if (strcmp(call, "MPI_Waitsome") == 0)
            MPI_Waitsome(3, requests, &result, indices, MPI_STATUSES_IGNORE);
        else
            MPI_Testsome(3, requests, &result, indices, MPI_STATUSES_IGNORE);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(objects_give_their_names), CASE(windows_keep_the_hints_of_their_creation),
        CASE(the_environment_has_the_command_line), CASE(true_bounds_ignore_a_resizing),
        CASE(one_of_several_requests_fails)};
    arguments = argv;
    argument_count = argc;
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
