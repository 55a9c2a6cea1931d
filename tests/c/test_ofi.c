/* What the libfabric transport promises beyond the channel interface. */
#include "channel_rig.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/libfabric_loader.h"
#include "transport/ofi/provider_list.h"

#include <fcntl.h>
#include <netinet/in.h>

enum { DESCRIPTOR_LIMIT = FD_SETSIZE + 256 };

static void on_signal(UNUSED int number)
{
}

/* Runs first, while libfabric is not yet loaded. */
static void loading_leaves_the_environment_and_signal_handlers_alone(UNUSED void **state)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **before = test_calloc(count + 1, sizeof *before);
    memcpy(before, environ, count * sizeof *before);
    signal(SIGTERM, on_signal);
    struct sigaction handlers[NSIG] = {0}, handler;
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &handlers[number]);

    rig_set_up(NULL);

    assert_memory_equal(before, environ, (count + 1) * sizeof *before);
    for (int number = 1; number <= SIGSYS; number++) {
        sigaction(number, NULL, &handler);
        assert_ptr_equal(handler.sa_handler, handlers[number].sa_handler);
    }
    signal(SIGTERM, SIG_DFL);
    test_free(before);
}

static int count_descriptors(bool only_inherited)
{
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTOR_LIMIT; descriptor++) {
        int flags = fcntl(descriptor, F_GETFD);
        count += flags >= 0 && !(only_inherited && flags & FD_CLOEXEC);
    }
    return count;
}

static void connect_and_echo(void)
{
    rig_connect();
    rig_echo_once();
}

static void no_descriptor_reaches_a_child_or_outlives_the_transport(UNUSED void **state)
{
    int inherited = count_descriptors(true), all = count_descriptors(false);
    rig_start(true, connect_and_echo, 1);
    rig_connect();
    rig_send(8);
    rig_wait_until(rig.received == 1 && rig.accepted == 1);
    assert_int_equal(count_descriptors(true), inherited);
    rig_stop();
    assert_int_equal(count_descriptors(false), all);
}

static void receive_and_signal(void)
{
    for (uint64_t goal = 1; goal <= 2; goal++) {
        rig_wait_until(rig.received == goal);
        rig_signal();
    }
    rig_wait_until(rig.received == 1002);
    rig_send(8);
    rig_wait_until(rig.closed);
}

static void a_lone_frame_needs_no_flush_and_a_burst_only_a_poll(UNUSED void **state)
{
    rig_start(true, receive_and_signal, 2);
    rig_connect();
    for (int lone = 0; lone < 2; lone++) {
        rig_wait_until(rig_try_send(8));
        rig_await_signal();
    }
    while (rig.sent < 1002)
        rig_wait_until(rig_try_send(8));
    rig_wait_until(rig.received == 1);
    rig_stop();
}

static void receive_two(void)
{
    rig_wait_until(rig.received == 1);
    rig_send(8);
    rig_wait_until(rig.closed);
    require(rig.received == 2);
}

/* Otherwise each blocking send has to poll, which takes a second system call. */
static void a_frame_that_the_kernel_takes_is_counted_as_sent_without_a_poll(UNUSED void **state)
{
    if (libfabric.version() >= FI_VERSION(1, 20))
        skip();
    rig_start(true, receive_two, 5);
    rig_connect();
    rig_send(8);
    rig_wait_until(rig.received == 1);
    assert_true(rig_try_send(8));
    assert_int_equal(rig.channels[0]->frames_sent, 2);
    rig_stop();
}

static int connect_raw(const void *bytes, size_t length)
{
    const struct fabric_address *address = &rig.board->contacts[1].fabric;
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(client, (const struct sockaddr *)address->bytes, address->length), 0);
    assert_int_equal(send(client, bytes, length, MSG_NOSIGNAL), length);
    return client;
}

/* The bytes with which the provider would connect to the partner, caught on a listener of the test's own. */
static size_t record_request(const struct world_key *key, uint8_t *request, size_t room)
{
    struct contact decoy = rig.board->contacts[1];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    memcpy(decoy.fabric.bytes, &address, sizeof address);
    decoy.key = *key;
    rig_connect_to(&decoy);
    int caught = accept(listener, NULL, NULL);
    ssize_t length;
    while ((length = recv(caught, request, room, MSG_DONTWAIT)) < 0)
        rig_poll();
    close(caught);
    close(listener);
    rig_wait_until(rig.closed);
    rig.closed = rig.channel_count = 0;
    return (size_t)length;
}

