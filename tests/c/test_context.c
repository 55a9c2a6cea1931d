/* An arrival finds its context through a cache of the latest one, which must never outlive the context. */
#include "core/engine/context.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void check_forgotten(uint64_t id, uintptr_t former_address)
{
    assert_null(context_find(id));
    assert_true((uintptr_t)context_latest != former_address);
    const struct context *context = context_for_arrival(id);
    assert_ptr_equal(context, context_find(id));
}

static void a_context_that_was_set_aside_is_made_anew(void **state)
{
    (void)state;
    struct context *context = context_open(1);
    uintptr_t address = (uintptr_t)context;
    context_set_aside(context);
    check_forgotten(1, address);
}

static void a_closed_context_is_remembered_for_a_while_only(void **state)
{
    (void)state;
    enum { OLDEST = 2, ENOUGH = 1 << 20 };
    context_close(context_open(OLDEST));
    assert_true(context_for_arrival(OLDEST)->retired);
    uintptr_t address = (uintptr_t)context_find(OLDEST);
    for (uint64_t id = OLDEST + 1; context_find(OLDEST); id++) {
        assert_true(id < ENOUGH);
        struct context *next = context_open(id);
        context_for_arrival(OLDEST);
        context_close(next);
    }
    check_forgotten(OLDEST, address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_context_that_was_set_aside_is_made_anew),
                                       cmocka_unit_test(a_closed_context_is_remembered_for_a_while_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
