/* MPI_T, without MPI_Init: one category of control variables, and no performance variable, event or source.
 */
#include "check.h"

enum { MAX_VARIABLES = 200, UNSET = -7 };

#define CHECK_SUCCESS(call) CHECK_EQUAL(call, MPI_SUCCESS)

static void the_category_holds_every_control_variable(void)
{
    char name[16];
    int length = sizeof name, count = UNSET, index = UNSET, controls = 0, performance = UNSET, inner = UNSET;
    CHECK(MPI_T_category_get_num(&count) == MPI_SUCCESS && count == 1);
    CHECK_SUCCESS(MPI_T_category_get_info(0, name, &length, NULL, NULL, &controls, &performance, &inner));
    CHECK(length == (int)strlen(name) + 1 && performance == 0 && inner == 0);
    CHECK(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && count == controls && count < MAX_VARIABLES);
    CHECK(MPI_T_category_get_index(name, &index) == MPI_SUCCESS && index == 0);
    CHECK(MPI_T_category_get_num_events(0, &count) == MPI_SUCCESS && count == 0);
    CHECK_EQUAL(MPI_T_category_get_index("absent", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_category_get_info(1, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                MPI_T_ERR_INVALID_INDEX);

    int indices[MAX_VARIABLES] = {UNSET};
    CHECK_SUCCESS(MPI_T_category_get_categories(0, 1, indices));
    CHECK_SUCCESS(MPI_T_category_get_pvars(0, 1, indices));
    CHECK_SUCCESS(MPI_T_category_get_events(0, 1, indices));
    CHECK_EQUAL(indices[0], UNSET);
    indices[controls - 1] = UNSET;
    CHECK_SUCCESS(MPI_T_category_get_cvars(0, controls - 1, indices));
    for (int i = 0; i < controls; i++)
        CHECK_EQUAL(indices[i], i < controls - 1 ? i : UNSET);

    int first = UNSET, second = 0;
    CHECK_SUCCESS(MPI_T_category_changed(&first));
    CHECK_SUCCESS(MPI_T_category_changed(&second));
    CHECK_EQUAL(first, second);
}

static void there_is_no_performance_variable(void)
{
    MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    int number = UNSET;
    CHECK(MPI_T_pvar_get_num(&number) == MPI_SUCCESS && number == 0);
    CHECK_EQUAL(MPI_T_pvar_get_index("absent", MPI_T_PVAR_CLASS_COUNTER, &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(
        MPI_T_pvar_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        MPI_T_ERR_INVALID_INDEX);
    CHECK(MPI_T_pvar_session_create(&session) == MPI_SUCCESS && session != MPI_T_PVAR_SESSION_NULL);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, 0, NULL, &handle, &number), MPI_T_ERR_INVALID_INDEX);
    CHECK_SUCCESS(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_SUCCESS(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_SUCCESS(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQUAL(MPI_T_pvar_start(session, handle), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, &number), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_readreset(session, handle, &number), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_write(session, handle, &number), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_handle_free(session, &handle), MPI_T_ERR_INVALID_HANDLE);
    CHECK(MPI_T_pvar_session_free(&session) == MPI_SUCCESS && session == MPI_T_PVAR_SESSION_NULL);
    CHECK_EQUAL(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
}

static void there_is_no_event(void)
{
    MPI_T_event_registration registration = NULL;
    MPI_T_event_instance instance = NULL;
    MPI_T_cb_safety safety = MPI_T_CB_REQUIRE_NONE;
    MPI_Info info;
    MPI_Count time;
    int number = UNSET;
    CHECK(MPI_T_event_get_num(&number) == MPI_SUCCESS && number == 0);
    CHECK_EQUAL(MPI_T_event_get_index("absent", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration), MPI_T_ERR_INVALID_INDEX);
    const int results[] = {
        MPI_T_event_handle_set_info(registration, MPI_INFO_NULL),
        MPI_T_event_handle_get_info(registration, &info),
        MPI_T_event_register_callback(registration, safety, MPI_INFO_NULL, NULL, NULL),
        MPI_T_event_callback_set_info(registration, safety, MPI_INFO_NULL),
        MPI_T_event_callback_get_info(registration, safety, &info),
        MPI_T_event_set_dropped_handler(registration, NULL),
        MPI_T_event_handle_free(registration, NULL, NULL),
        MPI_T_event_read(instance, 0, &number),
        MPI_T_event_copy(instance, &number),
        MPI_T_event_get_source(instance, &number),
        MPI_T_event_get_timestamp(instance, &time),
    };
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        CHECK_EQUAL(results[i], MPI_T_ERR_INVALID_HANDLE);
}

static void there_is_no_source_or_enumeration(void)
{
    MPI_Count time;
    int number = UNSET;
    CHECK(MPI_T_source_get_num(&number) == MPI_SUCCESS && number == 0);
    CHECK_EQUAL(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_source_get_timestamp(0, &time), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_enum_get_item(MPI_T_ENUM_NULL, 0, &number, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

int main(void)
{
    int number = UNSET;
    CHECK(MPI_T_init_thread(MPI_THREAD_FUNNELED, &number) == MPI_SUCCESS && number >= MPI_THREAD_FUNNELED);
    the_category_holds_every_control_variable();
    there_is_no_performance_variable();
    there_is_no_event();
    there_is_no_source_or_enumeration();
    CHECK_SUCCESS(MPI_T_finalize());
    CHECK_EQUAL(MPI_T_category_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
