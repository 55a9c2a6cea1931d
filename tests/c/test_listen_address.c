/* The choice of the address that a job listens on. */
#include "base/compiler.h"
#include "base/listen_address.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <errno.h>
#include <sys/resource.h>

static void an_interface_is_found_by_name_address_or_network(UNUSED void **state)
{
    const char *const requests[] = {"lo", "127.0.0.1", "127.0.0.0/8", "no-such-device,lo,0.0.0.0/0"};
    for (size_t i = 0; i < array_length(requests); i++) {
        char address[ADDRESS_TEXT_BYTES] = "";
        assert_int_equal(listen_address_choose(requests[i], address), 0);
        assert_string_equal(address, "127.0.0.1");
    }
}

static void a_list_after_a_caret_is_left_out(UNUSED void **state)
{
    char address[ADDRESS_TEXT_BYTES], usual[ADDRESS_TEXT_BYTES];
    assert_int_equal(listen_address_choose("^no-such-device,0.0.0.0/0,::/0", address), ENODEV);
    assert_int_equal(listen_address_choose("^no-such-device", address), 0);
    assert_int_equal(listen_address_choose("", usual), 0);
    assert_string_equal(address, usual);
}

static void a_lack_of_descriptors_is_told_from_a_missing_interface(UNUSED void **state)
{
    char address[ADDRESS_TEXT_BYTES];
    assert_int_equal(listen_address_choose("no-such-device", address), ENODEV);

    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_max = before.rlim_max}), 0);
    int error = listen_address_choose("lo", address);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(error, EMFILE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interface_is_found_by_name_address_or_network),
        cmocka_unit_test(a_list_after_a_caret_is_left_out),
        cmocka_unit_test(a_lack_of_descriptors_is_told_from_a_missing_interface),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