static void clients_without_the_key_change_nothing_and_stall_nothing(UNUSED void **state)
{
    rig_start(true, rig_echo_once, 3);
    uint8_t request[512], noise[512];
    size_t length = record_request(&(struct world_key){{1}}, request, sizeof request);
    int clients[2 * sizeof request], count = 0;
    /* Another job's request, cut at every length from silence to the whole of it. */
    for (size_t cut = 0; cut <= length; cut++)
        clients[count++] = connect_raw(request, cut);
    for (int i = 0; i < 32; i++) {
        randombytes_buf_deterministic(noise, sizeof noise, (uint8_t[randombytes_SEEDBYTES]){(uint8_t)i});
        memcpy(noise, request, i % 2 ? (size_t)i : 0);
        clients[count++] = connect_raw(noise, sizeof noise);
    }
    rig_connect();
    rig_send(8);
    rig_wait_until(rig.received ==
                   1); /* the partner would have answered on the channel of a client without the key */
    while (count > 0)
        close(clients[--count]);
    rig_stop();
}

enum { MANY_CONNECTIONS = HANDSHAKE_NONCES_KEPT + 3 };

static void connect_again_and_again(void)
{
    for (int i = 0; i < MANY_CONNECTIONS; i++) {
        rig.channel_count = rig.closed = 0;
        rig_connect();
        rig_send(8);
        rig_wait_until(rig.closed);
    }
}

static void peers_get_in_after_more_than_the_listener_remembers(UNUSED void **state)
{
    rig_start(true, connect_again_and_again, 4);
    for (uint64_t i = 0; i < MANY_CONNECTIONS; i++) {
        rig_wait_until(rig.received > i);
        rig_close(rig.channels[0]);
        rig.channel_count = 0;
    }
    rig_stop();
}

static __typeof__(fi_getinfo) *real_getinfo;
static bool verbs_was_tried;

/* As on a host without an adapter, whatever this one has. */
static int getinfo_without_verbs(uint32_t version, const char *node, const char *service, uint64_t flags,
                                 const struct fi_info *hints, struct fi_info **info)
{
    if (strcmp(hints->fabric_attr->prov_name, "verbs") != 0)
        return real_getinfo(version, node, service, flags, hints, info);
    verbs_was_tried = true;
    return -FI_ENODATA;
}

/* libfabric has read FI_PROVIDER already, so only the transport sees the new value. */
static bool tries_verbs_with(const char *fi_provider)
{
    if (fi_provider)
        setenv("FI_PROVIDER", fi_provider, true);
    else
        unsetenv("FI_PROVIDER");
    verbs_was_tried = false;
    real_getinfo = libfabric.getinfo;
    libfabric.getinfo = getinfo_without_verbs;
    rig_set_up(NULL);
    libfabric.getinfo = real_getinfo;
    unsetenv("FI_PROVIDER");
    return verbs_was_tried;
}

static void verbs_is_tried_unless_fi_provider_asks_for_another(UNUSED void **state)
{
    rig_set_up(NULL);
    assert_true(tries_verbs_with(NULL));
    assert_true(tries_verbs_with(""));
    assert_true(tries_verbs_with("^shm"));
    assert_true(tries_verbs_with("tcp,verbs"));
    assert_false(tries_verbs_with("tcp"));
}

static void an_address_that_is_not_this_hosts_is_named(UNUSED void **state)
{
    char problem[TRANSPORT_PROBLEM_BYTES];
    struct transport_setup setup = {.listen_address = "192.0.2.1"};
    assert_null(ofi_transport_open(&setup, &(struct fabric_address){0}, problem));
    assert_non_null(strstr(problem, "listen on 192.0.2.1"));
}

static void the_list_has_the_addresses_that_a_provider_can_listen_on(UNUSED void **state)
{
    char problem[TRANSPORT_PROBLEM_BYTES];
    const char *addresses[] = {"127.0.0.1"};
    struct provider_offer offers[4];
    assert_int_equal(provider_list("tcp", addresses, 1, offers, array_length(offers), problem), 1);
    assert_string_equal(offers[0].kind->name, "tcp");
    assert_string_equal(offers[0].device, "lo");
    assert_int_equal(provider_list("tpc", addresses, 1, offers, array_length(offers), problem), 0);
    assert_non_null(strstr(problem, "--provider is 'tpc', but must be one of "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_leaves_the_environment_and_signal_handlers_alone),
        cmocka_unit_test(no_descriptor_reaches_a_child_or_outlives_the_transport),
        cmocka_unit_test(a_lone_frame_needs_no_flush_and_a_burst_only_a_poll),
        cmocka_unit_test(a_frame_that_the_kernel_takes_is_counted_as_sent_without_a_poll),
        cmocka_unit_test(clients_without_the_key_change_nothing_and_stall_nothing),
        cmocka_unit_test(peers_get_in_after_more_than_the_listener_remembers),
        cmocka_unit_test(verbs_is_tried_unless_fi_provider_asks_for_another),
        cmocka_unit_test(the_list_has_the_addresses_that_a_provider_can_listen_on),
        cmocka_unit_test(an_address_that_is_not_this_hosts_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
