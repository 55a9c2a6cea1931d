/* An arrival finds its context through a cache of the latest one, which must never outlive the context. */
#include "core/engine/context.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void check_forgotten(uint64_t id, uintptr_t former_address)
{
    assert_null(context_find(library_engine, id));
    assert_true((uintptr_t)library_engine->latest_context != former_address);
    const struct context *context = context_for_arrival(library_engine, id);
    assert_ptr_equal(context, context_find(library_engine, id));
}

static void a_closed_context_is_remembered_for_a_while_only(void **state)
{
    (void)state;
    enum { OLDEST = 2, ENOUGH = 1 << 20 };
    context_close(context_open(library_engine, OLDEST));
    assert_true(context_for_arrival(library_engine, OLDEST)->retired);
    uintptr_t address = (uintptr_t)context_find(library_engine, OLDEST);
    for (uint64_t id = OLDEST + 1; context_find(library_engine, OLDEST); id++) {
        assert_true(id < ENOUGH);
        struct context *next = context_open(library_engine, id);
        context_for_arrival(library_engine, OLDEST);
        context_close(next);
    }
    check_forgotten(OLDEST, address);
}

int main(void)
{
    if (engine_open(library_engine,
                    &(struct engine_setup){.self.id = {1, 0}, .world_size = 1, .clock = &system_clock}))
        return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_closed_context_is_remembered_for_a_while_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
