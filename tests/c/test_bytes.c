/* Which copy a payload gets depends on where the processes run, so both are tried here at every alignment. */
#include "base/compiler.h"
#include "core/engine/payload_memcpy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { LONGEST = 300, OFFSETS = 65, ROOM = LONGEST + 2 * OFFSETS };

static void check(void (*copy)(void *, const void *, size_t))
{
    _Alignas(64) unsigned char from[ROOM], to[ROOM], expected[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        from[i] = (unsigned char)(1 + i % 251);
    for (size_t length = 0; length <= LONGEST; length++) {
        for (size_t offset = 0; offset < OFFSETS; offset++) {
            memset(to, 0, ROOM);
            memset(expected, 0, ROOM);
            memcpy(expected + offset, from + length % 7, length);
            copy(to + offset, from + length % 7, length);
            assert_memory_equal(to, expected, ROOM);
        }
    }
}

static void a_copy_is_exact(UNUSED void **state)
{
    check(payload_copy);
}

static void a_copy_past_the_caches_is_exact(UNUSED void **state)
{
    check(payload_copy_nontemporal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_exact),
        cmocka_unit_test(a_copy_past_the_caches_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
