/* When polls stop and when waits give way, with a transport and a clock that only count. */
#include "base/settings.h"
#include "core/progress/wait.h"
#include "core/runtime/global_lock.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A poll of a socket takes about half of this. */
#define POLL_TIME (1 * MICROSECOND)

static struct progress progress;
static int polls, frames_left;

static bool poll_for_frame(UNUSED struct transport *transport)
{
    polls++;
    if (!frames_left)
        return false;
    frames_left--;
    return true;
}

static bool poll_connections(UNUSED struct transport *transport)
{
    return false;
}

static int64_t read_clock(UNUSED struct clock *clock)
{
    return SECOND + polls * POLL_TIME;
}

static void close_transport(UNUSED struct transport *transport)
{
}

/* With no time for yields, a wait goes to sleep as soon as it stops spinning. This ends the wait there. */
static int polls_before_sleep;
static int64_t note_sleep(UNUSED int64_t now)
{
    polls_before_sleep = polls;
    return 0;
}

static int64_t arm(UNUSED struct transport *transport)
{
    return 0;
}

static void disarm(UNUSED struct transport *transport)
{
}

static int open_progress(UNUSED void **state)
{
    static const struct transport_operations operations = {.poll = poll_for_frame,
                                                           .poll_connections = poll_connections,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    static struct transport transport = {.operations = &operations, .descriptor = -1};
    static struct clock clock = {.now = read_clock};
    polls = frames_left = polls_before_sleep = 0;
    settings.spin_time = 10 * POLL_TIME;
    settings.yield_time = 0;
    if (progress_open(&progress, &(struct progress_setup){.clock = &clock}))
        return -1;
    progress_add_transport(&progress, &transport);
    progress.before_sleep = note_sleep;
    return 0;
}

static int close_progress(UNUSED void **state)
{
    progress_close(&progress);
    return 0;
}

static bool has_slept(UNUSED void *subject)
{
    return polls_before_sleep != 0;
}

static const struct wait_class until_sleep = {.is_over = has_slept};

/* Returns how many polls the spin has made. */
static int spin(void)
{
    int polls_before = polls;
    polls_before_sleep = 0;
    global_lock_acquire("test");
    wait_until(&progress, &until_sleep, NULL);
    global_lock_release();
    return polls_before_sleep - polls_before;
}

static void *spin_in_thread(void *count)
{
    *(int *)count = spin();
    return NULL;
}

static int spin_in_another_thread(void)
{
    pthread_t thread;
    int count = 0;
    assert_int_equal(pthread_create(&thread, NULL, spin_in_thread, &count), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    return count;
}

static bool has_two_frames(UNUSED void *subject)
{
    return polls >= 2;
}

static void a_test_stops_polling_once_it_has_what_it_polls_for(UNUSED void **state)
{
    frames_left = 5;
    assert_true(progress_poll_until(&progress, has_two_frames, NULL));
    assert_int_equal(frames_left, 3);
    assert_true(progress_poll(&progress));
    assert_int_equal(frames_left, 0);
}

static void a_spin_keeps_to_its_time_once_a_second_thread_has_waited(UNUSED void **state)
{
    assert_in_range(spin(), 100, 300);
    assert_in_range(spin_in_another_thread(), 10, 13);
    assert_in_range(spin(), 10, 13);
}

static void a_wait_does_not_spin_after_a_frame_that_may_be_for_another(UNUSED void **state)
{
    spin();
    spin_in_another_thread();
    frames_left = 1;
    assert_in_range(spin(), 10, 13);

    struct wait other = {.class = &until_sleep};
    wait_begin(&progress, &other);
    int polls_without_frame = spin();
    frames_left = 1;
    int polls_with_frame = spin();
    wait_end(&progress, &other);
    assert_in_range(polls_without_frame, 10, 13);
    assert_int_equal(polls_with_frame, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_progress, close_progress)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_test_stops_polling_once_it_has_what_it_polls_for),
        TEST(a_spin_keeps_to_its_time_once_a_second_thread_has_waited),
        TEST(a_wait_does_not_spin_after_a_frame_that_may_be_for_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
