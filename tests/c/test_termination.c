/* What follows from each cause of termination, against spec/verdict.md and spec/failures.md. */
#include "base/compiler.h"
#include "base/termination.h"

#include <mpix_quit.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void the_exit_status_is_that_of_the_verdict_rules(UNUSED void **state)
{
    static const struct {
        const char *rule;
        enum termination_cause cause;
        int code;
        int status;
    } cases[] = {
        {"VERDICT-1", TERMINATION_IN_SCOPE, 9, 0},
        {"VERDICT-3", TERMINATION_FINALIZED, 0, 0},
        {"VERDICT-3", TERMINATION_FINALIZED, 7, 7},
        {"VERDICT-4", TERMINATION_QUIT, 0, 0},
        {"VERDICT-4", TERMINATION_QUIT, 300, 44},
        {"VERDICT-4", TERMINATION_QUIT, 256, 1},
        {"VERDICT-4", TERMINATION_ABORT, 0, 0},
        {"VERDICT-4", TERMINATION_ABORT, -1, 255},
        {"VERDICT-4", TERMINATION_ABORT, -512, 1},
        {"VERDICT-5", TERMINATION_SIGNAL, SIGSEGV, 139},
        {"VERDICT-5", TERMINATION_QUIT_TIMEOUT, 0, 137},
        {"VERDICT-6", TERMINATION_EXIT, 3, 3},
        {"VERDICT-6", TERMINATION_EXIT, 0, 1},
        {"VERDICT-6", TERMINATION_VANISHED, 0, 1},
        {"VERDICT-7", TERMINATION_FATAL_ERROR, MPI_ERR_TAG, 1},
        {"VERDICT-8", TERMINATION_JOB_TIMEOUT, 0, 124},
        {"VERDICT-9", TERMINATION_LAUNCHER_SIGNAL, SIGINT, 130},
        {"VERDICT-10", TERMINATION_SILENCE, 0, 125},
        {"VERDICT-10", TERMINATION_HOST_LOST, 0, 125},
        {"VERDICT-10", TERMINATION_NO_QUORUM, 0, 125},
        {"VERDICT-10", TERMINATION_BROKEN_CONNECTION, 0, 125},
        {"VERDICT-11", TERMINATION_START_FAILURE, STATUS_NOT_EXECUTABLE, 126},
        {"VERDICT-11", TERMINATION_START_FAILURE, STATUS_NOT_FOUND, 127},
        {"VERDICT-15", TERMINATION_CORE_DUMP, SIGABRT, 134},
        {"VERDICT-15", TERMINATION_CORE_DUMP, 0, 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int status = termination_exit_status(cases[i].cause, cases[i].code);
        if (status != cases[i].status)
            fail_msg("%s: cause %d with code %d gives %d, not %d", cases[i].rule, cases[i].cause,
                     cases[i].code, status, cases[i].status);
    }
}

static void no_failure_looks_like_a_success(UNUSED void **state)
{
    for (enum termination_cause cause = 0; cause < TERMINATION_CAUSE_COUNT; cause++) {
        if (!termination_is_failure(cause))
            continue;
        assert_int_not_equal(termination_exit_status(cause, 256), 0);
        assert_int_equal(termination_error_class(cause), MPIX_ERR_PROC_FAILED);
        assert_int_equal(termination_public_cause(cause), MPIX_CAUSE_FAILURE);
    }
}

static void a_process_that_has_left_has_not_failed(UNUSED void **state)
{
    static const struct {
        enum termination_cause cause;
        int public_cause;
    } cases[] = {
        {TERMINATION_QUIT, MPIX_CAUSE_QUIT},
        {TERMINATION_ABORT, MPIX_CAUSE_ABORT},
        {TERMINATION_FATAL_ERROR, MPIX_CAUSE_ABORT},
        {TERMINATION_JOB_TIMEOUT, MPIX_CAUSE_RUNTIME},
        {TERMINATION_LAUNCHER_SIGNAL, MPIX_CAUSE_RUNTIME},
        {TERMINATION_LAUNCHER_LOST, MPIX_CAUSE_RUNTIME},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(termination_state(cases[i].cause), PROCESS_LEFT);
        assert_int_equal(termination_error_class(cases[i].cause), MPI_ERR_PROC_ABORTED);
        assert_int_equal(termination_public_cause(cases[i].cause), cases[i].public_cause);
    }
}

static void exactly_those_that_went_silent_are_fenced(UNUSED void **state)
{
    for (enum termination_cause cause = 0; cause < TERMINATION_CAUSE_COUNT; cause++) {
        bool went_silent = termination_exit_status(cause, 0) == STATUS_SILENCE;
        assert_int_equal(termination_needs_fence(cause), went_silent);
        assert_true(!went_silent || termination_is_failure(cause));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exit_status_is_that_of_the_verdict_rules),
        cmocka_unit_test(no_failure_looks_like_a_success),
        cmocka_unit_test(a_process_that_has_left_has_not_failed),
        cmocka_unit_test(exactly_those_that_went_silent_are_fenced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
