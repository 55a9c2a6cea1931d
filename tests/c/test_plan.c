/* A plan from a rank is checked before anything is started from it. */
#include "launcher/common/launch_plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define WITH_FOLDER "program=a\0count=1\0wdir=/\0"
#define WITHOUT_FOLDER "program=b\0count=1\0"
#define HAS_FOLDERS(words) has_folders(words, sizeof(words) - 1)

static bool has_folders(const char *words, size_t bytes)
{
    struct launch_plan plan = {0};
    assert_true(launch_plan_decode(&plan, words, bytes));
    bool result = launch_plan_has_folders(&plan);
    launch_plan_clear(&plan);
    return result;
}

static void every_program_needs_a_working_folder(void **state)
{
    (void)state;
    assert_true(HAS_FOLDERS(WITH_FOLDER WITH_FOLDER));
    assert_false(HAS_FOLDERS(WITH_FOLDER WITHOUT_FOLDER));
    assert_false(HAS_FOLDERS(WITHOUT_FOLDER WITH_FOLDER));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_program_needs_a_working_folder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
